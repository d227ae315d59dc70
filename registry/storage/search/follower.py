"""A follower keeps a process's index in step with the database.

A trigger stamps each row of `ranks` and `search` with the transaction that wrote it. What has changed since a snapshot
is then what bears the stamp of a transaction that had not ended, in whatever order they commit. The public change feed
would not do, since it has no stars.
"""

import asyncio
from typing import NamedTuple

from .. import apps
from ..database.connections import Connection, rows
from ..errors import Unavailable
from .index import Entry, SearchIndex, Standing

_APPS_AT_ONCE = 250  # requests are served between two lots
_WAIT_SECONDS = 3


class _Mark(NamedTuple):
    """A _Mark says which transactions a snapshot did not see."""

    first_unseen: int
    running: list[int]  # earlier ones


class _Changes(NamedTuple):
    first_unseen: int
    running: list[int]
    apps: list[int]


# A standby does not list the running transactions, only the oldest.
_MARK = """CAST(CAST(CASE WHEN pg_is_in_recovery() THEN pg_snapshot_xmin(now) ELSE pg_snapshot_xmax(now) END AS text)
                AS bigint) AS first_unseen,
           CAST(CAST(ARRAY(SELECT pg_snapshot_xip(now)) AS text[]) AS bigint[]) AS running"""
# A stamp from the future was made by another cluster, from which the database was copied.
# The parameters are in subqueries, so that Postgres keeps one plan.
_CHANGES = f"""
    SELECT {_MARK}, ARRAY(
        SELECT app FROM ranks
        WHERE stamp >= (SELECT CAST(:first_unseen AS bigint))
          AND stamp < CAST(CAST(pg_snapshot_xmax(now) AS text) AS bigint)
        UNION ALL SELECT one.app FROM unnest((SELECT CAST(:running AS bigint[]))) AS wanted,
                                      LATERAL (SELECT app FROM ranks WHERE stamp = wanted OFFSET 0) one
    ) AS apps FROM pg_current_snapshot() AS now"""
_STANDINGS = """
    SELECT one.* FROM unnest(CAST(:apps AS bigint[])) AS wanted, LATERAL (
        SELECT app, listed, nsfw, created_at, counted_stars, score, popularity,
               (SELECT stamp FROM search WHERE app = wanted) AS entry_stamp
        FROM ranks WHERE app = wanted OFFSET 0) one"""
_ENTRIES = """
    SELECT one.* FROM unnest(CAST(:apps AS bigint[])) AS wanted, LATERAL (
        SELECT app, stamp, facets, name, prose, parts, wish_terms, download_size
        FROM search WHERE app = wanted OFFSET 0) one"""


class Follower:
    def __init__(self) -> None:
        self.index = SearchIndex()
        self._mark: _Mark | None = None
        self._updating = asyncio.Lock()

    async def catch_up(self, connection: Connection) -> None:
        """Make the index at least as new as what this connection sees. The first call loads every app."""
        if self._mark is not None:
            changes = await self._changes_since(connection, self._mark)
            if not changes.apps:
                return
        try:
            await asyncio.wait_for(self._updating.acquire(), _WAIT_SECONDS)
        except TimeoutError:
            raise Unavailable("search is taking in many changes: try again shortly") from None
        try:
            await self._update(connection)
        finally:
            self._updating.release()

    async def _update(self, connection: Connection) -> None:
        if self._mark is None:
            [mark] = await rows(connection, _Mark, f"SELECT {_MARK} FROM pg_current_snapshot() AS now")
            await self._read(connection, range(1, await apps.last_number(connection) + 1))
        else:
            changes = await self._changes_since(connection, self._mark)  # again, since the mark may have moved
            mark = _Mark(changes.first_unseen, changes.running)
            await self._read(connection, changes.apps)
        self._mark = mark

    async def _changes_since(self, connection: Connection, mark: _Mark) -> _Changes:
        [changes] = await rows(connection, _Changes, _CHANGES, **mark._asdict())
        return changes

    async def _read(self, connection: Connection, numbers: list[int] | range) -> None:
        for start in range(0, len(numbers), _APPS_AT_ONCE):
            standings = await rows(connection, Standing, _STANDINGS, apps=list(numbers[start : start + _APPS_AT_ONCE]))
            rewritten = [standing.app for standing in standings if self.index.lacks_entry(standing)]
            entries = await rows(connection, Entry, _ENTRIES, apps=rewritten) if rewritten else []

            # Nothing is awaited from here on, so no search sees an app between two slots.
            for app in rewritten:
                self.index.forget(app)
            for entry in entries:
                self.index.add(entry)
            for standing in standings:
                self.index.place(standing)
