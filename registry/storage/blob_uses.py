"""Which blobs are in use, and as what. `gc`, `verify`, backups and quotas all go by this table."""

from typing import Literal, NamedTuple

from .database.connections import Connection, column, execute, rows, scalar

Kind = Literal["bundle", "thumbnail", "sample", "example"]
WHOLE_APP = 0  # in place of a version
PREFIXES = [f"{number:02x}" for number in range(256)]

_COLUMNS = "app, kind, version, digest, size"
_REMEMBER = "INSERT INTO former_blobs (app, digest, size)"
_UNUSED = "NOT EXISTS (SELECT FROM blob_uses u WHERE u.digest = f.digest)"
_WITH_SIZE = "ON CONFLICT (app, digest) DO UPDATE SET size = excluded.size"


class _Origin(NamedTuple):
    digest: str
    published_here: bool


class Use(NamedTuple):
    slug: str
    kind: Kind
    version: int
    digest: str


async def add(transaction: Connection, app: int, kind: Kind, version: int, digest: str, size: int) -> None:
    sql = f"INSERT INTO blob_uses ({_COLUMNS}) VALUES (:app, :kind, :version, :digest, :size) ON CONFLICT DO NOTHING"
    await execute(transaction, sql, app=app, kind=kind, version=version, digest=digest, size=size)


async def remove(transaction: Connection, app: int, kind: Kind) -> None:
    sql = f"""WITH gone AS (DELETE FROM blob_uses WHERE app = :app AND kind = :kind RETURNING app, digest, size)
              {_REMEMBER} SELECT app, digest, max(size) FROM gone GROUP BY app, digest {_WITH_SIZE}"""
    await execute(transaction, sql, app=app, kind=kind)


async def remove_all(transaction: Connection, app: int) -> None:
    sql = f"""WITH gone AS (DELETE FROM blob_uses WHERE app = :app RETURNING app, digest, size)
              {_REMEMBER} SELECT app, digest, max(size) FROM gone GROUP BY app, digest {_WITH_SIZE}"""
    await execute(transaction, sql, app=app)


async def former(connection: Connection, apps: list[int]) -> list[str]:
    return await column(connection, "SELECT DISTINCT digest FROM former_blobs WHERE app = ANY(:apps)", apps=apps)


async def dropped(connection: Connection, limit: int) -> list[str]:
    """The blobs that an app has stopped using, and that no app uses."""
    sql = f"SELECT DISTINCT digest FROM former_blobs f WHERE {_UNUSED} LIMIT :limit"
    return await column(connection, sql, limit=limit)


async def forget_former(transaction: Connection, digest: str) -> None:
    await execute(transaction, "DELETE FROM former_blobs WHERE digest = :digest", digest=digest)


async def first(connection: Connection, up_to: str, limit: int) -> dict[str, bool]:
    """The lowest digests in use, and for each whether it is a bundle that was published here and not mirrored."""
    sql = """SELECT digest, bool_or(kind = 'bundle' AND origin IS NULL) AS published_here
             FROM blob_uses JOIN apps ON number = app WHERE digest <= :up_to
             GROUP BY digest ORDER BY digest LIMIT :limit"""
    return dict(await rows(connection, _Origin, sql, up_to=up_to, limit=limit))


async def digests(connection: Connection, prefix: str) -> list[str]:
    sql = "SELECT DISTINCT digest FROM blob_uses WHERE digest >= :low AND digest < :high"
    return await column(connection, sql, low=prefix, high=prefix + "g")


async def is_needed(connection: Connection, digest: str) -> bool:
    sql = "SELECT EXISTS (SELECT FROM blob_uses WHERE digest = :digest)"
    return bool(await scalar(connection, sql, digest=digest))


async def some_of(connection: Connection, digest: str) -> list[Use]:
    return await _uses(connection, "SELECT * FROM blob_uses WHERE digest = :digest LIMIT 5", digest=digest)


async def bytes_of_creator(connection: Connection, creator_id: str) -> int:
    """The bytes that a creator's apps use, and those that they have dropped and that are still stored."""
    sql = f"""SELECT coalesce(sum(size), 0) FROM (
                  SELECT app, size FROM blob_uses UNION ALL SELECT app, size FROM former_blobs f WHERE {_UNUSED}
              ) stored JOIN apps ON number = app WHERE creator_id = :id"""
    return int(await scalar(connection, sql, id=creator_id))


async def _uses(connection: Connection, chosen: str, **params: str) -> list[Use]:
    sql = f"""SELECT a.slug, u.kind, u.version, u.digest FROM ({chosen}) u JOIN apps a ON a.number = u.app
              ORDER BY u.app, u.kind, u.version"""
    return await rows(connection, Use, sql, **params)
