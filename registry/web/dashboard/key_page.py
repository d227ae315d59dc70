"""A creator's keys."""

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
    owner, form = await creator.signed_in(request), await read_form(request)
    if owner.scope == "recovery":
        return await _recover(request, owner, form)
    return await pages.answer(request, form, _change(request, owner, form), partial(_page, request, owner))


async def _recover(request: Request, owner: Owner, form: pages.Form) -> Response[bytes]:
    """The one thing that this page does with a recovery key. Its answer names the keys that were revoked."""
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
    signer = request.registry, owner.key_hash
    match form.get("action"):
        case "add":
            apps = [name.removeprefix("app:") for name in form if name.startswith("app:")]
            wanted = {
                "key": await _new_key(request, owner, form),
                "name": form.get("name", ""),
                "scope": form.get("scope", "full"),
                "apps": apps or None,
            }
            await keys.add_key(*signer, KeyBody.model_validate(wanted))
        case "rename":
            await keys.rename_key(*signer, form.get("id", ""), key_name(form.get("name", "")))
        case "revoke":
            if not any(held.id == form.get("id") and held.revoked_at for held in (await keys.account(*signer)).keys):
                await keys.revoke_key(*signer, form.get("id", ""))
        case _:
            raise InvalidApp("there is no such action")


async def _new_key(request: Request, owner: Owner, form: pages.Form) -> str:
    """The pasted key. Only the one that the page offered may be known already, as when a form is sent twice."""
    key = form_fields.key(form.get("key", ""))
    key_hash = hash_of(key)
    held = (await keys.account(request.registry, owner.key_hash)).keys
    is_known = any(key_hash.startswith(one.id) for one in held)
    if key_hash == owner.key_hash or (is_known and key != form.get("fresh", key)):
        raise InvalidApp("you have that key already: paste the new one that this page shows")
    return key


async def _page(request: Request, owner: Owner, refused: pages.Refusal | None = None) -> Response[bytes]:
    account = None
    with suppress(Forbidden):  # it has none before its first publish
        account = await keys.account(request.registry, owner.key_hash)
    own, fresh = await own_apps.listed(request.registry, owner), creator.fresh_key(refused.typed if refused else {})
    values = {
        "owner": owner,
        "account": account,
        "own": own,
        "fresh": fresh,
        "recovered": request.query_params.get("recovered"),
        "revoked": request.query_params.get("revoked", "").split(),
        "limits": limits,
    }
    return pages.show(request, "manage/keys.html", refused, **values)


ROUTER = Router(creator.KEYS_PAGE, route_handlers=[keys_page, keys_form])
