"""A creator signs in with a key. The session holds its digest, and counts only while the key does."""

import secrets

from litestar import Response, Router, post

from ...api.http import guards
from ...api.http.bodies import AnyRequest
from ...api.http.requests import Request
from ...bundle.errors import AppError
from ...bundle.fields import CREATOR_KEY
from ...protocol.publish_request import BadKey
from ...services import throttle
from ...services.accounts import owners
from ...services.errors import Forbidden
from .. import sessions, sign_in, visitor
from ..posted_forms import own_page, read_form
from ..rendering import go_to
from . import form_fields, pages

KEYS_PAGE = "/dashboard/keys"


class SignedOut(BadKey):
    def __init__(self) -> None:
        super().__init__("you are not signed in with a creator key, or that key has been revoked")


async def signed_in(request: Request) -> owners.Owner:
    """Return the creator whom this browser is signed in as, or raise `SignedOut`."""
    session = await sessions.read(request)
    key_hash = session.get("key")
    if not key_hash:
        raise SignedOut
    try:
        return await owners.holder(request.registry, key_hash)
    except Forbidden:
        raise SignedOut from None


async def admit(request: Request, action: throttle.Action) -> None:
    """Check the browser's access token and rate limits, as the API does before a change."""
    await guards.admit_publisher(request, await sign_in.token_of(request), action)


def fresh_key(refused: pages.Refusal | None) -> str:
    """Return a new key for a page to offer. After a refusal it is the same one, which may have been saved already."""
    if refused and CREATOR_KEY.fullmatch(refused.typed.get("fresh", "")):
        return refused.typed["fresh"]
    return secrets.token_hex(32)


def ask_for_key(request: AnyRequest, error: SignedOut) -> Response[bytes]:
    if request.method == "POST":
        return _key_page(request, "/dashboard", pages.refusal(request, error, {}))
    return _key_page(request, visitor.of(request).here, None)


def _key_page(request: AnyRequest, back: str, refused: pages.Refusal | None) -> Response[bytes]:
    return pages.show(request, "manage/key.html", refused, back=back, fresh=fresh_key(refused))


@post("/dashboard/sign-in")
async def sign_in_with_key(request: Request) -> Response[bytes]:
    form = await read_form(request)
    back = own_page(form.get("back", "/dashboard"))
    key = form_fields.key(form.get("key", ""))
    try:
        await throttle.admit(request.registry, "manage", request.address)
        if not CREATOR_KEY.fullmatch(key):
            raise BadKey("that is not a whole key, which has 64 characters: digits, and the letters a to f")
        owner = await owners.holder(request.registry, owners.hash_of(key))
    except AppError as error:
        return _key_page(request, back, pages.refusal(request, error, form))
    if owner.scope == "recovery":  # it can do nothing on any other page
        back = KEYS_PAGE
    return go_to(back, 303, await sessions.change(request, key=owner.key_hash))


ROUTER = Router("/", route_handlers=[sign_in_with_key])
