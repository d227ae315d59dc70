"""The commands `verify` and `gc`, which check blobs and delete orphans. Both are safe while the registry serves."""

import asyncio
from dataclasses import dataclass, field

from ...storage import blob_uses, cards, engagement
from ...storage.blob_uses import PREFIXES
from ...storage.blobs.store import Blobs, MissingBlob, digest_of
from ...storage.database import locks
from ...storage.errors import SetupError
from .. import store_owner
from ..context import Progress, Registry, check_blobs
from ..orphans import delete_if_orphan

BLOBS_AT_ONCE = 8
_DROPPED_AT_ONCE = 100
_ALWAYS_PLAUSIBLE_ORPHANS = 100


@dataclass
class Verdict:
    blobs: int = 0
    problems: list[str] = field(default_factory=list)


async def verify(registry: Registry, progress: Progress) -> Verdict:
    """Check that every blob in use is whole, and that counters and cards agree with their rows."""
    await store_owner.admit(registry, writing=False)
    verdict = Verdict()
    turns = asyncio.Semaphore(BLOBS_AT_ONCE)

    async def check(digest: str) -> None:
        async with turns:
            problems = await _blob_problems(registry, digest)
        verdict.problems += problems
        verdict.blobs += 1

    for done, prefix in enumerate(PREFIXES):
        progress("Checking blobs", done, len(PREFIXES))
        async with registry.db.autocommit() as connection:
            digests = await blob_uses.digests(connection, prefix)
        await asyncio.gather(*(check(digest) for digest in digests))

    progress("Checking counters", 0, None)
    async with registry.db.autocommit() as connection:
        for slug, counter, stored, counted in await engagement.wrong_counters(connection):
            verdict.problems.append(f"the {counter} of {slug} is {stored} and should be {counted}")
        for slug in await cards.stale(connection):
            verdict.problems.append(f"the card of {slug} is out of date")
    return verdict


async def _blob_problems(registry: Registry, digest: str) -> list[str]:
    fault = await blob_fault(registry.blobs, digest)
    if fault is None:
        return []
    async with registry.db.autocommit() as connection:
        uses = await blob_uses.some_of(connection, digest)  # none, if it was just replaced and collected
    return [f"blob {digest} is {fault}: it is {_describe(use)}" for use in uses]


def _describe(use: blob_uses.BlobUse) -> str:
    app = use.slug
    if use.version != blob_uses.WHOLE_APP:
        app += f"@{use.version}"
    if use.kind == "bundle":
        return app
    return f"the {use.kind} of {app}"


async def blob_fault(blobs: Blobs, digest: str) -> str | None:
    """Return "missing" or "damaged", or None for a blob that is whole."""
    try:
        data = await blobs.get(digest)
    except MissingBlob:
        return "missing"
    if await asyncio.to_thread(digest_of, data) != digest:
        return "damaged"
    return None


async def delete_dropped(registry: Registry) -> None:
    """Delete the blobs that apps have stopped using, which count towards their creators' quotas until then."""
    async with registry.db.autocommit() as connection:
        dropped = await blob_uses.dropped(connection, _DROPPED_AT_ONCE)
    if not dropped or await store_owner.settle(registry) != "holder":
        return
    while dropped:
        async with registry.write() as transaction:
            await locks.take(transaction, locks.BLOB_JOB, shared=True)
            for digest in dropped:
                await delete_if_orphan(registry, digest)
            dropped = await blob_uses.dropped(transaction, _DROPPED_AT_ONCE)


async def collect_garbage(registry: Registry, progress: Progress, dry: bool = False, force: bool = False) -> int:
    """Delete the blobs that no row refers to, and return how many. With `dry`, only count them."""
    await check_blobs(registry)
    if dry:
        await store_owner.admit(registry, writing=False)
    else:
        await store_owner.require_holder(registry)
    async with registry.write() as transaction:
        await locks.take(transaction, locks.BLOB_JOB)  # a backup may still want a blob that has since been orphaned
        orphans: list[str] = []
        in_use = 0
        for done, prefix in enumerate(PREFIXES):
            progress("Looking for orphans", done, len(PREFIXES))
            referenced = set(await blob_uses.digests(transaction, prefix))
            stored = set(await registry.blobs.digests(prefix))
            orphans.extend(stored - referenced)
            in_use += len(referenced)
        if dry:
            return len(orphans)
        if len(orphans) > max(in_use, _ALWAYS_PLAUSIBLE_ORPHANS) and not force:
            raise SetupError(
                f"{len(orphans):,} blobs look orphaned and only {in_use:,} are in use, as with the wrong database: "
                "check the settings, or add --force"
            )

        await registry.blobs.delete_drafts()
        deleted = 0
        for done, digest in enumerate(orphans):
            progress("Deleting orphans", done, len(orphans))
            if await delete_if_orphan(registry, digest):
                deleted += 1
        return deleted
