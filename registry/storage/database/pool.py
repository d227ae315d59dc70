"""A pool of asyncpg's connections. asyncpg's own starts a task for each loan, which costs as much as a short query."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeAlias

import asyncpg

Connection: TypeAlias = asyncpg.Connection

WAIT_SECONDS = 3


class Pool:
    """A Pool connects on demand, and lends the connection that was used last, whose statements are prepared."""

    def __init__(self, connect: Callable[[], Awaitable[Connection]], size: int) -> None:
        self.in_use = 0
        self._connect = connect
        self._places = asyncio.Semaphore(size)
        self._idle: list[Connection] = []
        self._closing: set[asyncio.Task[None]] = set()
        self._is_closed = False

    async def take(self) -> Connection:
        """Return a connection, which must be given back. Raise `TimeoutError` if all stay in use."""
        if self._places.locked():
            async with asyncio.timeout(WAIT_SECONDS):
                await self._places.acquire()
        else:
            await self._places.acquire()  # at once, so it needs no timer
        try:
            connection = self._take_idle() or await self._connect()
        except BaseException:
            self._places.release()
            raise
        self.in_use += 1
        return connection

    def give_back(self, connection: Connection, is_reusable: bool) -> None:
        """End a loan. This never waits, so no cancellation can interrupt it."""
        self.in_use -= 1
        self._places.release()
        if connection.is_closed():
            self._discard_idle()  # the server may have gone, and the other connections with it
        elif is_reusable and not connection.is_in_transaction() and not self._is_closed:
            self._idle.append(connection)
        else:
            self._discard(connection)

    async def close(self) -> None:
        self._is_closed = True
        self._discard_idle()
        await asyncio.gather(*self._closing)

    def _take_idle(self) -> Connection | None:
        while self._idle:
            connection = self._idle.pop()
            if not connection.is_closed():
                return connection
        return None

    def _discard_idle(self) -> None:
        while self._idle:
            self._discard(self._idle.pop())

    def _discard(self, connection: Connection) -> None:
        task = asyncio.create_task(_close(connection))
        self._closing.add(task)
        task.add_done_callback(self._closing.discard)


async def _close(connection: Connection) -> None:
    """Close politely, which cancels a running statement. If that fails, asyncpg drops the socket."""
    with suppress(Exception):
        await asyncio.wait_for(connection.close(), WAIT_SECONDS)
