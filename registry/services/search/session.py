"""A search runs on this process's index, which it first brings up to date."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from ...storage.database.connections import Connection
from ...storage.search.follower import Follower
from ...storage.search.index import SearchIndex
from ..context import Registry

_T = TypeVar("_T")


@dataclass(frozen=True)
class SearchSession:
    connection: Connection
    index: SearchIndex


async def in_session(registry: Registry, search: Callable[[SearchSession], Awaitable[_T]]) -> _T:
    """Call `search` with a session. It is called again if a replica fails it."""

    async def read(connection: Connection) -> _T:
        follower = registry.search
        await follower.catch_up(connection)
        return await search(SearchSession(connection, follower.index))

    return await registry.read(read)


async def refresh_index(registry: Registry) -> None:
    """Take in the latest changes, so that no search meets many. Replace an index that is largely of outdated texts."""
    follower = registry.search
    if follower.index.is_wasteful:
        follower = Follower()
    async with registry.db.autocommit() as connection:
        await follower.catch_up(connection)
    follower.index.file()
    registry.search = follower
