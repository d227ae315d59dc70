"""A browser signs in here with an access token. The page needs no other request, which a stranger would be refused."""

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
    """Return the token that this browser signed in with, while it is valid."""
    session = await sessions.read(request)
    token_hash = session.get("token")
    if not token_hash:
        return None
    return await access.by_hash(request.registry, token_hash)


def page(request: AnyRequest, status: int, back: str | None = None, refused: bool = False) -> Response[bytes]:
    who = visitor.of(request)
    style, policy = _inline_style()
    content = render("sign_in.html", who, back=back or who.here, refused=refused, style=style)
    headers = PAGE_HEADERS | {"content-security-policy": policy, "cache-control": responses.PRIVATE}
    if status == 401:
        headers["www-authenticate"] = "Bearer"
    return Response(content.body, status_code=status, media_type=HTML, headers=headers)


@cache
def _inline_style() -> tuple[Markup, str]:
    """Return the site's style sheet to put in the page, and the policy that allows it there."""
    css = static_files()["site.css"].body
    digest = base64.b64encode(hashlib.sha256(css).digest()).decode()
    allowed = f"style-src 'sha256-{digest}'"
    policy = PAGE_HEADERS["content-security-policy"].replace("style-src 'self'", allowed)
    return Markup(css.decode()), policy


async def by_address(request: Request, token: Token | None) -> Response[bytes]:
    """Sign a browser in with the token in a page's address, and take the token out of the address bar."""
    await throttle.admit(request.registry, "manage", request.address)
    cookie = {}
    if token:
        cookie = await sessions.change(request, token=token.token_hash)
    return go_to(own_page(visitor.of(request).here), 303, cookie)


@get(PATH)
async def sign_in_page(request: Request) -> Response[bytes]:
    return page(request, 200, own_page(request.query_params.get("back", "")))


@post(PATH)
async def sign_in(request: Request) -> Response[bytes]:
    await throttle.admit(request.registry, "manage", request.address)
    form = await read_form(request)
    back = own_page(form.get("back", ""))
    token = await access.identify(request.registry, form.get("token", "").strip())
    if token is None:
        return page(request, 401, back, refused=True)
    return go_to(back, 303, await sessions.change(request, token=token.token_hash))


@post("/sign-out")
async def sign_out(request: Request) -> Response[bytes]:
    cookie = await sessions.change(request, token=None, key=None)
    return go_to("/", 303, cookie | {"clear-site-data": '"cache"'})


ROUTER = Router("/", route_handlers=[sign_in_page, sign_in, sign_out], guards=[from_own_pages])
