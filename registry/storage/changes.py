"""The feed that mirrors follow."""

from collections.abc import Iterable, Sequence
from typing import Literal

from .database import locks
from .database.connections import Connection, Record, execute, rows

Kind = Literal["publish", "yank", "unyank", "withdraw", "remove", "restore", "update"]
Change = tuple[int, Kind, int | None]  # app, kind, version


async def record(transaction: Connection, changes: Iterable[Change], now: int) -> None:
    """Call this last. Its lock lasts until the commit, which makes sequence order commit order."""
    await locks.take(transaction, locks.CHANGES)
    for app, kind, version in changes:
        sql = "INSERT INTO changes (app, kind, version, created_at) VALUES (:app, :kind, :version, :now)"
        await execute(transaction, sql, app=app, kind=kind, version=version, now=now)


async def after(connection: Connection, seq: int, limit: int) -> Sequence[Record]:
    return await rows(
        connection,
        """SELECT c.seq, c.kind, c.version AS changed_version, c.created_at AS changed_at, a.*,
                  ARRAY(SELECT slug FROM slugs WHERE app = a.number ORDER BY slug) AS slugs
           FROM changes c JOIN apps a ON a.number = c.app WHERE c.seq > :seq ORDER BY c.seq LIMIT :limit""",
        seq=seq,
        limit=limit,
    )
