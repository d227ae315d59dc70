"""This is the one fetcher of URLs that someone else chose, such as an agent's picture or a model's link.

It follows redirects itself, so that the caller's rules hold for every request and not only for the first.
"""

import asyncio
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

import httpx

from .transport import USER_AGENT, http_client

AddressRule = Callable[[str], bool]


class PrivateAddress(Exception):
    """The host has an address that the rule forbids. Each caller says so in its own words."""


class TooManyRedirects(Exception):
    """The redirects did not end. Each caller says so in its own words."""


@dataclass(frozen=True)
class Hop:
    """A Hop says how to make one request in a chain of redirects."""

    headers: dict[str, str]
    # An address from `checked_addresses`. Connecting by name would look it up again, which could give another.
    address: str | None = None
    may_use_proxy: bool = False


@asynccontextmanager
async def open_url(
    url: httpx.URL,
    plan_hop: Callable[[httpx.URL], Awaitable[Hop]],
    max_redirects: int,
    timeout: httpx.Timeout | None = None,
    method: str = "GET",
    is_answer: Callable[[httpx.Response], bool] | None = None,
) -> AsyncIterator[httpx.Response]:
    """Request a URL, and yield the first reply that is no redirect or that `is_answer`, with its body unread.

    `plan_hop` is asked before each request, and raises to refuse it.
    """
    for _ in range(max_redirects + 1):
        hop = await plan_hop(url)
        target = url.copy_with(host=hop.address) if hop.address else url
        headers = {**hop.headers, "host": url.netloc.decode(), "user-agent": USER_AGENT}
        tls_name = {"sni_hostname": url.raw_host.decode()}
        async with (
            http_client(str(url), direct=not hop.may_use_proxy) as http,
            http.stream(method, target, headers=headers, extensions=tls_name, timeout=timeout) as reply,
        ):
            if not reply.has_redirect_location or (is_answer and is_answer(reply)):
                yield reply
                return
            url = url.join(reply.headers["location"])
    raise TooManyRedirects


async def checked_addresses(url: httpx.URL, is_allowed: AddressRule) -> list[str]:
    """Look the URL's host up and return its addresses. Raise `PrivateAddress` unless the rule allows them all."""
    loop = asyncio.get_running_loop()
    entries = await loop.getaddrinfo(url.raw_host.decode(), None, type=socket.SOCK_STREAM)
    addresses = [str(socket_address[0]) for *_, socket_address in entries]
    if not all(is_allowed(address) for address in addresses):
        raise PrivateAddress
    return addresses
