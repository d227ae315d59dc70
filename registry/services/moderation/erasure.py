"""Erases an app for good. One transaction removes it and its text; what is left can be repeated after a crash.

The blob store keeps a record of erasures, so that a database from before one cannot bring the app back.
The record also has the digests of what may not be uploaded again.
"""

from contextlib import suppress

from pydantic import BaseModel, TypeAdapter, ValidationError

from ...bundle.content import content_digest
from ...bundle.errors import InvalidApp
from ...bundle.validate import parse_bundle
from ...protocol.moderation import ErasureBody
from ...protocol.requests import RemovalBody
from ...storage import apps, bars, blob_uses, changes, erasures, identity, moderation
from ...storage.blobs.store import ERASURES_FILE, MissingBlob
from ...storage.database import locks
from ...storage.database.connections import Connection
from ...storage.errors import SetupError, Unavailable
from ...storage.search import vocabulary
from .. import orphans, store_owner
from ..accounts import owners
from ..catalogue import indexes
from ..context import Registry
from ..workers.pool import OverBudget

_STORE_ACTOR = "blob store"


class RecordedErasure(BaseModel, frozen=True):
    registry: str  # a store can be handed to another registry, such as a mirror with the same ids
    id: str
    created_at: int  # the app's
    reason: str
    public_reason: str = ""
    harmful: bool = False
    barred: list[str] = []

    @property
    def app(self) -> bars.ErasedApp:
        return bars.ErasedApp(self.id, self.created_at)

    def as_removal(self) -> RemovalBody:
        # It is not checked again, since a stricter check must not stop an erasure.
        return RemovalBody.model_construct(reason=self.reason, public_reason=self.public_reason, harmful=self.harmful)


_RECORD = TypeAdapter(list[RecordedErasure])


async def erase(registry: Registry, actor: str, app_id: str, why: RemovalBody, *, may_return: bool = False) -> int:
    """Erase an app, and return how many blobs were deleted. Those that another app uses stay.

    Its content and files cannot be uploaded again, unless `may_return`. What an earlier erasure barred stays barred.
    """
    async with registry.erasing:
        await begin(registry, actor, app_id, why, may_return=may_return)
        try:
            return await finish(registry)
        except Unavailable as error:
            raise Unavailable("the app is removed, but not yet wholly erased: erase it again", error.detail) from error


async def erase_as_moderator(registry: Registry, actor: str, app_id: str, asked: ErasureBody) -> int:
    """Erase an app. A moderator's `may_return` also lifts the bars of its earlier erasure."""
    if asked.may_return:
        await _lift_bars(registry, actor, app_id)
    return await erase(registry, actor, app_id, asked, may_return=asked.may_return)


async def _lift_bars(registry: Registry, actor: str, app_id: str) -> None:
    registry.require_writable()
    await store_owner.require_holder(registry)
    async with registry.write() as transaction:
        app = await _lock(transaction, app_id)
        if app.erased and await bars.lift(transaction, app_id):
            await moderation.audit(transaction, registry.now(), actor, "allow-again", app_id)
            await erasures.reopen(transaction, app.number)


async def begin(registry: Registry, actor: str, app_id: str, why: RemovalBody, *, may_return: bool = False) -> None:
    """Remove an app and its text from the database. Its blobs stay until `finish`."""
    registry.require_writable()
    await store_owner.require_holder(registry)
    unread_contents = []
    if not may_return:
        unread_contents = await _unread_contents(registry, app_id)
    async with registry.write() as transaction:
        app = await _lock(transaction, app_id)
        if not may_return and not app.erased:
            await bars.add_all_of(transaction, app.number, unread_contents)
        feed_entries = await _remove(registry, transaction, actor, app, why)
        await changes.record(transaction, feed_entries, registry.now())


async def _unread_contents(registry: Registry, app_id: str) -> list[str]:
    """Return the content digests of an app's versions that have not been derived again since an upgrade."""
    async with registry.db.autocommit() as connection:
        bundles = await bars.unread_bundles(connection, app_id)
    digests = []
    for bundle in bundles:
        with suppress(MissingBlob, InvalidApp, OverBudget):  # what cannot be read must still be erased
            digests.append(await registry.offload(_content_digest, await registry.blobs.get(bundle)))
    return digests


def _content_digest(raw: bytes) -> str:
    return content_digest(parse_bundle(raw))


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
    database = await identity.read(transaction)
    recorded = [erasure for erasure in await _read_record(registry) if erasure.registry == database.registry]
    await _adopt_bars(transaction, recorded)
    missed = [erasure for erasure in recorded if await erasures.is_due(transaction, erasure.id, erasure.created_at)]
    if not missed:
        return 0
    feed_entries = []
    for erasure in missed:
        app = await _lock(transaction, erasure.id)
        feed_entries += await _remove(registry, transaction, _STORE_ACTOR, app, erasure.as_removal())
    await vocabulary.forget_unused(transaction)  # now, since only the store's holder can finish
    await changes.record(transaction, feed_entries, registry.now())
    return len(missed)


async def _adopt_bars(transaction: Connection, recorded: list[RecordedErasure]) -> None:
    """Bar what the store's record bars and nothing else, except for erasures that it has yet to hear of."""
    barred = await bars.every(transaction)
    unfinished = await erasures.unfinished_ids(transaction)
    for erasure in recorded:
        if erasure.id not in unfinished and erasure.barred != barred.get(erasure.app, []):
            await bars.replace(transaction, erasure.app, erasure.barred)


async def _lock(transaction: Connection, app_id: str) -> apps.AppRow:
    await locks.take(transaction, locks.APP_UPLOAD, app_id)  # or a publish under way would leave its blobs behind
    return await owners.lock_app(transaction, app_id)


async def _remove(
    registry: Registry, transaction: Connection, actor: str, app: apps.AppRow, why: RemovalBody
) -> list[changes.FeedEntry]:
    """Take an app out of the database, and return its entries for the change feed."""
    changes_advisory = why.public_reason not in (None, app.public_reason) or why.harmful not in (None, app.harmful)
    if app.erased and not changes_advisory:
        return []
    await apps.set_advisory(transaction, app.number, why.public_reason, why.harmful)
    await moderation.audit(transaction, registry.now(), actor, "erase", app.id, why.for_audit_log())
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
    barred = await bars.every(transaction)
    unfinished = await erasures.unfinished_ids(transaction)
    latest = {(erasure.registry, erasure.app): erasure for erasure in recorded}
    for erased in await erasures.every(transaction):
        app = bars.ErasedApp(erased.id, erased.created_at)
        digests = barred.get(app, [])
        known = latest.get((database.registry, app))
        if known and erased.id not in unfinished:  # a restored database may still have bars that were lifted since
            digests = known.barred
        latest[database.registry, app] = RecordedErasure(registry=database.registry, barred=digests, **erased._asdict())
    merged = list(latest.values())
    if merged != recorded:
        await registry.blobs.write_record(ERASURES_FILE, _RECORD.dump_json(merged))


async def _read_record(registry: Registry) -> list[RecordedErasure]:
    raw = await registry.blobs.read_record(ERASURES_FILE)
    if raw is None:
        return []
    try:
        return _RECORD.validate_json(raw)
    except ValidationError:
        raise SetupError(f"{ERASURES_FILE} in the blob store is damaged: mend it, or delete it") from None
