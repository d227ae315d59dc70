"""`verify` and `gc`. Both are safe while the registry serves."""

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
    await store_owner.admit(registry, writing=False)
    verdict, turns = Verdict(), asyncio.Semaphore(BLOBS_AT_ONCE)

    async def check(digest: str) -> None:
        async with turns:
            fault = await blob_fault(registry.blobs, digest)
            if fault:
                async with registry.db.autocommit() as connection:
                    uses = await blob_uses.some_of(connection, digest)  # none, if it was just replaced and collected
                verdict.problems += [f"blob {digest} is {fault}: it is {_name(use)}" for use in uses]
        verdict.blobs += 1

    for done, prefix in enumerate(PREFIXES):
        progress("Checking blobs", done, len(PREFIXES))
        async with registry.db.autocommit() as connection:
            digests = await blob_uses.digests(connection, prefix)
        await asyncio.gather(*map(check, digests))
    progress("Checking counters", 0, None)
    async with registry.db.autocommit() as connection:
        for slug, name, stored, counted in await engagement.wrong_counters(connection):
            verdict.problems.append(f"the {name} of {slug} is {stored} and should be {counted}")
        verdict.problems += [f"the card of {slug} is out of date" for slug in await cards.stale(connection)]
    return verdict


def _name(use: blob_uses.Use) -> str:
    owner = use.slug if use.version == blob_uses.WHOLE_APP else f"{use.slug}@{use.version}"
    return owner if use.kind == "bundle" else f"the {use.kind} of {owner}"


async def blob_fault(blobs: Blobs, digest: str) -> str | None:
    try:
        return None if await asyncio.to_thread(digest_of, await blobs.get(digest)) == digest else "damaged"
    except MissingBlob:
        return "missing"


async def delete_dropped(registry: Registry) -> None:
    """Delete the blobs that apps have stopped using, which count towards their creators' quotas until then."""
    async with registry.db.autocommit() as connection:
        dropped = await blob_uses.dropped(connection, _DROPPED_AT_ONCE)
    if not dropped or await store_owner.settle(registry) != "holder":
        return
    while dropped:
        async with registry.write() as job:
            await locks.take(job, locks.BLOB_JOB, shared=True)
            for digest in dropped:
                await delete_if_orphan(registry, digest)
            dropped = await blob_uses.dropped(job, _DROPPED_AT_ONCE)


async def collect_garbage(registry: Registry, progress: Progress, dry: bool = False, force: bool = False) -> int:
    """Delete the blobs that no row refers to, and say how many."""
    await check_blobs(registry)
    await (store_owner.admit(registry, writing=False) if dry else store_owner.require_holder(registry))
    async with registry.write() as job:
        await locks.take(job, locks.BLOB_JOB)  # a backup may still want a blob that has since been orphaned
        orphans: list[str] = []
        in_use = 0
        for done, prefix in enumerate(PREFIXES):
            progress("Looking for orphans", done, len(PREFIXES))
            referenced = set(await blob_uses.digests(job, prefix))
            orphans += set(await registry.blobs.digests(prefix)) - referenced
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
            deleted += await delete_if_orphan(registry, digest)
        return deleted
