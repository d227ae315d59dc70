from ..bundle.errors import InvalidApp
from ..bundle.fields import CREATOR_KEY
from ..services import throttle
from ..services.accounts import keys, owners
from ..services.catalogue import replies
from ..storage.blobs.store import digest_of
from . import schemas
from .http import requests
from .http.bodies import small_json
from .http.requests import app_id, registry_of
from .http.responses import private
from .routing import Request, Response, Routes

routes = Routes("Owners", auth="owner")


async def _key_hash(request: Request) -> str:
    key_hash = requests.owner_key_hash(request)
    await throttle.admit(registry_of(request), "manage", requests.address(request))
    return key_hash


@routes("GET", "/v1/me", reply=replies.Account)
async def get_account(request: Request) -> Response:
    """Your creator id, handles, keys and storage."""
    return private(await keys.account(registry_of(request), await _key_hash(request)))


@routes("GET", "/v1/me/apps", reply=schemas.OwnApps)
async def list_own_apps(request: Request) -> Response:
    """Your apps in any state, with a moderator's reason where there is one."""
    return private({"apps": await owners.own_apps(registry_of(request), await _key_hash(request))})


@routes("POST", "/v1/me/keys", body=schemas.KeyBody, reply=schemas.KeyAdded, errors=(409,))
async def add_key(request: Request) -> Response:
    """Add a key that has never been used here. It can do all that your others can."""
    key_hash = await _key_hash(request)
    await keys.account(registry_of(request), key_hash)
    key = (await small_json(request)).get("key")
    if not isinstance(key, str) or not CREATOR_KEY.fullmatch(key):
        raise InvalidApp("key must be 64 lowercase hex characters")
    return private({"ok": True, "id": await keys.add_key(registry_of(request), key_hash, digest_of(key.encode()))})


@routes("DELETE", "/v1/me/keys/{key_id}", reply=replies.Ok, errors=(409,))
async def revoke_key(request: Request) -> Response:
    """Revoke a key for good, by its id. The last one cannot be revoked."""
    await keys.revoke_key(registry_of(request), await _key_hash(request), request.path_params["key_id"])
    return private({"ok": True})


@routes("DELETE", "/v1/apps/{id}", reply=replies.Ok)
async def unpublish(request: Request) -> Response:
    """Unpublish your app. Its id and slugs stay yours."""
    await owners.set_published(registry_of(request), await _key_hash(request), app_id(request), False)
    return private({"ok": True})


@routes("POST", "/v1/apps/{id}/restore", reply=replies.Ok)
async def restore(request: Request) -> Response:
    """List your unpublished app again."""
    await owners.set_published(registry_of(request), await _key_hash(request), app_id(request), True)
    return private({"ok": True})


@routes("POST", "/v1/apps/{id}/versions/{version}/yank", reply=replies.Ok, errors=(400, 409))
async def yank(request: Request) -> Response:
    """Skip a version as the latest. It can still be fetched by its number."""
    return await _set_yanked(request, True)


@routes("POST", "/v1/apps/{id}/versions/{version}/unyank", reply=replies.Ok, errors=(400,))
async def unyank(request: Request) -> Response:
    """Undo a yank."""
    return await _set_yanked(request, False)


async def _set_yanked(request: Request, yanked: bool) -> Response:
    key_hash, version = await _key_hash(request), requests.version(request.path_params["version"]) or 0
    await owners.set_yanked(registry_of(request), key_hash, app_id(request), version, yanked)
    return private({"ok": True})
