"""A publish by an app's creator."""

from ...bundle.limits import MIB
from ...bundle.request import Extras
from ...protocol.replies import PublishReply
from ...storage import apps, blob_uses, changes, creators, moderation, versions
from ...storage.database import locks
from ...storage.database.connections import Connection
from .. import store_owner
from ..accounts import owners
from ..catalogue import indexing, naming
from ..context import Registry
from ..errors import Forbidden
from ..moderation import blocklist
from .releases import add_version, save_app, store_blobs, take_turn
from .submissions import Submission


async def publish(registry: Registry, submission: Submission) -> PublishReply:
    """Check, store blobs, commit. A crash in between leaves an orphan blob, never a dangling row."""
    release, extras, now = submission.release, submission.extras, registry.now()
    warnings = list(submission.warnings)
    await store_owner.require_may_add(registry)
    async with registry.write() as transaction:
        enrolled = await _admit(registry, transaction, submission)
        await store_blobs(registry, transaction, release.blob, submission.thumbnail)

        if not enrolled:
            await creators.enrol(transaction, submission.key_hash, now)
        owner = await owners.lock_owner(transaction, submission.key_hash)
        existing = await apps.lock(transaction, release.app_id)
        if existing:  # again, since a moderator may have acted meanwhile
            owners.require_control(existing, owner)

        wanted = naming.slugify(extras.creator_name)
        handle = await naming.claim_handle(transaction, wanted, owner.creator_id, extras.creator_name)
        columns = _columns(extras, handle, now)
        if existing is None:
            columns |= {"creator_id": owner.creator_id, "created_at": now}
        number = await save_app(transaction, existing, release.app_id, columns, submission.thumbnail)
        name = naming.slugify(release.contents.name)
        slug = await naming.claim_slug(transaction, number, release.app_id, f"{handle}/{name}")
        version = max(extras.version, await versions.last_number(transaction, number) + 1)
        news = await add_version(transaction, number, release, release.as_version(version, now, extras.changelog))
        restored = await indexing.refresh(transaction, number, index=True)
        await moderation.audit(transaction, now, owner.actor, "publish", release.app_id, f"version {version}")
        await changes.record(transaction, restored + news, now)

    if handle != wanted:
        warnings.append(f'The handle "{wanted}" belongs to another key, so yours is "{handle}".')
    if any(change.kind == "withdraw" for change in news):
        warnings.append("Earlier versions held the workflow and can no longer be downloaded.")
    if restored:
        warnings.append("The app was unpublished, and is now listed again.")
    digest = release.blob.digest
    return PublishReply(id=release.app_id, slug=slug, version=version, sha256=digest, warnings=warnings)


async def _admit(registry: Registry, transaction: Connection, submission: Submission) -> bool:
    """Refuse whoever may not store these blobs, without locking a row. Says whether the key is known."""
    creator = await creators.by_key(transaction, submission.key_hash)
    owner = owners.unbanned(owners.owner_of(submission.key_hash, creator))
    await locks.take(transaction, locks.CREATOR_UPLOAD, owner.creator_id)  # or each would see room in the quota
    if app := await take_turn(transaction, submission.release.app_id):
        owners.require_control(app, owner)
    await blocklist.refuse_blocked(transaction, submission.release.needs)
    await _check_quota(registry, transaction, owner.creator_id, submission)
    return creator is not None


async def _check_quota(registry: Registry, transaction: Connection, creator_id: str, submission: Submission) -> None:
    if not registry.settings.rate_limits:
        return
    added = sum(len(blob.data) for blob in (submission.release.blob, submission.thumbnail) if blob)
    quota = registry.settings.quota_mb
    if await blob_uses.bytes_of_creator(transaction, creator_id) + added > quota * MIB:
        raise Forbidden(f"this would pass your storage quota of {quota:,} MiB: ask the registry's operator for more")


def _columns(extras: Extras, handle: str, now: int) -> apps.Columns:
    """What was not sent is left out, so that it stays."""
    columns = apps.Columns(creator_name=extras.creator_name, handle=handle, unpublished=False, updated_at=now)
    if extras.nsfw is not None:
        columns["nsfw_declared"] = extras.nsfw
    if extras.tags is not None:
        columns["tags"] = extras.tags
    if extras.license is not None:
        columns["license"] = extras.license
    return columns
