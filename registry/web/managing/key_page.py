"""A creator's keys."""

from contextlib import suppress
from functools import partial

from litestar import Response, Router, get, post

from ...api.http.requests import Request
from ...bundle.errors import InvalidApp
from ...protocol.requests import KeyBody, NewKey
from ...services.accounts import keys, own_apps
from ...services.accounts.owners import Owner
from ...services.errors import Forbidden
from ..posting import read_form
from . import creator, pages, reading


@get("/")
async def keys_page(request: Request) -> Response[bytes]:
    return await _page(request, await creator.signed_in(request))


@post("/")
async def keys_form(request: Request) -> Response[bytes]:
    owner, form = await creator.signed_in(request), await read_form(request)
    return await pages.answer(request, form, _change(request, owner, form), partial(_page, request, owner))


async def _change(request: Request, owner: Owner, form: pages.Form) -> None:
    await creator.admit(request, "manage")
    signer, key = (request.registry, owner.key_hash), reading.key(form.get("key", ""))
    match form.get("action"):
        case "add":
            apps = [name.removeprefix("app:") for name in form if name.startswith("app:")]
            wanted = {"key": key, "scope": form.get("scope", "full"), "apps": apps or None}
            await keys.add_key(*signer, KeyBody.model_validate(wanted))
        case "recover":
            await keys.recover(*signer, NewKey(key=key))
        case "revoke":
            if not any(held.id == form.get("id") and held.revoked_at for held in (await keys.account(*signer)).keys):
                await keys.revoke_key(*signer, form.get("id", ""))
        case _:
            raise InvalidApp("there is no such action")


async def _page(request: Request, owner: Owner, refused: pages.Refusal | None = None) -> Response[bytes]:
    account = None
    with suppress(Forbidden):  # it has none before its first publish
        account = await keys.account(request.registry, owner.key_hash)
    own, fresh = await own_apps.listed(request.registry, owner), creator.fresh_key(refused.typed if refused else {})
    return pages.show(request, "manage/keys.html", refused, owner=owner, account=account, own=own, fresh=fresh)


ROUTER = Router("/dashboard/keys", route_handlers=[keys_page, keys_form])
