"""Requests that are bounded in bytes and in time, and never redirected."""

import asyncio
import ssl
import urllib.request
import zlib
from collections.abc import AsyncIterator, Callable
from functools import cache
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from ..bundle import jsonio
from ..bundle.errors import InvalidApp
from ..bundle.fields import excerpt
from ..bundle.limits import MAX_BUNDLE_BYTES
from ..protocol.access import TOKEN_HEADER
from .errors import RegistryError

# Told the bytes moved so far, and the total if it is known.
Progress = Callable[[int, int | None], None]

SECONDS = 30.0
_Model = TypeVar("_Model", bound=BaseModel)
_LONGEST_WAIT = 3_600
_UPLOAD_CHUNK = 256 * 1024


@cache
def certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def is_loopback(url: str) -> bool:
    return httpx.URL(url).host in ("127.0.0.1", "::1", "localhost")


class _Client(httpx.AsyncClient):
    async def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        try:
            return await super().send(request, **options)
        except Exception as error:
            if type(error).__module__.startswith("socksio"):  # httpx lets these through as they are
                raise httpx.ProxyError("the proxy does not answer in SOCKS 5") from None
            raise


def http_client(base: str, direct: bool = False) -> httpx.AsyncClient:
    through_proxy = not direct and not is_loopback(base)  # a proxy's loopback is not ours
    try:
        return _Client(verify=certificates(), trust_env=through_proxy, timeout=None, follow_redirects=False)
    except (ValueError, httpx.InvalidURL):  # its text can hold the proxy's password
        raise InvalidApp(
            "the proxy settings cannot be used: ALL_PROXY, HTTP_PROXY and HTTPS_PROXY take an http://, https:// or "
            "socks5:// address, and NO_PROXY takes host names"
        ) from None


def proxy_for(base: str) -> str | None:
    """The proxy that `http_client` goes through. Left to itself, websockets would pass ALL_PROXY by."""
    url, proxies = httpx.URL(base), urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or is_loopback(base) or urllib.request.proxy_bypass(url.netloc.decode()):
        return None
    # As with httpx, it is the proxy that looks the name up.
    return proxy.replace("socks5://", "socks5h://", 1) if "://" in proxy else f"http://{proxy}"


class _Limited(Exception):
    """With the seconds to wait."""


class Transport:
    def __init__(self, base: str, token: str | None = None) -> None:
        self.base, self.token = base, token
        self.http = http_client(base)
        self.on_wait: Callable[[int], None] | None = None  # if set, a rate limit is waited out, and this hears how long

    async def json(self, method: str, path: str, body: Any = None, **options: Any) -> jsonio.Json:
        raw = await self.fetch(method, path, None if body is None else jsonio.dumps(body), **options)
        return self.parse(raw)

    def read(self, model: type[_Model], value: Any) -> _Model:
        try:
            return model.model_validate(value)
        except ValidationError as error:
            field = excerpt(".".join(map(str, error.errors()[0]["loc"])) or model.__name__.lower())
            raise RegistryError(f'{self.base} does not answer as a registry: "{field}" is missing or wrong') from None

    def parse(self, raw: bytes) -> jsonio.Json:
        try:
            return jsonio.loads_object(raw, "its reply")
        except InvalidApp as error:
            raise RegistryError(f"{self.base} does not answer as a registry: {error}") from None

    async def fetch(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        *,
        params: dict[str, Any] | None = None,
        key: str | None = None,
        limit: int = MAX_BUNDLE_BYTES,
        seconds: float | None = None,
        progress: Progress | None = None,
    ) -> bytes:
        while True:
            try:
                return await self._fetch(method, path, body, params, key, limit, seconds, progress)
            except _Limited as limited:
                assert self.on_wait
                self.on_wait(limited.args[0])
                await asyncio.sleep(limited.args[0])

    async def _fetch(
        self,
        method: str,
        path: str,
        body: bytes | None,
        params: dict[str, Any] | None,
        key: str | None,
        limit: int,
        seconds: float | None,
        progress: Progress | None,
    ) -> bytes:
        headers = {"accept-encoding": "gzip", "user-agent": "comfy-apps"}
        if self.token:
            headers[TOKEN_HEADER] = self.token
        if key:
            headers["authorization"] = f"Bearer {key}"
        if body is not None:
            headers |= {"content-type": "application/json", "content-length": str(len(body))}
        content = _in_chunks(body, progress) if body and progress else body
        seconds = seconds or SECONDS
        try:
            async with (
                asyncio.timeout(seconds),
                self.http.stream(method, self.base + path, params=params, headers=headers, content=content) as reply,
            ):
                if 300 <= reply.status_code < 400:
                    raise RegistryError(f"{self.base} answered with a redirect, which is never followed")
                raw = await read_bounded(reply, limit, None if body else progress)
        except TimeoutError:
            raise RegistryError(f"{self.base} took more than {seconds:g} s to answer") from None
        except InvalidApp as error:
            raise RegistryError(f"the registry's reply {error}") from error
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            cause = excerpt(str(error) or type(error).__name__, 200)
            raise RegistryError(f"cannot reach the registry at {self.base}: {cause}") from None
        if self.on_wait and reply.status_code == 429 and (wait := reply.headers.get("retry-after", "")).isdecimal():
            raise _Limited(min(max(int(wait), 1), _LONGEST_WAIT))
        if not reply.is_success:
            sentence = _sentence(raw, reply.status_code)
            if reply.status_code == 401 and "access token" in sentence:
                sentence += f", and give it to `comfy-apps login --registry {self.base}`"
            raise RegistryError(sentence.replace(self.token, "…") if self.token else sentence, reply.status_code)
        return raw


class Connected:
    """Holds a transport where programs do not see it. This project's own code gets it from `transport_of`."""

    def __init__(self, base: str, token: str | None) -> None:
        self._transport = Transport(base, token)


def transport_of(client: Connected) -> Transport:
    return client._transport


async def read_bounded(reply: httpx.Response, limit: int, progress: Progress | None = None) -> bytes:
    """The decoded body. httpx would inflate each chunk whole, and one chunk can hold 60 MB."""
    too_large = InvalidApp(f"is larger than {limit >> 20} MiB")
    declared = int(reply.headers["content-length"]) if reply.headers.get("content-length", "").isdecimal() else None
    if declared and declared > limit:
        raise too_large
    encoding = reply.headers.get("content-encoding", "identity").lower()
    if encoding not in ("identity", "gzip"):
        raise InvalidApp(f'has the encoding "{excerpt(encoding)}", which was not asked for')
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 16) if encoding == "gzip" else None
    body = bytearray()
    async for chunk in reply.aiter_raw():
        try:
            body += inflater.decompress(chunk, limit + 1 - len(body)) if inflater else chunk
        except zlib.error:
            raise InvalidApp("is damaged gzip") from None
        if max(len(body), reply.num_bytes_downloaded) > limit:
            raise too_large
        if progress:
            progress(reply.num_bytes_downloaded, declared)
    if inflater and not inflater.eof:
        raise InvalidApp("was cut off")
    return bytes(body)


async def _in_chunks(body: bytes, progress: Progress) -> AsyncIterator[bytes]:
    for start in range(0, len(body), _UPLOAD_CHUNK):
        yield body[start : start + _UPLOAD_CHUNK]
        progress(min(start + _UPLOAD_CHUNK, len(body)), len(body))


def _sentence(raw: bytes, status: int) -> str:
    try:
        return excerpt(jsonio.loads_object(raw, "")["error"], 1000)
    except (InvalidApp, KeyError):
        return f"the registry answered with HTTP status {status}"
