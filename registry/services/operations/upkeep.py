"""Work that no request asks for. Every process does it; they share the load and need no leader."""

import asyncio
from collections.abc import Awaitable, Callable

import structlog

from ...storage import origins, rate_limits, sessions, trending
from ...storage.engagement import DAY
from ...storage.errors import Unavailable
from ..context import Registry
from ..moderation import erasure, reports
from ..search.session import refresh_index
from ..store_owner import WrongStore
from . import derived_results, integrity

# Each chore rests for this long between two rounds.
_SWEEP_SECONDS = 1
_SCHEMA_SECONDS = 1
_INDEX_SECONDS = 1
_PRUNE_SECONDS = 60
_REDERIVE_SECONDS = 600
_DROPPED_SECONDS = 600

_PAUSE_BETWEEN_VERSIONS = 0.05  # leaves nearly all of the process to requests
# Another replica's clock may still be in yesterday.
_CLOCK_SKEW = 300

log = structlog.get_logger()


async def sweep(registry: Registry) -> None:
    """Take out of the scores all that has aged, however long the registry was down."""
    expired = trending.BATCH
    while expired == trending.BATCH:
        async with registry.db.autocommit() as connection:
            expired = await trending.expire(connection, registry.now())
        if expired:
            registry.writes += 1


async def prune(registry: Registry) -> None:
    """Delete the run marks of past days, and the rate limits, sessions and origins that have run out."""
    today = (registry.now() - _CLOCK_SKEW) // DAY
    async with registry.db.autocommit() as connection:
        while await trending.prune_run_marks(connection, today):
            pass
        await rate_limits.prune(connection, registry.clock())
        await sessions.prune(connection, registry.now())
        await origins.prune(connection, registry.now())
    await reports.forget_contacts(registry)


async def sweep_lag(registry: Registry) -> int:
    """Return for how many seconds the oldest scored event has been overdue."""
    async with registry.db.autocommit() as connection:
        oldest = await trending.oldest_expiry(connection)
    if not oldest:
        return 0
    return max(0, registry.now() - oldest)


async def check_ready(registry: Registry) -> None:
    """Raise `Unavailable` unless both the database and the blob store answer."""
    await sweep_lag(registry)
    await registry.blobs.check()


async def keep_up(registry: Registry) -> None:
    """Repeat every chore that writes, until cancelled."""
    async with asyncio.TaskGroup() as chores:
        chores.create_task(_repeat(sweep, registry, _SWEEP_SECONDS))
        chores.create_task(_repeat(prune, registry, _PRUNE_SECONDS))
        chores.create_task(_repeat(rederive, registry, _REDERIVE_SECONDS))
        chores.create_task(_repeat(finish_erasures, registry, _PRUNE_SECONDS))
        chores.create_task(_repeat(integrity.delete_dropped, registry, _DROPPED_SECONDS))


async def watch_schema(registry: Registry) -> None:
    """Notice a migration by another program, which stops reads too. Each write checks the schema itself."""
    await _repeat(check_schema, registry, _SCHEMA_SECONDS)


async def check_schema(registry: Registry) -> None:
    async with registry.db.autocommit() as connection:
        await registry.check_schema(connection)


async def keep_index(registry: Registry) -> None:
    """Keep the search index fresh. This writes nothing, so a read-only registry does it too."""
    await _repeat(refresh_index, registry, _INDEX_SECONDS)


async def rederive(registry: Registry) -> None:
    tally = await derived_results.rederive(registry, pause=_PAUSE_BETWEEN_VERSIONS)
    if tally.done or tally.skipped:
        log.info("derived again", versions=tally.done, skipped=tally.skipped)


async def finish_erasures(registry: Registry) -> None:
    """Finish the erasures that a crash or an outage cut short."""
    try:
        await erasure.finish(registry)
    except WrongStore as error:
        log.warning("an erasure is unfinished", cause=str(error))


async def _repeat(chore: Callable[[Registry], Awaitable[None]], registry: Registry, seconds: float) -> None:
    while not registry.is_outdated:
        try:
            await chore(registry)
        except Unavailable as error:
            log.warning(f"{chore.__name__} postponed", cause=error.detail)
        except Exception:
            log.exception(f"{chore.__name__} failed")
        await asyncio.sleep(seconds)
