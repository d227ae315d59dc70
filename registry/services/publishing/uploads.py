"""Stores a version that its creator has sent: first its blobs, then its rows, and last its entry in the change feed."""

from ...bundle.errors import Conflict, InvalidApp
from ...bundle.limits import MAX_CHOSEN_VERSION
from ...protocol.publish_request import ANONYMOUS
from ...protocol.replies import Promoted, PublishReply
from ...storage import apps, changes, creators, moderation, versions
from ...storage.database import locks
from ...storage.database.connections import Connection
from .. import slugs, store_owner, throttle
from ..accounts import lookalikes, owners
from ..attachments.blobs import check_quota, store_blobs, take_upload_turn
from ..catalogue import indexes
from ..context import Registry
from ..moderation import blocklist
from . import admission, credit
from .releases import add_version, save_app
from .submissions import Submission


class Overtaken(Conflict):
    """The app's latest version is not the one that the publish was to follow."""


class _AlreadyPublished(Exception):
    """The registry has that very version. This is raised so that nothing of the transaction stays."""

    def __init__(self, reply: Promoted) -> None:
        self.reply = reply


async def promote(registry: Registry, submission: Submission) -> Promoted:
    """Publish exactly the submission's bytes under exactly its version number. It can be repeated."""
    try:
        reply = await publish(registry, submission, exact=True)
    except _AlreadyPublished as published:
        return published.reply
    return Promoted(**reply.model_dump(), changed=True)


async def publish(registry: Registry, submission: Submission, exact: bool = False) -> PublishReply:
    """Add a version to an app, which may be new. A crash can leave a blob without a row, but never the reverse."""
    now = registry.now()
    await store_owner.require_may_add(registry)
    async with registry.write() as transaction:
        creator = await creators.by_key(transaction, submission.key_hash)
        owner = owners.unbanned(owners.owner_of(submission.key_hash, creator))
        await _admit(registry, transaction, owner, submission, exact)
        if creator is None and not submission.sender.unlimited:
            await throttle.admit_new_creator(registry, transaction, submission.sender.address)
        await store_blobs(registry, transaction, submission.blobs)
        if creator is None:
            await creators.enrol(transaction, submission.key_hash, now)
        return await _write_rows(registry, transaction, submission, now)


async def _admit(
    registry: Registry, transaction: Connection, owner: owners.Owner, submission: Submission, exact: bool
) -> None:
    """Refuse whoever may not store these blobs. This locks no row, so a store that hangs holds up no takedown."""
    release = submission.release
    listing = submission.listing
    await locks.take(transaction, locks.CREATOR_UPLOAD, owner.creator_id)  # or each would see room in the quota
    app = await take_upload_turn(transaction, release.app_id)
    _require_rights(owner, app, release.app_id)
    if app and exact:
        await _require_free_version(transaction, app, listing.version, release.blob.digest)
    _require_latest(app, listing.after_version)
    if listing.version > MAX_CHOSEN_VERSION:  # checked here too, so that a refused publish stores no blob
        last_version = await versions.last_number(transaction, app.number) if app else 0
        _require_allowed_version(listing.version, last_version)
    await lookalikes.require_free(transaction, _creator_name(submission, app), owner.creator_id, app)
    await blocklist.refuse_blocked(transaction, release.needs)
    await check_quota(registry, transaction, owner.creator_id, submission.blobs)


async def _write_rows(registry: Registry, transaction: Connection, submission: Submission, now: int) -> PublishReply:
    release = submission.release
    listing = submission.listing
    warnings = list(submission.warnings)

    # The rights are checked again, since a moderator may have acted while the blobs were stored.
    owner = await owners.lock_owner(transaction, submission.key_hash)
    existing = await apps.lock(transaction, release.app_id)
    _require_rights(owner, existing, release.app_id)
    _require_latest(existing, listing.after_version)

    creator_name = _creator_name(submission, existing)
    wanted_handle = slugs.slugify(creator_name)
    handle = await slugs.claim_handle(transaction, wanted_handle, owner.creator_id, creator_name)
    if handle != wanted_handle:
        warnings.append(f'The handle "{wanted_handle}" belongs to another key, so yours is "{handle}".')

    columns = _app_columns(submission, creator_name, handle, now)
    if existing is None:
        columns["creator_id"] = owner.creator_id
        columns["created_at"] = now
        columns["held"] = await admission.holds_new_app(registry, transaction, owner.creator_id)
    is_held = existing.held if existing else columns["held"]
    app = await save_app(transaction, existing, release.app_id, columns, submission.thumbnail)
    await admission.note_origin(registry, transaction, app, submission.sender)
    wanted_slug = f"{handle}/{slugs.slugify(release.contents.name)}"
    slug = await slugs.claim_slug(transaction, app, release.app_id, wanted_slug)

    last_version = await versions.last_number(transaction, app) if existing else 0
    _require_allowed_version(listing.version, last_version)
    version = max(listing.version, last_version + 1)
    version_entries = await add_version(transaction, app, release, release.as_version(version, now, listing.changelog))
    if any(entry.kind == "withdraw" for entry in version_entries):
        owners.require_full(owner, "hide a workflow that was published")
        warnings.append("Earlier versions held the workflow and can no longer be downloaded.")

    warnings += await credit.record(transaction, app, existing, release)

    restore_entries = await indexes.refresh(transaction, app, index=True)
    if restore_entries and not is_held:
        warnings.append("The app was unpublished, and is now listed again.")
    if existing and existing.unpublished and not submission.lists_again:
        warnings.append("The app stays unpublished.")

    await moderation.audit(transaction, now, owner.actor, "publish", release.app_id, f"version {version}")
    await changes.record(transaction, restore_entries + version_entries, now)
    reply = PublishReply(id=release.app_id, slug=slug, version=version, sha256=release.blob.digest, warnings=warnings)
    return admission.with_hold(reply, is_held)


def _require_rights(owner: owners.Owner, app: apps.AppRow | None, app_id: str) -> None:
    owners.require_may_publish(owner, app_id)
    if app is None:
        return
    owners.require_control(app, owner)
    if app.unpublished:
        owners.require_full(owner, "list an unpublished app again")


def _require_latest(app: apps.AppRow | None, after_version: int | None) -> None:
    latest = app.version if app else 0
    if after_version is not None and after_version != latest:
        raise Overtaken(f"the app's latest version is {latest}, not {after_version}")


def _require_allowed_version(wanted: int, last: int) -> None:
    """Refuse a number above the limit, unless it is simply the next one."""
    if wanted > max(MAX_CHOSEN_VERSION, last + 1):
        raise InvalidApp(f"app.version must be a whole number up to {MAX_CHOSEN_VERSION:,}")


async def _require_free_version(connection: Connection, app: apps.AppRow, number: int, digest: str) -> None:
    stored_versions = {version.version: version for version in await versions.of_app(connection, app.number)}
    stored = stored_versions.get(number)
    if stored is None:
        last_version = max(stored_versions, default=0)
        if number < last_version:
            raise Conflict(f"the app is at version {last_version} here, so version {number} cannot be added")
        return
    if stored.sha256 != digest:
        raise Conflict(f"version {number} of the app has other bytes here")
    if stored.withdrawn:
        raise Conflict(f"version {number} is here already, but withdrawn")
    if app.unpublished:
        raise Conflict(f"version {number} is here already, but unpublished")
    warnings = []
    if stored.yanked:
        warnings.append("That version is yanked there.")
    reply = Promoted(id=app.id, slug=app.slug, version=number, sha256=digest, warnings=warnings, changed=False)
    raise _AlreadyPublished(admission.with_hold(reply, app.held))


def _creator_name(submission: Submission, existing: apps.AppRow | None) -> str:
    if submission.listing.creator_name:
        return submission.listing.creator_name
    return existing.creator_name if existing else ANONYMOUS


def _app_columns(submission: Submission, creator_name: str, handle: str, now: int) -> apps.Columns:
    """Return the columns that a publish sets. What was not sent is left out, so that it stays."""
    listing = submission.listing
    columns = apps.Columns(creator_name=creator_name, handle=handle, updated_at=now)
    if listing.nsfw is not None:
        columns["nsfw_declared"] = listing.nsfw
    if listing.tags is not None:
        columns["tags"] = listing.tags
    if listing.tasks is not None:
        columns["tasks"] = listing.tasks
    if listing.license is not None:
        columns["license"] = listing.license
    if submission.lists_again:
        columns["unpublished"] = False
    if submission.thumbnail_chosen:
        columns["thumbnail_chosen"] = True
    return columns
