"""The digests of what was erased and may not be uploaded again."""

from typing import NamedTuple

from .database.connections import Connection, column, execute, rows, scalar

_IS_STANDING = "a.status NOT IN ('removed', 'banned')"


class ErasedApp(NamedTuple):
    """An ErasedApp is told by its time too, since after a restore its id can be published afresh."""

    id: str
    created_at: int


class _Bars(NamedTuple):
    app_id: str
    app_created_at: int
    digests: list[str]


async def add_all_of(transaction: Connection, app: int, more_digests: list[str]) -> None:
    """Bar an app's contents and files, with the files that it has dropped and that are still stored."""
    await execute(
        transaction,
        """INSERT INTO bars (app_id, app_created_at, digest)
           SELECT a.id, a.created_at, held.digest FROM apps a, (
               SELECT digest FROM blob_uses WHERE app = :app AND kind <> 'bundle'
               UNION SELECT digest FROM former_blobs WHERE app = :app
               UNION SELECT content_digest FROM versions WHERE app = :app AND content_digest IS NOT NULL
               UNION SELECT unnest(CAST(:more AS text[]))
           ) held WHERE a.number = :app ON CONFLICT DO NOTHING""",
        app=app,
        more=more_digests,
    )


async def unread_bundles(connection: Connection, app_id: str) -> list[str]:
    """Return the digests of an app's stored bundles whose content has no digest yet."""
    sql = """SELECT DISTINCT v.sha256 FROM versions v JOIN apps a ON a.number = v.app
             WHERE a.id = :id AND v.content_digest IS NULL AND v.detail IS NOT NULL"""
    return await column(connection, sql, id=app_id)


async def lift(transaction: Connection, app_id: str) -> bool:
    """Let an erased app's content be uploaded again, and say whether any was barred."""
    return await execute(transaction, "DELETE FROM bars WHERE app_id = :id", id=app_id) > 0


async def replace(transaction: Connection, app: ErasedApp, digests: list[str]) -> None:
    sql = "DELETE FROM bars WHERE app_id = :id AND app_created_at = :created_at"
    await execute(transaction, sql, id=app.id, created_at=app.created_at)
    sql = """INSERT INTO bars (app_id, app_created_at, digest)
             SELECT :id, :created_at, unnest(CAST(:digests AS text[])) ON CONFLICT DO NOTHING"""
    await execute(transaction, sql, id=app.id, created_at=app.created_at, digests=digests)


async def every(connection: Connection) -> dict[ErasedApp, list[str]]:
    sql = "SELECT app_id, app_created_at, array_agg(digest ORDER BY digest) AS digests FROM bars GROUP BY 1, 2"
    return {ErasedApp(bars.app_id, bars.app_created_at): bars.digests for bars in await rows(connection, _Bars, sql)}


async def any_barred(connection: Connection, digests: list[str]) -> bool:
    """Say whether any of these is barred. What an app still has that no moderator has removed, is not."""
    sql = f"""SELECT EXISTS (
                  SELECT FROM bars b WHERE b.digest = ANY(:digests)
                  AND NOT EXISTS (SELECT FROM blob_uses u JOIN apps a ON a.number = u.app
                                  WHERE u.digest = b.digest AND {_IS_STANDING})
                  AND NOT EXISTS (SELECT FROM versions v JOIN apps a ON a.number = v.app
                                  WHERE v.content_digest = b.digest AND {_IS_STANDING}))"""
    return bool(await scalar(connection, sql, digests=digests))
