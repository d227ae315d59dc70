"""Signing in with an access token. The page needs no other request, since a stranger would be refused that."""

import base64
import hashlib
from functools import cache

from litestar import Response, Router, get, post
from markupsafe import Markup

from ..api.http import responses
from ..api.http.bodies import AnyRequest
from ..api.http.requests import Request
from ..services import throttle
from ..services.accounts import access
from ..storage.tokens import Token
from . import sessions, visitor
from .posted_forms import from_own_pages, own_page, read_form
from .rendering import HTML, PAGE_HEADERS, go_to, render, static_files

PATH = "/sign-in"


async def token_of(request: Request) -> Token | None:
    """The one that this browser signed in with, while it is valid."""
    token_hash = (await sessions.read(request)).get("token")
    return await access.by_hash(request.registry, token_hash) if token_hash else None


def page(request: AnyRequest, status: int, back: str | None = None, refused: bool = False) -> Response[bytes]:
    who, (style, policy) = visitor.of(request), _own_style()
    content = render("sign_in.html", who, back=back or who.here, refused=refused, style=style)
    headers = PAGE_HEADERS | {"content-security-policy": policy, "cache-control": responses.PRIVATE}
    headers |= {"www-authenticate": "Bearer"} if status == 401 else {}
    return Response(content.body, status_code=status, media_type=HTML, headers=headers)


@cache
def _own_style() -> tuple[Markup, str]:
    css = static_files()["site.css"].body
    allowed = f"style-src 'sha256-{base64.b64encode(hashlib.sha256(css).digest()).decode()}'"
    policy = PAGE_HEADERS["content-security-policy"].replace("style-src 'self'", allowed)
    return Markup(css.decode()), policy


async def by_address(request: Request, token: Token | None) -> Response[bytes]:
    """A page's address with a token in it signs the browser in, and the token leaves the address bar."""
    await throttle.admit(request.registry, "manage", request.address)
    cookie = await sessions.change(request, token=token.token_hash) if token else {}
    return go_to(own_page(visitor.of(request).here), 303, cookie)


@get(PATH)
async def sign_in_page(request: Request) -> Response[bytes]:
    return page(request, 200, own_page(request.query_params.get("back", "")))


@post(PATH)
async def sign_in(request: Request) -> Response[bytes]:
    await throttle.admit(request.registry, "manage", request.address)
    back = own_page((form := await read_form(request)).get("back", ""))
    if (token := await access.identify(request.registry, form.get("token", "").strip())) is None:
        return page(request, 401, back, refused=True)
    return go_to(back, 303, await sessions.change(request, token=token.token_hash))


@post("/sign-out")
async def sign_out(request: Request) -> Response[bytes]:
    return go_to("/", 303, await sessions.change(request, token=None, key=None) | {"clear-site-data": '"cache"'})


ROUTER = Router("/", route_handlers=[sign_in_page, sign_in, sign_out], guards=[from_own_pages])
