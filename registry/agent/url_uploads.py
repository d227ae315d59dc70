"""Fetches a URL that a client named, without letting that client reach this machine's network."""

import asyncio
from collections.abc import Callable

import httpx

from ..bundle.errors import InvalidApp
from ..bundle.fields import excerpt
from ..client.addresses import resolve
from ..client.transport import http_client, read_bounded

AddressRule = Callable[[str], bool]

_SECONDS, _REDIRECTS = 30, 5


async def fetch(url: str, limit: int, allowed: AddressRule | None) -> bytes:
    """Follows redirects, each under the same rule. With no rule, any address will do."""
    try:
        target = httpx.URL(url)
        async with asyncio.timeout(_SECONDS):
            for _ in range(_REDIRECTS + 1):
                if isinstance(found := await _fetch_one(target, limit, allowed), bytes):
                    return found
                target = found
    except TimeoutError:
        raise InvalidApp(f"the URL took more than {_SECONDS} s") from None
    except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError, OverflowError) as error:
        raise InvalidApp(f"the URL could not be fetched: {excerpt(str(error) or type(error).__name__, 200)}") from None
    raise InvalidApp(f"the URL redirects more than {_REDIRECTS} times")


async def _fetch_one(url: httpx.URL, limit: int, allowed: AddressRule | None) -> bytes | httpx.URL:
    if url.scheme not in ("http", "https") or not url.host:
        raise InvalidApp("only http and https URLs can be fetched")
    host = url.raw_host.decode()
    pinned = url.copy_with(host=await _address(host, allowed)) if allowed else url
    headers = {"host": url.netloc.decode(), "accept-encoding": "gzip", "user-agent": "comfy-apps"}
    async with (
        http_client(str(url), direct=bool(allowed)) as http,
        http.stream("GET", pinned, headers=headers, extensions={"sni_hostname": host}) as reply,
    ):
        if reply.has_redirect_location:
            return url.join(reply.headers["location"])
        if not reply.is_success:
            raise InvalidApp(f"the URL answered with status {reply.status_code}")
        try:
            return await read_bounded(reply, limit)
        except InvalidApp as error:
            raise InvalidApp(f"the file {error}") from None


async def _address(host: str, allowed: AddressRule) -> str:
    addresses = await resolve(host)
    if not all(map(allowed, addresses)):
        raise InvalidApp("that URL leads to a private address, which a client on the network may not have fetched")
    return addresses[0]
