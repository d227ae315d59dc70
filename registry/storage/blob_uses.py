"""Which blobs are in use, and as what. `gc`, `verify`, backups and quotas all go by this table."""

from typing import Literal, NamedTuple

from .database.connections import Connection, column, execute, rows, scalar

Kind = Literal["bundle", "thumbnail", "sample", "example"]
WHOLE_APP = 0  # in place of a version
PREFIXES = [f"{number:02x}" for number in range(256)]  # long jobs go through the digests in these steps

# This is a condition on `f`, a row of `former_blobs`.
_IS_UNUSED = "NOT EXISTS (SELECT FROM blob_uses u WHERE u.digest = f.digest)"


class _UsedBlob(NamedTuple):
    digest: str
    published_here: bool


class BlobUse(NamedTuple):
    slug: str
    kind: Kind
    version: int
    digest: str


async def add(transaction: Connection, app: int, kind: Kind, version: int, digest: str, size: int) -> None:
    sql = """INSERT INTO blob_uses (app, kind, version, digest, size) VALUES (:app, :kind, :version, :digest, :size)
             ON CONFLICT DO NOTHING"""
    await execute(transaction, sql, app=app, kind=kind, version=version, digest=digest, size=size)


async def remove(transaction: Connection, app: int, kind: Kind) -> None:
    """End an app's use of its blobs of one kind. They are remembered in `former_blobs` until they are deleted."""
    await execute(transaction, _move_to_former("app = :app AND kind = :kind"), app=app, kind=kind)


async def remove_all(transaction: Connection, app: int) -> None:
    await execute(transaction, _move_to_former("app = :app"), app=app)


def _move_to_former(condition: str) -> str:
    return f"""WITH gone AS (DELETE FROM blob_uses WHERE {condition} RETURNING app, digest, size)
               INSERT INTO former_blobs (app, digest, size) SELECT app, digest, max(size) FROM gone GROUP BY app, digest
               ON CONFLICT (app, digest) DO UPDATE SET size = excluded.size"""


async def former(connection: Connection, apps: list[int]) -> list[str]:
    """Return the blobs that these apps have stopped using."""
    return await column(connection, "SELECT DISTINCT digest FROM former_blobs WHERE app = ANY(:apps)", apps=apps)


async def dropped(connection: Connection, limit: int) -> list[str]:
    """Return blobs that an app has stopped using, and that no app uses."""
    sql = f"SELECT DISTINCT digest FROM former_blobs f WHERE {_IS_UNUSED} LIMIT :limit"
    return await column(connection, sql, limit=limit)


async def forget_former(transaction: Connection, digest: str) -> None:
    await execute(transaction, "DELETE FROM former_blobs WHERE digest = :digest", digest=digest)


async def first(connection: Connection, up_to: str, limit: int) -> dict[str, bool]:
    """Return the lowest digests in use, and for each whether it is a bundle that was published here, not mirrored."""
    sql = """SELECT digest, bool_or(kind = 'bundle' AND origin IS NULL) AS published_here
             FROM blob_uses JOIN apps ON number = app WHERE digest <= :up_to
             GROUP BY digest ORDER BY digest LIMIT :limit"""
    return dict(await rows(connection, _UsedBlob, sql, up_to=up_to, limit=limit))


async def digests(connection: Connection, prefix: str) -> list[str]:
    """Return the digests in use that start with a prefix."""
    sql = "SELECT DISTINCT digest FROM blob_uses WHERE digest >= :low AND digest < :high"
    return await column(connection, sql, low=prefix, high=prefix + "g")  # "g" sorts after every hex digit


async def is_needed(connection: Connection, digest: str) -> bool:
    sql = "SELECT EXISTS (SELECT FROM blob_uses WHERE digest = :digest)"
    return bool(await scalar(connection, sql, digest=digest))


async def some_of(connection: Connection, digest: str) -> list[BlobUse]:
    """Return up to five uses of a blob."""
    sql = """SELECT a.slug, u.kind, u.version, u.digest
             FROM (SELECT * FROM blob_uses WHERE digest = :digest LIMIT 5) u JOIN apps a ON a.number = u.app
             ORDER BY u.app, u.kind, u.version"""
    return await rows(connection, BlobUse, sql, digest=digest)


async def bytes_of_creator(connection: Connection, creator_id: str) -> int:
    """Return the bytes that a creator's apps use, with those that they have dropped and that are still stored."""
    sql = f"""SELECT coalesce(sum(size), 0) FROM (
                  SELECT app, size FROM blob_uses UNION ALL SELECT app, size FROM former_blobs f WHERE {_IS_UNUSED}
              ) stored JOIN apps ON number = app WHERE creator_id = :id"""
    return int(await scalar(connection, sql, id=creator_id))
