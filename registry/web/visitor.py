"""A visitor is whoever is reading: what their browser asks for, and the choices that their cookies keep."""

import re
from typing import Any, NamedTuple
from urllib.parse import quote

from litestar.connection import ASGIConnection

from ..api.http import responses
from ..api.http.requests import Request
from ..protocol.requests import STAR_KEY
from . import language

# These are the names of cookies.
LANGUAGE = "language"
NSFW = "nsfw"
STARS = "star_key"
REPORTED = "reported"
# The key that a first star will use. It is handed out beforehand, so that two taps send the same one.
NEXT_STARS = "next_star_key"
_COOKIE_SECONDS = 400 * 86_400  # browsers allow no more

_HOST = re.compile(r"(?:[A-Za-z0-9.-]{1,253}|\[[0-9A-Fa-f:.]{2,45}\])(?::[0-9]{1,5})?")


class Visitor(NamedTuple):
    """A Visitor has all that a shared page varies by, but for the registry's origin."""

    language: str = language.DEFAULT
    nsfw: bool = False
    path: str = "/"
    query: bytes = b""
    is_signed_in: bool = False  # as all are on a private registry
    about: tuple[tuple[str, str], ...] = ()  # the name and title of each of the operator's pages

    @property
    def here(self) -> str:
        """Return the address that a choice leads back to."""
        query = quote(self.query, safe="%&=+")
        return quote(self.path) + (f"?{query}" if query else "")


def of(request: ASGIConnection[Any, Any, Any, Any]) -> Visitor:
    scope = request.scope
    accept_language = b""
    cookies = {}
    for name, value in scope["headers"]:
        if name == b"accept-language":
            accept_language = value[:200]
        elif name == b"cookie":
            cookies = request.cookies
    code = cookies.get(LANGUAGE, "")
    if code not in language.NAMES:
        code = language.negotiate(accept_language.decode("latin-1"))
    nsfw = cookies.get(NSFW) == "1"
    is_private = request.app.state["registry"].settings.access == "private"
    about = request.app.state["about_links"]
    if scope.get("method") != "GET":  # there is no going back to a form's address
        return Visitor(code, nsfw, is_signed_in=is_private, about=about)
    return Visitor(code, nsfw, scope["path"], scope["query_string"], is_private, about)


def star_key(request: Request, name: str = STARS) -> str | None:
    key = request.cookies.get(name, "")
    return key if STAR_KEY.fullmatch(key) else None


def cookie(request: Request, name: str, value: str, seconds: int | None = _COOKIE_SECONDS) -> dict[str, str]:
    """Return the header that sets a cookie, or with no value removes it. Without `seconds` it ends with the browser."""
    attributes = [f"{name}={value}", "Path=/", "HttpOnly", "SameSite=Lax"]
    if not value:
        attributes.append("Max-Age=0")
    elif seconds:
        attributes.append(f"Max-Age={seconds}")
    if origin(request).startswith("https:"):
        attributes.append("Secure")
    return {"set-cookie": "; ".join(attributes)}


def origin(request: Request) -> str:
    """Return where this registry is, for what is read away from it: previews, feeds and the install command."""
    public_url = request.registry.settings.public_url
    if public_url:
        return public_url
    host = responses.header(request, b"host")
    if not _HOST.fullmatch(host):
        host = "localhost"
    return f"{request.scope['scheme']}://{host}"
