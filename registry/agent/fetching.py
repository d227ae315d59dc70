"""Fetches a URL that a client named, without letting that client reach this machine's network."""

import asyncio
import socket
from collections.abc import Callable
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx

from ..bundle.errors import InvalidApp
from ..bundle.fields import excerpt
from ..client.transport import certificates, read_bounded

AddressRule = Callable[[str], bool]

_SECONDS, _REDIRECTS = 30, 5
_GLOBAL_UNICAST, _NAT64 = ip_network("2000::/3"), ip_network("64:ff9b::/96")


def is_public(address: str) -> bool:
    parsed = ip_address(address)
    if isinstance(parsed, IPv6Address):
        inner = (
            parsed.ipv4_mapped
            or parsed.sixtofour
            or (IPv4Address(int(parsed) & 0xFFFFFFFF) if parsed in _NAT64 else None)
        )
        return is_public(str(inner)) if inner else parsed in _GLOBAL_UNICAST and parsed.is_global
    return parsed.is_global and not parsed.is_multicast and parsed not in ip_network("192.0.0.0/24")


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
    # The connection goes to the address that was checked, since a second look-up could give another.
    pinned = url.copy_with(host=await _address(host, allowed)) if allowed else url
    headers = {"host": url.netloc.decode(), "accept-encoding": "gzip", "user-agent": "comfy-apps"}
    async with (
        httpx.AsyncClient(verify=certificates(), trust_env=not allowed, timeout=None) as http,
        http.stream("GET", pinned, headers=headers, extensions={"sni_hostname": host}) as reply,
    ):
        if reply.has_redirect_location:
            return url.join(reply.headers["location"])
        if not reply.is_success:
            raise InvalidApp(f"the URL answered with status {reply.status_code}")
        try:
            return await read_bounded(reply, limit)
        except InvalidApp as error:
            raise InvalidApp(f"the image {error}") from None


async def _address(host: str, allowed: AddressRule) -> str:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    addresses = [str(entry[4][0]) for entry in found]
    if not all(map(allowed, addresses)):
        raise InvalidApp("that URL leads to a private address, which a client on the network may not have fetched")
    return addresses[0]
