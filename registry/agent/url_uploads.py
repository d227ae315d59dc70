"""A URL that an MCP client names is fetched here, without letting that client reach this machine's network."""

import asyncio
from functools import partial

import httpx

from ..bundle.errors import InvalidApp
from ..client.outside_urls import AddressRule, Hop, PrivateAddress, TooManyRedirects, checked_addresses, open_url
from ..client.transport import describe_failure, read_bounded

_SECONDS = 30
_MAX_REDIRECTS = 5


async def fetch(url: str, limit: int, is_allowed: AddressRule | None) -> bytes:
    """Return at most `limit` bytes. Each redirect is held to the same rule, and with no rule any address will do."""
    plan_hop = partial(_plan_hop, is_allowed=is_allowed)
    try:
        async with asyncio.timeout(_SECONDS), open_url(httpx.URL(url), plan_hop, _MAX_REDIRECTS) as reply:
            return await _read_file(reply, limit)
    except PrivateAddress:
        raise InvalidApp(
            "that URL leads to a private address, which a client on the network may not have fetched"
        ) from None
    except TooManyRedirects:
        raise InvalidApp(f"the URL redirects more than {_MAX_REDIRECTS} times") from None
    except TimeoutError:
        raise InvalidApp(f"the URL took more than {_SECONDS} s") from None
    except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError, OverflowError) as error:
        raise InvalidApp(f"the URL could not be fetched: {describe_failure(error)}") from None


async def _plan_hop(url: httpx.URL, is_allowed: AddressRule | None) -> Hop:
    if url.scheme not in ("http", "https") or not url.host:
        raise InvalidApp("only http and https URLs can be fetched")
    headers = {"accept-encoding": "gzip"}
    if is_allowed is None:
        return Hop(headers, may_use_proxy=True)
    addresses = await checked_addresses(url, is_allowed)
    return Hop(headers, address=addresses[0])


async def _read_file(reply: httpx.Response, limit: int) -> bytes:
    if not reply.is_success:
        raise InvalidApp(f"the URL answered with status {reply.status_code}")
    try:
        return await read_bounded(reply, limit)
    except InvalidApp as error:
        raise InvalidApp(f"the file {error}") from None
