"""These queries read all that is stored of a creator, and close their account."""

from typing import NamedTuple

from .blob_uses import Kind
from .database.connections import Connection, column, execute, rows

REASON = "its creator deleted their account"  # the mark of an app that was erased for that


class OwnFile(NamedTuple):
    kind: Kind
    version: int
    digest: str


async def app_ids(connection: Connection, creator_id: str) -> list[str]:
    """Return the ids of a creator's apps that are not erased, oldest first."""
    sql = "SELECT id FROM apps WHERE creator_id = :id AND NOT erased ORDER BY number"
    return await column(connection, sql, id=creator_id)


async def files(connection: Connection, app: int) -> list[OwnFile]:
    sql = "SELECT kind, version, digest FROM blob_uses WHERE app = :app ORDER BY kind, version, digest"
    return await rows(connection, OwnFile, sql, app=app)


async def close(transaction: Connection, creator_id: str, now: int) -> None:
    """Revoke a creator's keys, and forget what they wrote. Their id, handles and any ban stay."""
    keys = """UPDATE creator_keys SET revoked_at = coalesce(revoked_at, :now), name = '', app_ids = NULL
              WHERE creator_id = :id"""
    await execute(transaction, keys, id=creator_id, now=now)
    handles = "UPDATE handles SET display_name = handle, profile = '', verified = false WHERE creator_id = :id"
    await execute(transaction, handles, id=creator_id)


async def half_closed(connection: Connection) -> list[str]:
    """Return the creators who have left with all their apps, and still have a key, as in a backup from before."""
    sql = """SELECT creator_id FROM apps
             WHERE creator_id IN (SELECT creator_id FROM apps WHERE erased AND takedown_reason = :reason)
               AND creator_id IN (SELECT creator_id FROM creator_keys WHERE revoked_at IS NULL)
             GROUP BY creator_id HAVING bool_and(erased)"""
    return await column(connection, sql, reason=REASON)
