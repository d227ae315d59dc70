"""Erases an app for good. One transaction removes it and its text; what is left can be repeated after a crash."""

from ...protocol.requests import ReasonBody
from ...storage import blob_uses, changes, erasures, moderation
from ...storage.database import locks
from ...storage.database.connections import Connection
from ...storage.errors import Unavailable
from ...storage.search import unused_words
from .. import orphans, store_owner
from ..accounts import owners
from ..catalogue import indexes
from ..context import Registry
from . import erasure_record

_STORE_ACTOR = "blob store"


async def erase(registry: Registry, actor: str, app_id: str, why: ReasonBody) -> int:
    """Returns how many blobs were deleted. Those that another app uses stay."""
    async with registry.erasing:
        await begin(registry, actor, app_id, why)
        try:
            return await finish(registry)
        except Unavailable as error:
            raise Unavailable("the app is removed, but not yet wholly erased: erase it again", error.detail) from error


async def begin(registry: Registry, actor: str, app_id: str, why: ReasonBody) -> None:
    registry.require_writable()
    await store_owner.require_holder(registry)
    async with registry.write() as transaction:
        news = await _remove(registry, transaction, actor, app_id, why.reason)
        await changes.record(transaction, news, registry.now())


async def begin_missed(registry: Registry, transaction: Connection) -> int:
    """Remove the apps that the blob store knows to be erased, as in a database from before that. Returns how many."""
    missed = await erasure_record.missed(registry, transaction)
    if not missed:
        return 0
    news = []
    for erasure in missed:
        news += await _remove(registry, transaction, _STORE_ACTOR, erasure.id, erasure.reason)
    await unused_words.forget_unused(transaction)  # now, since only the store's holder can finish
    await changes.record(transaction, news, registry.now())
    return len(missed)


async def catch_up(registry: Registry) -> int:
    """Make the database and the store that it holds agree on erasures. Returns how many the database had missed."""
    if registry.settings.read_only or await store_owner.settle(registry) != "holder":
        return 0
    async with registry.write() as transaction:
        await locks.take(transaction, locks.ERASURE)
        await erasure_record.update(registry, transaction)
        missed = await begin_missed(registry, transaction)
    await finish(registry)
    return missed


async def _remove(
    registry: Registry, transaction: Connection, actor: str, app_id: str, reason: str
) -> list[changes.Change]:
    await locks.take(transaction, locks.APP_UPLOAD, app_id)  # or a publish under way would leave its blobs behind
    app = await owners.lock_app(transaction, app_id)
    if app.erased:
        return []
    await erasures.begin(transaction, app.number, reason)
    await moderation.audit(transaction, registry.now(), actor, "erase", app_id, reason)
    # The removal is for whoever knows no erasures.
    return [*await indexes.refresh(transaction, app.number), changes.Change(app.number, "erase")]


async def finish(registry: Registry) -> int:
    """Complete every erasure that has begun, and say how many blobs went."""
    async with registry.db.autocommit() as connection:
        if not await erasures.unfinished(connection):
            return 0
    async with registry.write() as job:
        await locks.take(job, locks.ERASURE)
        await locks.take(job, locks.BLOB_JOB, shared=True)
        if not (apps := await erasures.unfinished(job)):
            return 0
        await store_owner.require_holder(registry)
        await erasure_record.update(registry, job)
        deleted = 0
        for digest in await blob_uses.former(job, apps):
            deleted += await orphans.delete_if_orphan(registry, digest)
        await registry.blobs.delete_drafts()
        async with registry.db.autocommit() as connection:
            await unused_words.forget_unused(connection)
        await erasures.finish(job, apps)
    return deleted
