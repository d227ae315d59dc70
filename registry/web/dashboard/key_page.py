"""On this page a creator adds, renames and revokes their keys."""

from contextlib import suppress
from functools import partial

from litestar import Response, Router, get, post

from ...api.http.requests import Request
from ...bundle import limits
from ...bundle.errors import AppError, InvalidApp
from ...protocol.requests import KeyBody, NewKey, key_name
from ...services.accounts import keys, own_apps
from ...services.accounts.owners import Owner, hash_of
from ...services.errors import Forbidden
from ..posted_forms import read_form
from ..rendering import go_to, link
from . import creator, form_fields, pages


@get("/")
async def keys_page(request: Request) -> Response[bytes]:
    return await _page(request, await creator.signed_in(request))


@post("/")
async def keys_form(request: Request) -> Response[bytes]:
    owner = await creator.signed_in(request)
    form = await read_form(request)
    if owner.scope == "recovery":
        return await _recover(request, owner, form)
    return await pages.answer(request, form, _change(request, owner, form), partial(_page, request, owner))


async def _recover(request: Request, owner: Owner, form: pages.Form) -> Response[bytes]:
    """Do the one thing that this page does with a recovery key. The answer names the keys that were revoked."""
    try:
        await creator.admit(request, "manage")
        if form.get("action") != "recover":
            raise InvalidApp("there is no such action")
        new = NewKey(key=await _new_key(request, owner, form), name=form.get("name", ""))
        recovered = await keys.recover(request.registry, owner.key_hash, new)
    except AppError as error:
        return await _page(request, owner, pages.refusal(request, error, form))
    return go_to(link(creator.KEYS_PAGE, recovered=recovered.id, revoked=" ".join(recovered.revoked)), 303)


async def _change(request: Request, owner: Owner, form: pages.Form) -> None:
    await creator.admit(request, "manage")
    registry = request.registry
    key_id = form.get("id", "")
    match form.get("action"):
        case "add":
            apps = [name.removeprefix("app:") for name in form if name.startswith("app:")]
            new_key = {
                "key": await _new_key(request, owner, form),
                "name": form.get("name", ""),
                "scope": form.get("scope", "full"),
                "apps": apps or None,
            }
            await keys.add_key(registry, owner.key_hash, KeyBody.model_validate(new_key))
        case "rename":
            await keys.rename_key(registry, owner.key_hash, key_id, key_name(form.get("name", "")))
        case "revoke":
            account = await keys.account(registry, owner.key_hash)
            is_revoked = any(key.id == key_id and key.revoked_at for key in account.keys)
            if not is_revoked:  # it is when the form was sent twice
                await keys.revoke_key(registry, owner.key_hash, key_id)
        case _:
            raise InvalidApp("there is no such action")


async def _new_key(request: Request, owner: Owner, form: pages.Form) -> str:
    """Return the pasted key. Only the one that the page offered may be known already, as when sent twice."""
    key = form_fields.key(form.get("key", ""))
    key_hash = hash_of(key)
    account = await keys.account(request.registry, owner.key_hash)
    is_known = any(key_hash.startswith(known.id) for known in account.keys)
    was_offered = key == form.get("fresh", key)
    if key_hash == owner.key_hash or (is_known and not was_offered):
        raise InvalidApp("you have that key already: paste the new one that this page shows")
    return key


async def _page(request: Request, owner: Owner, refused: pages.Refusal | None = None) -> Response[bytes]:
    account = None
    with suppress(Forbidden):  # it has none before its first publish
        account = await keys.account(request.registry, owner.key_hash)
    return pages.show(
        request,
        "manage/keys.html",
        refused,
        owner=owner,
        account=account,
        own=await own_apps.listed(request.registry, owner),
        fresh=creator.fresh_key(refused),
        recovered=request.query_params.get("recovered"),
        revoked=request.query_params.get("revoked", "").split(),
        limits=limits,
    )


ROUTER = Router(creator.KEYS_PAGE, route_handlers=[keys_page, keys_form])
