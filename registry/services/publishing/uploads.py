"""A publish by an app's creator."""

from ...bundle.errors import Conflict, InvalidApp
from ...bundle.limits import MAX_CHOSEN_VERSION, MIB
from ...protocol.publish_request import ANONYMOUS, Extras
from ...protocol.replies import Promoted, PublishReply
from ...storage import apps, blob_uses, changes, creators, moderation, versions
from ...storage.database import locks
from ...storage.database.connections import Connection
from .. import slugs, store_owner
from ..accounts import owners
from ..catalogue import indexes
from ..context import Registry
from ..errors import Forbidden
from ..moderation import blocklist
from .releases import Blob, add_version, save_app, store_blobs, take_turn
from .submissions import Submission


async def promote(registry: Registry, submission: Submission) -> Promoted:
    """The version that `extras` names, with exactly these bytes."""
    try:
        return Promoted(**(await publish(registry, submission, exact=True)).model_dump(), changed=True)
    except _Held as held:
        return held.reply


class Overtaken(Conflict):
    """The app's latest version is not the one that the publish was to follow."""


class _Held(Exception):
    """The registry has that version already. Raised, so that nothing of the transaction stays."""

    def __init__(self, reply: Promoted) -> None:
        self.reply = reply


async def publish(registry: Registry, submission: Submission, exact: bool = False) -> PublishReply:
    """Check, store blobs, commit. A crash in between leaves an orphan blob, never a dangling row."""
    release, extras, now = submission.release, submission.extras, registry.now()
    warnings = list(submission.warnings)
    await store_owner.require_may_add(registry)
    async with registry.write() as transaction:
        enrolled = await _admit(registry, transaction, submission, exact)
        await store_blobs(registry, transaction, release.blob, submission.thumbnail)

        if not enrolled:
            await creators.enrol(transaction, submission.key_hash, now)
        owner = await owners.lock_owner(transaction, submission.key_hash)
        existing = await apps.lock(transaction, release.app_id)
        _require_rights(owner, existing, release.app_id)  # again, since a moderator may have acted meanwhile
        _require_latest(existing, extras.after_version)

        creator_name = extras.creator_name or (existing.creator_name if existing else ANONYMOUS)
        wanted = slugs.slugify(creator_name)
        handle = await slugs.claim_handle(transaction, wanted, owner.creator_id, creator_name)
        columns = _columns(extras, creator_name, handle, now)
        if submission.lists_again:
            columns["unpublished"] = False
        if submission.thumbnail_chosen:
            columns["thumbnail_chosen"] = True
        if existing is None:
            columns |= {"creator_id": owner.creator_id, "created_at": now}
        number = await save_app(transaction, existing, release.app_id, columns, submission.thumbnail)
        name = slugs.slugify(release.contents.name)
        slug = await slugs.claim_slug(transaction, number, release.app_id, f"{handle}/{name}")
        version = _next_version(extras.version, await versions.last_number(transaction, number))
        news = await add_version(transaction, number, release, release.as_version(version, now, extras.changelog))
        if any(change.kind == "withdraw" for change in news):
            owners.require_full(owner, "hide a workflow that was published")
        restored = await indexes.refresh(transaction, number, index=True)
        await moderation.audit(transaction, now, owner.actor, "publish", release.app_id, f"version {version}")
        await changes.record(transaction, restored + news, now)

    if handle != wanted:
        warnings.append(f'The handle "{wanted}" belongs to another key, so yours is "{handle}".')
    if any(change.kind == "withdraw" for change in news):
        warnings.append("Earlier versions held the workflow and can no longer be downloaded.")
    if restored:
        warnings.append("The app was unpublished, and is now listed again.")
    if existing and existing.unpublished and not submission.lists_again:
        warnings.append("The app stays unpublished.")
    digest = release.blob.digest
    return PublishReply(id=release.app_id, slug=slug, version=version, sha256=digest, warnings=warnings)


def _require_latest(app: apps.AppRow | None, after_version: int | None) -> None:
    latest = app.version if app else 0
    if after_version not in (None, latest):
        raise Overtaken(f"the app's latest version is {latest}, not {after_version}")


def _next_version(wanted: int, last: int) -> int:
    if wanted > max(MAX_CHOSEN_VERSION, last + 1):
        raise InvalidApp(f"app.version must be a whole number up to {MAX_CHOSEN_VERSION:,}")
    return max(wanted, last + 1)


async def _admit(registry: Registry, transaction: Connection, submission: Submission, exact: bool) -> bool:
    """Refuse whoever may not store these blobs, without locking a row. Says whether the key is known."""
    creator = await creators.by_key(transaction, submission.key_hash)
    owner = owners.unbanned(owners.owner_of(submission.key_hash, creator))
    await locks.take(transaction, locks.CREATOR_UPLOAD, owner.creator_id)  # or each would see room in the quota
    app = await take_turn(transaction, submission.release.app_id)
    _require_rights(owner, app, submission.release.app_id)
    if app and exact:
        await _require_free(transaction, app, submission.extras.version, submission.release.blob.digest)
    _require_latest(app, submission.extras.after_version)
    if submission.extras.version > MAX_CHOSEN_VERSION:  # so that a refused one stores no blob
        _next_version(submission.extras.version, await versions.last_number(transaction, app.number) if app else 0)
    await blocklist.refuse_blocked(transaction, submission.release.needs)
    await check_quota(registry, transaction, owner.creator_id, submission.release.blob, submission.thumbnail)
    return creator is not None


def _require_rights(owner: owners.Owner, app: apps.AppRow | None, app_id: str) -> None:
    owners.require_may_publish(owner, app_id)
    if app:
        owners.require_control(app, owner)
    if app and app.unpublished:
        owners.require_full(owner, "list an unpublished app again")


async def _require_free(connection: Connection, app: apps.AppRow, number: int, digest: str) -> None:
    held = {version.version: version for version in await versions.of_app(connection, app.number)}
    if (same := held.get(number)) is None:
        if number < max(held, default=0):
            raise Conflict(f"the app is at version {max(held)} here, so version {number} cannot be added")
        return
    if same.sha256 != digest:
        raise Conflict(f"version {number} of the app has other bytes here")
    if same.withdrawn or app.unpublished:
        raise Conflict(f"version {number} is here already, but " + ("withdrawn" if same.withdrawn else "unpublished"))
    warnings = ["That version is yanked there."] * same.yanked
    raise _Held(Promoted(id=app.id, slug=app.slug, version=number, sha256=digest, warnings=warnings, changed=False))


async def begin_upload(transaction: Connection, key_hash: str, app_id: str) -> tuple[owners.Owner, apps.AppRow]:
    """For a further blob of an app that exists: the locks of a publish, in their order, and none on a row."""
    owner = owners.unbanned(await owners.identify(transaction, key_hash))
    await locks.take(transaction, locks.CREATOR_UPLOAD, owner.creator_id)
    return owner, owners.controlled(await take_turn(transaction, app_id), owner)


async def confirm_upload(transaction: Connection, key_hash: str, app_id: str) -> owners.Owner:
    """Once the blobs are stored, this locks the rows and checks again, since a moderator may have acted meanwhile."""
    owner = await owners.lock_owner(transaction, key_hash)
    owners.controlled(await apps.lock(transaction, app_id), owner)
    return owner


async def lock_own_app(transaction: Connection, key_hash: str, app_id: str) -> tuple[owners.Owner, apps.AppRow]:
    """Lock an app for a change that stores no blob, once no upload to it is under way."""
    await take_turn(transaction, app_id)
    owner = await owners.lock_owner(transaction, key_hash)
    return owner, owners.controlled(await apps.lock(transaction, app_id), owner)


async def check_quota(registry: Registry, transaction: Connection, creator_id: str, *blobs: Blob | None) -> None:
    if not registry.settings.rate_limits:
        return
    added = sum(len(blob.data) for blob in blobs if blob)
    quota = registry.settings.quota_mb
    if await blob_uses.bytes_of_creator(transaction, creator_id) + added > quota * MIB:
        raise Forbidden(
            f"this would pass your storage quota of {quota:,} MiB, in which removed files count for up to an hour: "
            "ask the registry's operator for more"
        )


def _columns(extras: Extras, creator_name: str, handle: str, now: int) -> apps.Columns:
    """What was not sent is left out, so that it stays."""
    columns = apps.Columns(creator_name=creator_name, handle=handle, updated_at=now)
    if extras.nsfw is not None:
        columns["nsfw_declared"] = extras.nsfw
    if extras.tags is not None:
        columns["tags"] = extras.tags
    if extras.tasks is not None:
        columns["tasks"] = extras.tasks
    if extras.license is not None:
        columns["license"] = extras.license
    return columns
