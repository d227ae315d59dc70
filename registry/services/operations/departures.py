"""A creator can delete their account, and with it their apps."""

from ...bundle.errors import Conflict
from ...protocol.requests import RemovalBody
from ...storage import apps, creators, departures, moderation
from ...storage.database import locks
from ...storage.database.connections import Connection
from ..accounts import owners
from ..context import Registry
from ..errors import Forbidden
from ..moderation import erasure


async def leave(registry: Registry, key_hash: str) -> int:
    """Erase a creator's apps, close their account, and return the number of apps.

    The keys go last, so that whoever is cut short can ask again. A creator who is banned may leave, and stays banned.
    """
    async with registry.db.autocommit() as connection:
        owner = await _require_may_leave(connection, key_hash)
        app_ids = await departures.app_ids(connection, owner.creator_id)
    async with registry.erasing:
        for app_id in app_ids:
            await _erase(registry, owner, app_id)
        await erasure.finish(registry)
    async with registry.write() as transaction:
        await locks.take(transaction, locks.CREATOR_UPLOAD, owner.creator_id)
        await creators.lock(transaction, owner.creator_id)
        if await departures.app_ids(transaction, owner.creator_id):
            raise Conflict("an app was published while your others were deleted: delete the account again")
        await departures.close(transaction, owner.creator_id, registry.now())
        await moderation.audit(transaction, registry.now(), owner.actor, "leave", owner.creator_id, "")
    return len(app_ids)


async def _erase(registry: Registry, owner: owners.Owner, app_id: str) -> None:
    async with registry.db.autocommit() as connection:
        app = await apps.find(connection, app_id)
    if app is None or app.creator_id != owner.creator_id:  # a moderator has given it to another meanwhile
        return
    # What a moderator has removed must not come back because its creator was quicker to erase it.
    may_return = app.takedown_reason is None and owner.ban_reason is None
    await erasure.begin(registry, owner.actor, app_id, RemovalBody(reason=departures.REASON), may_return=may_return)


async def _require_may_leave(connection: Connection, key_hash: str) -> owners.Owner:
    """The recovery key is there to undo a theft, and this cannot be undone. So whoever has one must use it."""
    owner = await owners.identify(connection, key_hash)
    if owner.scope == "recovery":
        return owner
    owners.require_full(owner, "delete the account")
    keys = await creators.keys(connection, owner.creator_id)
    if any(key.scope == "recovery" and key.revoked_at is None for key in keys):
        raise Forbidden("this account has a recovery key, and only that can delete it")
    return owner


async def close_again(registry: Registry) -> None:
    """After a restore has erased the apps of those who had left, close their accounts too."""
    async with registry.write() as transaction:
        for creator_id in await departures.half_closed(transaction):
            await departures.close(transaction, creator_id, registry.now())
