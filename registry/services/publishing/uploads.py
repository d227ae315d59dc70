from ...bundle.limits import MIB
from ...storage import apps, changes, creators, moderation
from ...storage.database.connections import Connection, Record
from ..accounts import owners
from ..catalogue import indexing, naming
from ..catalogue.replies import Published
from ..context import Registry
from ..errors import Forbidden
from ..moderation import blocklist
from .releases import add_version, store_blobs, thumbnail_columns
from .submissions import Submission


async def publish(registry: Registry, submission: Submission) -> Published:
    """Check, store blobs, commit. A crash in between leaves an orphan blob, never a dangling row."""
    release, extras, now = submission.release, submission.extras, registry.now()
    warnings = list(submission.warnings)
    async with registry.write() as transaction:
        await creators.enrol(transaction, submission.key_hash, now)
        owner = await owners.lock_owner(transaction, submission.key_hash)
        existing = await apps.lock(transaction, release.app_id)
        if existing:
            owners.require_control(existing, owner)
        await blocklist.refuse_blocked(transaction, release.needs)
        await _check_quota(registry, transaction, owner.creator_id, submission)

        await store_blobs(registry, transaction, release.blob, submission.thumbnail)

        wanted = naming.slugify(extras.creator_name)
        handle = await naming.claim_handle(transaction, wanted, owner.creator_id, extras.creator_name)
        number = await _save_app(transaction, existing, submission, owner.creator_id, handle, now)
        name = naming.slugify(release.columns["name"])
        slug = await naming.claim_slug(transaction, number, release.app_id, f"{handle}/{name}")
        version = max(extras.version, await apps.last_version(transaction, number) + 1)
        news = await add_version(transaction, number, release, version, changelog=extras.changelog, created_at=now)
        restored = await indexing.refresh(transaction, number, index=True)
        await moderation.audit(transaction, now, owner.actor, "publish", release.app_id, f"version {version}")
        await changes.record(transaction, restored + news, now)

    if handle != wanted:
        warnings.append(f'The handle "{wanted}" belongs to another key, so yours is "{handle}".')
    if any(kind == "withdraw" for _, kind, _ in news):
        warnings.append("Earlier versions held the workflow and can no longer be downloaded.")
    if restored:
        warnings.append("The app was unpublished, and is now listed again.")
    digest = release.blob.digest
    return Published(ok=True, id=release.app_id, slug=slug, version=version, sha256=digest, warnings=warnings)


async def _check_quota(registry: Registry, transaction: Connection, creator_id: str, submission: Submission) -> None:
    if not registry.settings.rate_limits:
        return
    added = sum(len(blob.data) for blob in (submission.release.blob, submission.thumbnail) if blob)
    quota = registry.settings.quota_mb
    if await creators.stored_bytes(transaction, creator_id) + added > quota * MIB:
        raise Forbidden(f"this would pass your storage quota of {quota:,} MiB: ask the registry's operator for more")


async def _save_app(
    transaction: Connection, existing: Record | None, submission: Submission, creator_id: str, handle: str, now: int
) -> int:
    extras = submission.extras
    given = {"tags": extras.tags, "license": extras.license}
    columns = {
        "creator_name": extras.creator_name,
        "handle": handle,
        "nsfw_declared": bool(extras.nsfw),
        "unpublished": False,
        "updated_at": now,
        **{name: value for name, value in given.items() if value is not None},
        **thumbnail_columns(submission.thumbnail),
    }
    if existing is None:
        app_id = submission.release.app_id
        return await apps.create(transaction, id=app_id, creator_id=creator_id, slug="", created_at=now, **columns)
    await apps.change(transaction, existing.number, **columns)
    return int(existing.number)
