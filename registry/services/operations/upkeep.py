"""Work that no request asks for. Every process does it; they share the load and need no leader."""

import asyncio
import itertools

import structlog

from ...storage import rate_limits, trending
from ...storage.engagement import DAY
from ...storage.errors import Unavailable
from ..context import Registry

_PAUSE_SECONDS = 1
_PRUNE_EVERY = 60
# Another replica's clock may still be in yesterday.
_CLOCK_SKEW = 300

log = structlog.get_logger()


async def sweep(registry: Registry) -> None:
    """Take out of the scores all that has aged, however long the registry was down."""
    expired = trending.BATCH
    while expired == trending.BATCH:
        async with registry.db.autocommit() as connection:
            expired = await trending.expire(connection, registry.now())
        registry.writes += bool(expired)


async def prune(registry: Registry) -> None:
    async with registry.db.autocommit() as connection:
        while await trending.prune_run_marks(connection, (registry.now() - _CLOCK_SKEW) // DAY):
            pass
        await rate_limits.prune(connection, registry.clock())


async def sweep_lag(registry: Registry) -> int:
    """For how many seconds the oldest scored event has been overdue."""
    async with registry.db.autocommit() as connection:
        oldest = await trending.oldest_expiry(connection)
    return max(0, registry.now() - oldest) if oldest else 0


async def check_ready(registry: Registry) -> None:
    await sweep_lag(registry)
    await registry.blobs.check()


async def keep_up(registry: Registry) -> None:
    for turn in itertools.count():
        try:
            await sweep(registry)
            if turn % _PRUNE_EVERY == 0:
                await prune(registry)
        except Unavailable as error:
            log.warning("sweep postponed", cause=error.detail)
        except Exception:
            log.exception("sweep failed")
        await asyncio.sleep(_PAUSE_SECONDS)
