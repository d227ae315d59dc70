"""Every request to a registry goes through here. It is bounded in bytes and in time, and never redirected."""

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
from ..bundle.sizes import in_mib
from ..protocol.access import TOKEN_HEADER
from .errors import RegistryError

# It is called with the bytes moved so far, and the total if that is known.
Progress = Callable[[int, int | None], None]

USER_AGENT = "comfy-apps"
REQUEST_SECONDS = 30.0
_LONGEST_WAIT = 3_600
_UPLOAD_CHUNK = 256 * 1024

_Model = TypeVar("_Model", bound=BaseModel)


@cache
def certificates() -> ssl.SSLContext:
    """Return the trusted certificates, which are loaded once for all clients."""
    return httpx.create_ssl_context()


def is_loopback(url: str) -> bool:
    return httpx.URL(url).host in ("127.0.0.1", "::1", "localhost")


def describe_failure(error: Exception) -> str:
    """Return a library's error as a few words for a message. Some of httpx's have no text."""
    return excerpt(str(error) or type(error).__name__, 200)


class _HttpClient(httpx.AsyncClient):
    async def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        try:
            return await super().send(request, **options)
        except Exception as error:
            if type(error).__module__.startswith("socksio"):  # httpx lets these through as they are
                raise httpx.ProxyError("the proxy does not answer in SOCKS 5") from None
            raise


def http_client(base: str, direct: bool = False) -> httpx.AsyncClient:
    """Return a client that goes through the user's proxy, unless it is `direct` or `base` is on this machine."""
    through_proxy = not direct and not is_loopback(base)  # a proxy's loopback is not ours
    try:
        return _HttpClient(
            verify=_tls_for(base, through_proxy), trust_env=through_proxy, timeout=None, follow_redirects=False
        )
    except (ValueError, httpx.InvalidURL):  # its text can hold the proxy's password
        raise InvalidApp(
            "the proxy settings cannot be used: ALL_PROXY, HTTP_PROXY and HTTPS_PROXY take an http://, https:// or "
            "socks5:// address, and NO_PROXY takes host names"
        ) from None


def _tls_for(base: str, through_proxy: bool) -> ssl.SSLContext:
    """Loading the certificates is slow, so a client that will speak only plain HTTP gets a context that trusts none."""
    if base.startswith("http://") and not through_proxy:
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return certificates()


def proxy_for(base: str) -> str | None:
    """Return the proxy that `http_client` goes through. Left to itself, websockets would pass ALL_PROXY by."""
    url = httpx.URL(base)
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or is_loopback(base) or urllib.request.proxy_bypass(url.netloc.decode()):
        return None
    if "://" not in proxy:
        return f"http://{proxy}"
    return proxy.replace("socks5://", "socks5h://", 1)  # as with httpx, it is the proxy that looks the name up


class Transport:
    """A Transport sends requests to one registry, and turns every failure into a `RegistryError`."""

    def __init__(self, base: str, token: str | None = None) -> None:
        self.base = base
        self.token = token
        self.http = http_client(base)
        # If this is set, a rate limit is waited out, and it is called with the seconds that this takes.
        self.on_wait: Callable[[int], None] | None = None

    async def request(self, model: type[_Model], method: str, path: str, body: Any = None, **options: Any) -> _Model:
        """Send `body` as JSON, and return the reply as a `model`. The options are those of `fetch`."""
        return self.read(model, await self.json(method, path, body, **options))

    async def json(self, method: str, path: str, body: Any = None, **options: Any) -> jsonio.Json:
        """Send `body` as JSON, and return the reply's object. The options are those of `fetch`."""
        encoded = None if body is None else jsonio.dumps(body)
        return self.parse(await self.fetch(method, path, encoded, **options))

    def read(self, model: type[_Model], value: Any) -> _Model:
        """Return a reply's JSON as a `model`."""
        try:
            return model.model_validate(value)
        except ValidationError as error:
            location = ".".join(str(part) for part in error.errors()[0]["loc"])
            field = excerpt(location or model.__name__.lower())
            raise RegistryError(f'{self.base} does not answer as a registry: "{field}" is missing or wrong') from None

    def parse(self, raw: bytes) -> jsonio.Json:
        """Return a reply's body as a JSON object."""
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
        """Return the body of a successful reply. `progress` follows the upload if there is one, or else the reply."""
        headers = self._headers(key, body)
        while True:
            reply, raw = await self._send(method, path, body, params, headers, limit, seconds, progress)
            if reply.is_success:
                return raw
            wait = _retry_after(reply)
            if wait is None or self.on_wait is None:
                raise self._refusal(raw, reply.status_code)
            self.on_wait(wait)
            await asyncio.sleep(wait)

    def _headers(self, key: str | None, body: bytes | None) -> dict[str, str]:
        headers = {"accept-encoding": "gzip", "user-agent": USER_AGENT}
        if self.token:
            headers[TOKEN_HEADER] = self.token
        if key:
            headers["authorization"] = f"Bearer {key}"
        if body is not None:
            headers["content-type"] = "application/json"
            headers["content-length"] = str(len(body))
        return headers

    async def _send(
        self,
        method: str,
        path: str,
        body: bytes | None,
        params: dict[str, Any] | None,
        headers: dict[str, str],
        limit: int,
        seconds: float | None,
        progress: Progress | None,
    ) -> tuple[httpx.Response, bytes]:
        content: bytes | AsyncIterator[bytes] | None = body
        reply_progress = progress
        if body and progress:
            content = _in_chunks(body, progress)
            reply_progress = None
        seconds = seconds or REQUEST_SECONDS
        try:
            async with (
                asyncio.timeout(seconds),
                self.http.stream(method, self.base + path, params=params, headers=headers, content=content) as reply,
            ):
                if 300 <= reply.status_code < 400:
                    raise RegistryError(f"{self.base} answered with a redirect, which is never followed")
                return reply, await read_bounded(reply, limit, reply_progress)
        except TimeoutError:
            raise RegistryError(f"{self.base} took more than {seconds:g} s to answer") from None
        except InvalidApp as error:
            raise RegistryError(f"the registry's reply {error}") from error
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise RegistryError(f"cannot reach the registry at {self.base}: {describe_failure(error)}") from None

    def _refusal(self, raw: bytes, status: int) -> RegistryError:
        try:
            message = excerpt(jsonio.loads_object(raw, "")["error"], 1000)
        except (InvalidApp, KeyError):
            message = f"the registry answered with HTTP status {status}"
        if status == 401 and "access token" in message:
            message += f", and give it to `comfy-apps login --registry {self.base}`"
        if self.token:
            message = message.replace(self.token, "…")
        return RegistryError(message, status)


class Connected:
    """This base class holds a transport where programs do not see it. Our own code gets it from `transport_of`."""

    def __init__(self, base: str, token: str | None) -> None:
        self._transport = Transport(base, token)


def transport_of(client: Connected) -> Transport:
    return client._transport


async def read_bounded(reply: httpx.Response, limit: int, progress: Progress | None = None) -> bytes:
    """Return the decoded body. Left to itself, httpx would inflate each chunk whole, and one can hold 60 MB.

    The message of an `InvalidApp` has no subject, so that the caller can say what was being read.
    """
    too_large = InvalidApp(f"is larger than {in_mib(limit)}")
    length = reply.headers.get("content-length", "")
    declared_size = int(length) if length.isdecimal() else None
    if declared_size and declared_size > limit:
        raise too_large
    encoding = reply.headers.get("content-encoding", "identity").lower()
    if encoding not in ("identity", "gzip"):
        raise InvalidApp(f'has the encoding "{excerpt(encoding)}", which was not asked for')
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 16) if encoding == "gzip" else None
    body = bytearray()
    async for chunk in reply.aiter_raw():
        if inflater:
            try:
                chunk = inflater.decompress(chunk, limit + 1 - len(body))
            except zlib.error:
                raise InvalidApp("is damaged gzip") from None
        body += chunk
        if max(len(body), reply.num_bytes_downloaded) > limit:
            raise too_large
        if progress:
            progress(reply.num_bytes_downloaded, declared_size)
    if inflater and not inflater.eof:
        raise InvalidApp("was cut off")
    return bytes(body)


async def _in_chunks(body: bytes, progress: Progress) -> AsyncIterator[bytes]:
    for start in range(0, len(body), _UPLOAD_CHUNK):
        end = min(start + _UPLOAD_CHUNK, len(body))
        yield body[start:end]
        progress(end, len(body))


def _retry_after(reply: httpx.Response) -> int | None:
    """Return the seconds that a rate limit asks us to wait, or None for any other reply."""
    seconds = reply.headers.get("retry-after", "")
    if reply.status_code != 429 or not seconds.isdecimal():
        return None
    return min(max(int(seconds), 1), _LONGEST_WAIT)
