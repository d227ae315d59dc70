"""Streaming replicas, which answer public reads while they are known to be up to date.

A replica that has replayed all that the primary had at some moment is read for `LEASE_SECONDS` from that moment.
A write replies only once every replica has it, or once every lease from before it has run out. So whoever has the
reply reads the write from any process, and needs no cookie for that.
"""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

import structlog

from ...bundle.errors import AppError
from ..errors import Unavailable
from . import locks, urls
from .connections import Connection, Database, scalar

_T = TypeVar("_T")

# With the second for which a process keeps a page, a takedown shows within two.
LEASE_SECONDS = 0.8
_RENEW_SECONDS = 0.2
_RETRY_SECONDS = 1
_FIRST_PAUSE = 0.001
_LONGEST_PAUSE = 0.05

_IDENTITY = "SELECT system_identifier || ' ' || current_database() FROM pg_control_system()"
_REPLAYED = "SELECT CAST(pg_last_wal_replay_lsn() - '0/0' AS bigint) WHERE pg_is_in_recovery()"
_FLUSHED = "SELECT CAST(pg_current_wal_flush_lsn() - '0/0' AS bigint)"
_WAL_PAGE = 8192

log = structlog.get_logger()


class _Unfit(Exception):
    """_Unfit says why a replica that answers must not be read."""


class Replica:
    """A Replica is one standby, with this process's lease on it."""

    def __init__(self, url: str, primary_url: str, pool_size: int, command_timeout: float | None) -> None:
        self.name = urls.location(url)
        self.db = Database(url, pool_size, command_timeout)
        self._url = url
        self._primary_url = primary_url
        self._lease_ends = 0.0
        self._reads: set[asyncio.Task[object]] = set()
        self._last_report = ""

    @property
    def is_current(self) -> bool:
        return time.monotonic() < self._lease_ends

    async def read(self, query: Callable[[Connection], Awaitable[_T]]) -> _T:
        """Run a query here. It raises `Unavailable` if the replica fails it, or is left out meanwhile."""

        async def run() -> _T:
            async with self.db.autocommit() as connection:
                return await query(connection)

        # In a task of its own, so that `watch` can end it and leave the request alive.
        task = asyncio.create_task(run())
        self._reads.add(task)
        try:
            return await task
        except asyncio.CancelledError:
            request = asyncio.current_task()
            if request and request.cancelling():
                raise
            raise Unavailable("the replica was left out") from None
        except Exception as error:
            if isinstance(error, AppError) and not isinstance(error, Unavailable):
                raise  # an answer, such as that there is no such app
            self._lease_ends = 0.0
            log.warning("a replica failed a read", replica=self.name, cause=_cause(error))
            raise Unavailable("the replica failed") from error
        finally:
            self._reads.discard(task)

    async def watch(self) -> None:
        """Renew the lease whenever the replica is fit, until cancelled."""
        while True:
            try:
                await self._follow()
            except Exception as error:
                self._report_left_out(_cause(error))
            await asyncio.sleep(_RETRY_SECONDS)

    async def _follow(self) -> None:
        """Renew the lease until the replica is unfit or a connection fails."""
        async with _own_connection(self._url) as standby, _own_connection(self._primary_url) as primary:
            if await scalar(standby, _IDENTITY) != await scalar(primary, _IDENTITY):
                raise _Unfit("it is no copy of the registry's database")
            replayed = await _catch_up(standby, await _flushed(primary))
            # This tells every process's writes to wait for the replica. It ends with the connection.
            await locks.share_for_session(primary, locks.REPLICA, self.name)
            try:
                while True:
                    asked_at = time.monotonic()
                    position = await _flushed(primary)
                    if replayed > position:
                        raise _Unfit("it is ahead of the primary, so it follows another")
                    replayed = await _catch_up(standby, position)
                    self._lease_ends = asked_at + LEASE_SECONDS
                    self._report_in_use()
                    await asyncio.sleep(_RENEW_SECONDS)
            finally:
                self._lease_ends = 0.0
                for read in self._reads:
                    read.cancel()

    def _report_in_use(self) -> None:
        if self._last_report != "in use":
            self._last_report = "in use"
            log.info("a replica is in use", replica=self.name)

    def _report_left_out(self, cause: str) -> None:
        if self._last_report != cause:
            self._last_report = cause
            log.warning("a replica is left out", replica=self.name, cause=cause)

    async def is_safe_for(self, position: int, primary: Database) -> bool:
        """Say whether the replica has replayed the log this far, or else no process reads it."""
        if not self.is_current:
            async with primary.autocommit() as connection:
                if not await locks.is_held(connection, locks.REPLICA, self.name):
                    return True
        async with self.db.autocommit() as connection:
            replayed: int | None = await scalar(connection, _REPLAYED)
        return replayed is not None and replayed >= position


def choose(replicas: list[Replica]) -> Replica | None:
    """Return any replica that may be read now."""
    current = [replica for replica in replicas if replica.is_current]
    return random.choice(current) if current else None


async def wait_for_commits(replicas: list[Replica], primary: Database) -> None:
    """Return once no process can read a replica that lacks what is committed now. That takes a lease at most."""
    with suppress(TimeoutError):
        async with asyncio.timeout(LEASE_SECONDS):
            position = None
            waited_for = list(replicas)
            async for _ in _polling():
                with suppress(Exception):  # the write is committed, so it must not fail; `watch` logs the cause
                    if position is None:
                        async with primary.autocommit() as connection:
                            position = await _flushed(connection)
                    waited_for = [replica for replica in waited_for if not await replica.is_safe_for(position, primary)]
                if not waited_for:
                    return


async def _flushed(primary: Connection) -> int:
    """Return the position in the primary's log that every commit so far lies before."""
    position: int = await scalar(primary, _FLUSHED)
    if position % _WAL_PAGE == 0:
        # An idle primary flushes whole pages, and half a record cannot be replayed. A commit flushes the rest.
        await scalar(primary, "SELECT CAST(pg_current_xact_id() AS text)")
    return position


async def _catch_up(standby: Connection, position: int) -> int:
    """Wait until a standby has replayed the log up to `position`, and return how far it is then."""
    deadline = time.monotonic() + LEASE_SECONDS
    async for _ in _polling():
        replayed: int | None = await scalar(standby, _REPLAYED)
        if replayed is None:
            raise _Unfit("it is no standby")
        if replayed >= position:
            return replayed
        if time.monotonic() > deadline:
            break
    raise _Unfit("it lags behind the primary")


async def _polling() -> AsyncIterator[None]:
    """Yield at once, and then after ever longer pauses."""
    pause = _FIRST_PAUSE
    while True:
        yield
        await asyncio.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE)


@asynccontextmanager
async def _own_connection(url: str) -> AsyncIterator[Connection]:
    """Open a connection outside the pools, so that a busy process does not take its replica for a slow one."""
    db = Database(url, 1, LEASE_SECONDS)
    try:
        async with db.autocommit() as connection:
            yield connection
    finally:
        await db.close()


def _cause(error: Exception) -> str:
    return error.detail if isinstance(error, Unavailable) else str(error)
