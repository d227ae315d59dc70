"""The one place where a blob is deleted."""

from ..storage import blob_uses
from ..storage.database import locks
from . import store_owner
from .context import Registry


async def delete_if_orphan(registry: Registry, digest: str) -> bool:
    """Delete a blob unless an app uses it, and say whether it went.

    The caller holds `locks.BLOB_JOB`, since a backup under way may still want the blob.
    """
    await store_owner.require_holder(registry)  # each time, for a handover during a long job
    async with registry.db.transaction() as transaction:
        await locks.take(transaction, locks.BLOB, digest)  # waits for a publish that has written it
        if await blob_uses.is_needed(transaction, digest):
            return False
        await registry.blobs.delete(digest)
        await blob_uses.forget_former(transaction, digest)
        return True
