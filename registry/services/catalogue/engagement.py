"""This module takes visitors' stars, runs and reports."""

import hashlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ...protocol.requests import RanBody, ReportBody, StarBody
from ...storage import engagement, moderation, rate_limits
from ...storage.database import locks
from ...storage.database.connections import Connection
from .. import throttle
from ..context import Registry
from ..errors import no_such_app
from .details import live_app

RECOUNTS_KEPT = 2_000
_REPEAT_SECONDS = 600


async def set_star(registry: Registry, app_id: str, star: StarBody, address: str, starred: bool) -> None:
    star_hash = key_hash(star.star_key)
    await throttle.admit(registry, "star", address)
    async with _event(registry, app_id, address) as (connection, cap):
        if starred:
            recount = await engagement.star(connection, app_id, star_hash, registry.now(), cap)
        else:
            recount = await engagement.unstar(connection, app_id, star_hash)
    _tell_page_cache(registry, recount)


async def is_starred(registry: Registry, app_id: str, star_key: str) -> bool:
    async with registry.db.autocommit() as connection:
        starred = await engagement.starred(connection, app_id, key_hash(star_key))
    if starred is None:
        raise no_such_app()
    return starred


async def count_run(registry: Registry, app_id: str, run: RanBody, address: str) -> None:
    """Count a run, once a day for each star key or, without one, for each address."""
    marker = key_hash(run.star_key) if run.star_key else throttle.address_hash(registry, address)
    await throttle.admit(registry, "run", address)
    async with _event(registry, app_id, address) as (connection, cap):
        recount = await engagement.run(connection, app_id, marker, registry.now(), cap)
    _tell_page_cache(registry, recount)


async def report(registry: Registry, app_id: str, report: ReportBody, address: str, sender: str = "") -> None:
    """Store a report. The same one from the same `sender` counts once, as when a form is sent twice."""
    await throttle.admit(registry, "report", address)
    registry.require_writable()
    async with registry.db.transaction() as connection:  # no page shows it, so none is out of date
        app = await live_app(connection, app_id)
        mark = throttle.address_hash(registry, sender, f"report {app_id} {report.model_dump_json()}")
        if not sender or await rate_limits.take(connection, mark, registry.clock(), _REPEAT_SECONDS, 1):
            await moderation.add_report(
                connection, app.number, report.reason, registry.now(), report.kind, report.contact
            )


@asynccontextmanager
async def _event(
    registry: Registry, app_id: str, address: str
) -> AsyncIterator[tuple[Connection, engagement.Cap | None]]:
    """Yield a connection for one star or run, and the cap on its address if it has one."""
    registry.require_writable()
    cap = _cap(registry, app_id, address)
    if cap is None:
        async with registry.db.autocommit() as connection:
            yield connection, None
        return
    async with registry.db.transaction() as transaction:
        # They take turns, or parallel events would each see room under the cap.
        await locks.take(transaction, locks.ADDRESS, cap.address.hex())
        yield transaction, cap


def _cap(registry: Registry, app_id: str, address: str) -> engagement.Cap | None:
    if not registry.settings.rate_limits or throttle.is_loopback(address):
        return None
    if throttle.is_stranger(registry, address):
        return engagement.Cap(
            throttle.address_hash(registry, address, "points"), throttle.origin_hash(registry, address)
        )
    # A whole company may be at this address. With a hash for each app, only the budget for one app can run out.
    return engagement.Cap(throttle.address_hash(registry, address, app_id))


def _tell_page_cache(registry: Registry, recount: engagement.Recount | None) -> None:
    """Tell the cache of pages of an app's new counters, once they are committed."""
    if recount is None:
        raise no_such_app()
    if len(registry.recounts) >= RECOUNTS_KEPT:
        registry.recounts = []
        registry.writes += 1  # which empties the cache
    registry.recounts.append(recount)


def key_hash(star_key: str) -> bytes:
    return hashlib.sha256(star_key.encode()).digest()
