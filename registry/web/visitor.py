"""Who is reading: what their browser asks for, and the choices that their cookies keep."""

import re
from typing import Any, NamedTuple
from urllib.parse import quote

from litestar.connection import ASGIConnection

from ..api.http import responses
from ..api.http.requests import Request
from ..protocol.requests import STAR_KEY
from . import language

LANGUAGE, NSFW, STARS, REPORTED = "language", "nsfw", "star_key", "reported"
# The key that a first star will use. It is handed out beforehand, so that two taps send the same one.
NEXT_STARS = "next_star_key"
KEPT = 400 * 86_400  # seconds; browsers allow no more

_HOST = re.compile(r"(?:[A-Za-z0-9.-]{1,253}|\[[0-9A-Fa-f:.]{2,45}\])(?::[0-9]{1,5})?")


class Visitor(NamedTuple):
    """All that a shared page varies by, but for the registry's origin."""

    language: str = language.DEFAULT
    nsfw: bool = False
    path: str = "/"
    query: bytes = b""
    is_signed_in: bool = False  # as all are on a private registry

    @property
    def here(self) -> str:
        """Where a choice leads back to."""
        query = quote(self.query, safe="%&=+")
        return quote(self.path) + (f"?{query}" if query else "")


def of(request: ASGIConnection[Any, Any, Any, Any]) -> Visitor:
    scope, accepted, cookies = request.scope, b"", {}
    for name, value in scope["headers"]:
        if name == b"accept-language":
            accepted = value[:200]
        elif name == b"cookie":
            cookies = request.cookies
    chosen = cookies.get(LANGUAGE, "")
    read_in = chosen if chosen in language.NAMES else language.negotiate(accepted.decode("latin-1"))
    place = (scope["path"], scope["query_string"]) if scope.get("method") == "GET" else ("/", b"")
    return Visitor(
        read_in, cookies.get(NSFW) == "1", *place, request.app.state["registry"].settings.access == "private"
    )


def star_key(request: Request, name: str = STARS) -> str | None:
    key = request.cookies.get(name, "")
    return key if STAR_KEY.fullmatch(key) else None


def cookie(request: Request, name: str, value: str, seconds: int | None = KEPT) -> dict[str, str]:
    """The header that sets one, or with no value removes it. Without `seconds` it lasts until the browser closes."""
    age = "; Max-Age=0" if not value else f"; Max-Age={seconds}" if seconds else ""
    secure = "; Secure" if origin(request).startswith("https:") else ""
    return {"set-cookie": f"{name}={value}; Path=/; HttpOnly; SameSite=Lax{age}{secure}"}


def origin(request: Request) -> str:
    """Where this registry is, for what is read away from it: previews, feeds, the install command."""
    if public_url := request.registry.settings.public_url:
        return public_url
    host = responses.header(request, b"host")
    return f"{request.scope['scheme']}://{host if _HOST.fullmatch(host) else 'localhost'}"
