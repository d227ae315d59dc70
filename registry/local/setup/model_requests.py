"""One GET of a model's link, through the redirects to its site's CDN."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import httpx

from ...bundle.errors import AppError
from ...bundle.fields import excerpt
from ...client.addresses import is_public, resolve
from ...client.permission import caller_is_user
from ...client.transport import http_client, proxy_for
from . import sites
from .sites import Link

_REDIRECTS = 8
_TIMEOUT = httpx.Timeout(60, connect=15)


class DownloadError(AppError):
    pass


@asynccontextmanager
async def get(link: Link, headers: dict[str, str]) -> AsyncIterator[httpx.Response]:
    url = httpx.URL(link.url)
    site, token = sites.origin_of(url), os.environ.get(link.token_variable or "", "").strip()
    if not caller_is_user.get():
        token = ""
    for _ in range(_REDIRECTS + 1):
        token = token if sites.origin_of(url) == site else ""  # for good, even if it is led back
        own = {"host": url.netloc.decode(), "accept-encoding": "identity", "user-agent": "comfy-apps"}
        own |= {"authorization": f"Bearer {token}"} if token else {}
        by_proxy = proxy_for(str(url)) is not None
        address, tls = await _checked(url, by_proxy), {"sni_hostname": url.raw_host.decode()}
        async with (
            http_client(str(url), direct=not by_proxy) as http,
            http.stream("GET", address, headers=headers | own, extensions=tls, timeout=_TIMEOUT) as reply,
        ):
            if not reply.has_redirect_location:
                yield reply
                return
            url = url.join(reply.headers["location"])
    raise DownloadError(f"its link redirects more than {_REDIRECTS} times")


async def _checked(url: httpx.URL, by_proxy: bool) -> httpx.URL:
    """What to connect to."""
    if sites.origin_of(url) in sites.chosen_origins():
        return url
    if url.scheme != "https" or url.userinfo:
        raise DownloadError(f"its link redirects to {excerpt(sites.origin_of(url))}, which is not plain HTTPS")
    addresses = []
    with suppress(*[OSError] * by_proxy):  # a name may be known only beyond the proxy
        addresses = await resolve(url.raw_host.decode())
    if not all(map(is_public, addresses)):
        raise DownloadError(f"its link leads to {excerpt(url.host)}, which is a private address")
    return url if by_proxy else url.copy_with(host=min(addresses, key=lambda address: ":" in address))
