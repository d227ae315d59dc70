"""Brings what was derived from stored bundles up to today's rules. The bundles themselves never change.

Any number of processes may do it at once: no lock is held while a bundle is read, and the first to finish wins.
"""

import asyncio
from dataclasses import dataclass
from functools import partial

import structlog

from ...bundle.dependencies.deps import Sample
from ...bundle.errors import Conflict, InvalidApp
from ...bundle.validate import parse_bundle
from ...storage import claims, samples, versions
from ...storage.blobs.store import MissingBlob, digest_of
from ...storage.claims import Claim
from ...storage.versions import Derived, Outdated
from ..accounts import owners
from ..catalogue import derived, indexes
from ..context import Registry
from ..publishing.source_claims import claims_of
from ..workers.pool import OverBudget

log = structlog.get_logger()


@dataclass
class Tally:
    done: int = 0
    skipped: int = 0  # the next pass tries them again


@dataclass(frozen=True)
class _Fresh:
    derived: Derived
    # These are None for a bundle that cannot be read any more, whose rows then stay.
    claims: list[Claim] | None = None
    samples: list[Sample] | None = None


async def rederive(registry: Registry, most: int | None = None, pause: float = 0) -> Tally:
    """Make one pass over the versions that are out of date, or over the first `most` of them."""
    tally = Tally()
    version = None
    while most is None or tally.done + tally.skipped < most:
        async with registry.db.autocommit() as connection:
            version = await versions.next_outdated(connection, derived.RULES_REVISION, after=version)
        if version is None:
            break
        fresh = await _derive_again(registry, version)
        if fresh and await _store(registry, version, fresh):
            tally.done += 1
        else:
            tally.skipped += 1
        await asyncio.sleep(pause)
    return tally


async def _derive_again(registry: Registry, version: Outdated) -> _Fresh | None:
    try:
        raw = await registry.blobs.get(version.sha256)
    except MissingBlob:
        return None
    if await asyncio.to_thread(digest_of, raw) != version.sha256:
        return None
    try:
        return await _derive_in_worker(registry, version, raw)
    except Exception:  # one version must not hold up those after it
        log.exception("deriving failed", app=version.app_id, version=version.version)
        return None


async def _derive_in_worker(registry: Registry, version: Outdated, raw: bytes) -> _Fresh:
    try:
        return await registry.offload(partial(_derive, version), raw)
    except OverBudget:  # which must not cost a stored app what its row holds
        return _Fresh(await registry.offload(partial(derived.derive_refused, version), b"{}"))


def _derive(version: Outdated, raw: bytes) -> _Fresh:
    try:
        app = parse_bundle(raw)
        return _Fresh(derived.derive(app, raw), claims_of(app), app.deps.samples)
    except InvalidApp:  # the rules have become stricter
        return _Fresh(derived.derive_refused(version, raw))


async def _store(registry: Registry, version: Outdated, fresh: _Fresh) -> bool:
    """Store what was derived. Return False if the app is changing hands, so that it has to be tried again."""
    # This is not `registry.write`, which would empty the cache of list pages for each version.
    async with registry.db.transaction() as transaction:
        try:
            app = await owners.lock_app(transaction, version.app_id)
        except Conflict:
            return False
        replaced = await versions.replace_derived(transaction, app.number, version.version, fresh.derived)
        if not replaced:  # another process came first
            return True
        if fresh.claims is not None:
            await claims.replace(transaction, app.number, version.version, fresh.claims)
            await samples.add(transaction, app.number, version.version, fresh.samples or [])
        if version.version == app.version:
            await indexes.refresh(transaction, app.number, index=True)
    return True
