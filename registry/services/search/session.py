"""A search runs on this process's index, which it first brings up to date."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from ...storage.database.connections import Connection
from ...storage.search.follower import Follower
from ...storage.search.index import SearchIndex
from ..context import Registry


@dataclass(frozen=True)
class SearchSession:
    connection: Connection
    index: SearchIndex


@asynccontextmanager
async def open_session(registry: Registry) -> AsyncIterator[SearchSession]:
    follower = registry.search
    async with registry.db.autocommit() as connection:
        await follower.catch_up(connection)
        yield SearchSession(connection, follower.index)


async def refresh_index(registry: Registry) -> None:
    """Take in the latest changes, so that no search meets many. Replace an index that is largely of outdated texts."""
    follower = registry.search
    if follower.index.is_wasteful:
        follower = Follower()
    async with registry.db.autocommit() as connection:
        await follower.catch_up(connection)
    registry.search = follower
