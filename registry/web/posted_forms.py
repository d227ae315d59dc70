"""Every posted form is checked for its origin, and read, by this module."""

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
    """Refuse a form that another site's page has posted."""
    assert isinstance(request, Request)
    if request.method != "GET" and not _is_same_origin(request):
        raise Forbidden(FOREIGN)


def _is_same_origin(request: Request) -> bool:
    site = request.headers.get("sec-fetch-site")
    if site:
        return site in ("same-origin", "none")
    # Over plain HTTP a browser sends no Sec-Fetch-Site, but it names its origin.
    sender = request.headers.get("origin")
    if sender is None or sender == origin(request):
        return True
    return sender.partition("://")[2] == request.headers.get("host")


async def read_form(request: Request) -> dict[str, str]:
    sent = (await bodies.small(request, request.registry)).decode(errors="replace")
    return {name: text.replace("\r\n", "\n") for name, text in parse_qsl(sent, keep_blank_values=True)}


def own_page(path: str) -> str:
    """Return a path to go back to if it is on this site, and otherwise the front page."""
    return path if _OWN_PAGE.fullmatch(path) else "/"
