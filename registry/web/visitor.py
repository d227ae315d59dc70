"""A visitor is whoever is reading: what their browser asks for, and the choices that their cookies keep."""

import re
from typing import Any, NamedTuple
from urllib.parse import quote

from litestar.connection import ASGIConnection

from ..api.http import responses
from ..api.http.requests import Request
from ..protocol.requests import STAR_KEY
from . import addresses, language

# These are the names of cookies.
LANGUAGE = "language"
NSFW = "nsfw"
STARS = "star_key"
REPORTED = "reported"
SESSION_PREFIX = "session_"
COOKIE_SECONDS = 400 * 86_400  # browsers allow no more

_HOST = re.compile(r"(?:[A-Za-z0-9.-]{1,253}|\[[0-9A-Fa-f:.]{2,45}\])(?::[0-9]{1,5})?")


class Visitor(NamedTuple):
    """A Visitor has all that a shared page varies by, but for the registry's origin."""

    language: str = language.DEFAULT
    nsfw: bool = False
    path: str = "/"
    query: bytes = b""
    is_signed_in: bool = False  # as all are on a private registry
    about: tuple[tuple[str, str], ...] = ()  # the name and title of each of the operator's pages
    is_personal: bool = False  # they chose NSFW apps, starred, reported or signed in, so a public page will not do
    is_public: bool = False  # this page is what its address alone gives anyone, so a shared cache may keep it

    @property
    def marks(self) -> addresses.Marks:
        """Return the parameters that this visitor's links carry. No shared cache keeps a private registry's pages."""
        if self.is_signed_in:
            return {}
        return addresses.marks_for(self.language, self.is_personal)

    def address_of(self, page: str) -> str:
        """Return the address at which this visitor gets a page with their choices, also through a shared cache."""
        return addresses.marked(page, self.marks)

    @property
    def here(self) -> str:
        """Return the address that a choice leads back to."""
        query = quote(self.query, safe="%&=+")
        return quote(self.path) + (f"?{query}" if query else "")


def of(request: ASGIConnection[Any, Any, Any, Any], new_cookies: dict[str, str] | None = None) -> Visitor:
    """Return who sent a request, or who they will be with the `new_cookies` that its reply sets."""
    scope = request.scope
    accept_language = b""
    cookies = {}
    for name, value in scope["headers"]:
        if name == b"accept-language":
            accept_language = value[:200]
        elif name == b"cookie":
            cookies = request.cookies
    if new_cookies:
        cookies = cookies | new_cookies
    query = scope["query_string"]
    named = addresses.named_language(query)
    code = cookies.get(LANGUAGE, "")
    if code not in language.NAMES:
        code = named or language.negotiate(accept_language.decode("latin-1"))
    nsfw = cookies.get(NSFW) == "1"
    is_personal = nsfw or any(name in (STARS, REPORTED) or name.startswith(SESSION_PREFIX) for name in cookies)
    is_private = request.app.state["registry"].settings.access == "private"
    about = request.app.state["about_links"]
    if scope.get("method") != "GET":  # there is no going back to a form's address
        return Visitor(code, nsfw, is_signed_in=is_private, about=about, is_personal=is_personal)
    is_for_anyone = not is_private and not is_personal and code == (named or language.DEFAULT)
    is_public = is_for_anyone and addresses.is_public(scope["path"], query)
    return Visitor(code, nsfw, scope["path"], query, is_private, about, is_personal, is_public)


def star_key(request: Request) -> str | None:
    key = request.cookies.get(STARS, "")
    return key if STAR_KEY.fullmatch(key) else None


def cookie(request: Request, name: str, value: str, seconds: int = COOKIE_SECONDS) -> dict[str, str]:
    """Return the header that sets a cookie, or with no value removes it."""
    attributes = [f"{name}={value}", "Path=/", "HttpOnly", "SameSite=Lax"]
    if not value:
        attributes.append("Max-Age=0")
    else:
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
