"""Erases an app for good. One transaction removes it and its text; what is left can be repeated after a crash."""

from ...protocol.requests import ReasonBody
from ...storage import blob_uses, changes, erasures, moderation
from ...storage.database import locks
from ...storage.errors import Unavailable
from ...storage.search import forgetting
from .. import orphans, store_owner
from ..accounts import owners
from ..catalogue import indexing
from ..context import Registry


async def erase(registry: Registry, actor: str, app_id: str, why: ReasonBody) -> int:
    """Returns how many blobs were deleted. Those that another app uses stay."""
    await begin(registry, actor, app_id, why)
    try:
        return await finish(registry)
    except Unavailable as error:
        raise Unavailable("the app is removed, but not yet wholly erased: erase it again", error.detail) from error


async def begin(registry: Registry, actor: str, app_id: str, why: ReasonBody) -> None:
    registry.require_writable()
    await store_owner.require_holder(registry)
    async with registry.write() as transaction:
        await locks.take(transaction, locks.APP_UPLOAD, app_id)  # or a publish under way would leave its blobs behind
        app = await owners.lock_app(transaction, app_id)
        if app.erased:
            return
        await erasures.begin(transaction, app.number, why.reason)
        await moderation.audit(transaction, registry.now(), actor, "erase", app_id, why.reason)
        # The removal is for whoever knows no erasures.
        news = [*await indexing.refresh(transaction, app.number), changes.Change(app.number, "erase")]
        await changes.record(transaction, news, registry.now())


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
        deleted = sum(
            [await orphans.delete_if_orphan(registry, digest) for digest in await blob_uses.former(job, apps)]
        )
        async with registry.db.autocommit() as connection:
            await forgetting.forget_unused(connection)
        await erasures.finish(job, apps)
    return deleted
