"""What every form that is posted goes through."""

import re
from typing import Any
from urllib.parse import parse_qsl

from litestar.connection import ASGIConnection
from litestar.handlers import BaseRouteHandler

from ..api.http import bodies
from ..api.http.requests import Request
from ..services.errors import Forbidden
from .visitor import origin

FOREIGN = "this form works only from the registry's own pages"
_OWN_PAGE = re.compile(r"/(?![/\\])[!-~]{0,4000}")


async def from_own_pages(request: ASGIConnection[Any, Any, Any, Any], _: BaseRouteHandler) -> None:
    """Over plain HTTP a browser sends no Sec-Fetch-Site, but it names its origin."""
    assert isinstance(request, Request)
    if request.method == "GET":
        return
    site, sender = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    is_own = sender in (None, origin(request)) or str(sender).partition("://")[2] == request.headers.get("host")
    if not (site in ("same-origin", "none") if site else is_own):
        raise Forbidden(FOREIGN)


async def read_form(request: Request) -> dict[str, str]:
    sent = (await bodies.small(request, request.registry)).decode(errors="replace")
    return {name: text.replace("\r\n", "\n") for name, text in parse_qsl(sent, keep_blank_values=True)}


def own_page(path: str) -> str:
    """Where to go back to, if that is on this site."""
    return path if _OWN_PAGE.fullmatch(path) else "/"
