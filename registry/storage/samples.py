"""The samples that versions name. One that has been uploaded is also in `blob_uses`, once for its app."""

from typing import NamedTuple

from ..bundle.dependencies.deps import Sample
from .blob_uses import WHOLE_APP
from .database.connections import Connection, column, execute, rows

_HELD = f"""EXISTS (SELECT FROM blob_uses u WHERE u.app = s.app AND u.kind = 'sample' AND u.version = {WHOLE_APP}
                    AND u.digest = s.digest AND u.size = s.size)"""


class NamedSample(NamedTuple):
    """A NamedSample is what an app's versions say of one digest."""

    size: int
    version: int | None  # the newest that names it and is not withdrawn
    held: bool  # it has been uploaded


async def add(transaction: Connection, app: int, version: int, samples: list[Sample]) -> None:
    """Note the samples that a version names."""
    if not samples:
        return
    sql = """INSERT INTO samples (app, version, digest, size)
             SELECT :app, :version, * FROM unnest(CAST(:digests AS text[]), CAST(:sizes AS int[]))
             ON CONFLICT DO NOTHING"""
    digests = [sample.sha256 for sample in samples]
    sizes = [sample.size for sample in samples]
    await execute(transaction, sql, app=app, version=version, digests=digests, sizes=sizes)


async def named(connection: Connection, app: int, digest: str) -> list[NamedSample]:
    """Return a row for each size that the app's versions give this digest. At most one is true."""
    sql = f"""SELECT s.size, max(s.version) FILTER (WHERE NOT v.withdrawn) AS version, {_HELD} AS held
              FROM samples s JOIN versions v USING (app, version)
              WHERE s.app = :app AND s.digest = :digest GROUP BY s.app, s.digest, s.size"""
    return await rows(connection, NamedSample, sql, app=app, digest=digest)


async def held(connection: Connection, app: int) -> list[str]:
    """Return the digests of the samples that have been uploaded, the newest version's first."""
    sql = f"SELECT s.digest FROM samples s WHERE s.app = :app AND {_HELD} GROUP BY 1 ORDER BY max(s.version) DESC, 1"
    return await column(connection, sql, app=app)


async def awaited(connection: Connection, app_id: str, version: int) -> list[str]:
    """Return the digests that a version names and that have not been uploaded."""
    sql = f"""SELECT DISTINCT s.digest FROM samples s JOIN apps a ON a.number = s.app
              WHERE a.id = :id AND s.version = :version AND NOT {_HELD}"""
    return await column(connection, sql, id=app_id, version=version)
