"""Erases an app for good. One transaction removes it and its text; what is left can be repeated after a crash.

The blob store keeps a record of erasures, so that a database from before one cannot bring the app back.
"""

from pydantic import BaseModel, TypeAdapter, ValidationError

from ...protocol.requests import RemovalBody
from ...storage import apps, blob_uses, changes, erasures, identity, moderation
from ...storage.blobs.store import ERASURES_FILE
from ...storage.database import locks
from ...storage.database.connections import Connection
from ...storage.errors import SetupError, Unavailable
from ...storage.search import vocabulary
from .. import orphans, store_owner
from ..accounts import owners
from ..catalogue import indexes
from ..context import Registry

_STORE_ACTOR = "blob store"


class RecordedErasure(BaseModel, frozen=True):
    registry: str  # a store can be handed to another registry, such as a mirror with the same ids
    id: str
    created_at: int  # the app's
    reason: str
    public_reason: str = ""
    harmful: bool = False

    def as_removal(self) -> RemovalBody:
        # It is not checked again, since a stricter check must not stop an erasure.
        return RemovalBody.model_construct(reason=self.reason, public_reason=self.public_reason, harmful=self.harmful)


_RECORD = TypeAdapter(list[RecordedErasure])


async def erase(registry: Registry, actor: str, app_id: str, why: RemovalBody, *, may_return: bool = False) -> int:
    """Erase an app, and return how many blobs were deleted. Those that another app uses stay."""
    async with registry.erasing:
        await begin(registry, actor, app_id, why, may_return=may_return)
        try:
            return await finish(registry)
        except Unavailable as error:
            raise Unavailable("the app is removed, but not yet wholly erased: erase it again", error.detail) from error


async def begin(registry: Registry, actor: str, app_id: str, why: RemovalBody, *, may_return: bool = False) -> None:
    """Remove an app and its text from the database. Its blobs stay until `finish`."""
    registry.require_writable()
    await store_owner.require_holder(registry)
    async with registry.write() as transaction:
        feed_entries = await _remove(registry, transaction, actor, app_id, why)
        await changes.record(transaction, feed_entries, registry.now())


async def finish(registry: Registry) -> int:
    """Complete every erasure that has begun, and return how many blobs went."""
    async with registry.db.autocommit() as connection:
        if not await erasures.unfinished(connection):
            return 0
    async with registry.write() as transaction:
        await locks.take(transaction, locks.ERASURE)
        await locks.take(transaction, locks.BLOB_JOB, shared=True)
        unfinished = await erasures.unfinished(transaction)
        if not unfinished:
            return 0
        await store_owner.require_holder(registry)
        await _update_record(registry, transaction)
        deleted = 0
        for digest in await blob_uses.former(transaction, unfinished):
            if await orphans.delete_if_orphan(registry, digest):
                deleted += 1
        await registry.blobs.delete_drafts()
        async with registry.db.autocommit() as connection:
            await vocabulary.forget_unused(connection)
        await erasures.finish(transaction, unfinished)
    return deleted


async def catch_up(registry: Registry) -> int:
    """Make the database and the store that it holds agree on erasures. Return how many the database had missed."""
    if registry.settings.read_only or await store_owner.settle(registry) != "holder":
        return 0
    async with registry.write() as transaction:
        await locks.take(transaction, locks.ERASURE)
        await _update_record(registry, transaction)
        missed = await begin_missed(registry, transaction)
    await finish(registry)
    return missed


async def begin_missed(registry: Registry, transaction: Connection) -> int:
    """Remove the apps that the blob store knows to be erased, as in a database from before that. Return how many."""
    missed = await _missed_erasures(registry, transaction)
    if not missed:
        return 0
    feed_entries = []
    for erasure in missed:
        feed_entries += await _remove(registry, transaction, _STORE_ACTOR, erasure.id, erasure.as_removal())
    await vocabulary.forget_unused(transaction)  # now, since only the store's holder can finish
    await changes.record(transaction, feed_entries, registry.now())
    return len(missed)


async def _remove(
    registry: Registry, transaction: Connection, actor: str, app_id: str, why: RemovalBody
) -> list[changes.FeedEntry]:
    """Take an app out of the database, and return its entries for the change feed."""
    await locks.take(transaction, locks.APP_UPLOAD, app_id)  # or a publish under way would leave its blobs behind
    app = await owners.lock_app(transaction, app_id)
    changes_advisory = why.public_reason not in (None, app.public_reason) or why.harmful not in (None, app.harmful)
    if app.erased and not changes_advisory:
        return []
    await apps.set_advisory(transaction, app.number, why.public_reason, why.harmful)
    await moderation.audit(transaction, registry.now(), actor, "erase", app_id, why.for_audit_log())
    if app.erased:
        await erasures.reopen(transaction, app.number)
        return []
    await erasures.begin(transaction, app.number, why.reason)
    # The removal is for readers of the feed who pay no heed to erasures.
    removal = await indexes.refresh(transaction, app.number)
    return [*removal, changes.FeedEntry(app.number, "erase")]


async def _update_record(registry: Registry, transaction: Connection) -> None:
    """Add this database's erasures to the store's record. The caller holds the store, and `locks.ERASURE`."""
    recorded = await _read_record(registry)
    database = await identity.read(transaction)
    ours = [RecordedErasure(registry=database.registry, **app._asdict()) for app in await erasures.every(transaction)]
    latest = {(erasure.registry, erasure.id, erasure.created_at): erasure for erasure in recorded + ours}
    merged = list(latest.values())
    if merged != recorded:
        await registry.blobs.write_record(ERASURES_FILE, _RECORD.dump_json(merged))


async def _missed_erasures(registry: Registry, connection: Connection) -> list[RecordedErasure]:
    """List the recorded erasures of apps that this database still has."""
    database = await identity.read(connection)
    missed = []
    for erasure in await _read_record(registry):
        if erasure.registry == database.registry and await erasures.is_due(connection, erasure.id, erasure.created_at):
            missed.append(erasure)
    return missed


async def _read_record(registry: Registry) -> list[RecordedErasure]:
    raw = await registry.blobs.read_record(ERASURES_FILE)
    if raw is None:
        return []
    try:
        return _RECORD.validate_json(raw)
    except ValidationError:
        raise SetupError(f"{ERASURES_FILE} in the blob store is damaged: mend it, or delete it") from None
