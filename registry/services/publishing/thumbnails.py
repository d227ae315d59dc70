"""Replaces and removes an app's thumbnail, which makes no version."""

from ...media.thumbnail import make_thumbnail
from ...storage import apps, changes, moderation
from ...storage.database.connections import Connection
from ...storage.examples import File
from .. import store_owner
from ..accounts import owners
from ..catalogue import indexes
from ..context import Registry
from ..workers.pool import Source
from .releases import Blob, blob_of, set_thumbnail, store_blobs
from .uploads import begin_upload, check_quota, confirm_upload, lock_own_app


async def check(registry: Registry, body: Source, sender: str = "") -> Blob:
    return await registry.offload(_check, body, sender)


def _check(raw: bytes) -> Blob:
    return blob_of(make_thumbnail(raw))


async def replace(registry: Registry, key_hash: str, app_id: str, picture: Blob) -> None:
    await store_owner.require_may_add(registry)
    async with registry.publishing, registry.write() as transaction:
        owner, app = await begin_upload(transaction, key_hash, app_id)
        await check_quota(registry, transaction, owner.creator_id, picture)
        await store_blobs(registry, transaction, picture)
        owner = await confirm_upload(transaction, key_hash, app_id)
        await moderation.audit(transaction, registry.now(), owner.actor, "set-thumbnail", app_id, picture.digest)
        await apps.change(transaction, app.number, thumbnail_chosen=True)
        await show(transaction, app.number, File(picture.digest, len(picture.data)), registry.now())


async def remove(registry: Registry, key_hash: str, app_id: str) -> None:
    async with registry.write() as transaction:
        owner, app = await lock_own_app(transaction, key_hash, app_id)
        owners.require_full(owner, "remove a thumbnail")
        await apps.change(transaction, app.number, thumbnail_chosen=True)
        if app.thumbnail:
            await moderation.audit(transaction, registry.now(), owner.actor, "remove-thumbnail", app_id, "")
            await show(transaction, app.number, None, registry.now())


async def show(transaction: Connection, app: int, picture: File | None, now: int) -> None:
    """Call this last, with the app locked."""
    await set_thumbnail(transaction, app, picture)
    await indexes.refresh(transaction, app)
    await changes.record(transaction, [changes.Change(app, "update")], now)
