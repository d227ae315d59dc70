"""Publishes files as ComfyUI saved them, for a creator who has only a browser. A draft is never stored."""

from dataclasses import dataclass, field, replace
from functools import partial

from ...bundle.errors import AppError, Conflict, InvalidApp
from ...bundle.fields import excerpt
from ...protocol.publish_options import PublishOptions
from ...protocol.publish_request import ListingChanges
from ...protocol.replies import Edited, PublishReply, Version
from ...protocol.requests import EditBody
from ..accounts import own_apps, owners
from ..attachments import examples
from ..attachments.blobs import Blob
from ..attachments.examples import ExampleFile
from ..catalogue import records
from ..context import Registry
from ..moderation import blocklist
from . import admission, uploads
from .submissions import PackedFiles, Submission, UploadedFile


@dataclass(frozen=True, kw_only=True)
class BrowserForm:
    """A BrowserForm is what a creator has sent from the publish page."""

    key_hash: str
    address: str
    app_id: str
    is_update: bool
    options: PublishOptions
    files: list[UploadedFile] = field(default_factory=list)
    examples: list[UploadedFile] = field(default_factory=list)
    shows_source: bool = False  # those of `files` that are pictures or recordings become examples too
    replaces_thumbnail: bool = False  # in an update, by the dropped picture


@dataclass(frozen=True)
class BrowserDraft:
    """A BrowserDraft is the app as a form would publish it."""

    form: BrowserForm
    submission: Submission
    packed: PackedFiles
    latest: records.AppRecord | None  # the app that it would be a version of

    @property
    def picture(self) -> Blob | None:
        """This is the picture that the files give, whether or not it becomes the thumbnail."""
        return self.packed.submission.thumbnail


@dataclass(frozen=True)
class DraftOutcome:
    reply: PublishReply
    changed: bool
    examples_refused: list[str]


async def prepare(registry: Registry, form: BrowserForm) -> BrowserDraft:
    """Check a form, and make the app that it would publish."""
    if not form.files and not form.is_update:
        raise InvalidApp("choose a picture or a video that ComfyUI made, or a prompt with its workflow")
    await owners.require_own_or_new(registry, form.key_hash, form.app_id)
    owner = owners.unbanned(await owners.holder(registry, form.key_hash))
    owners.require_may_publish(owner, form.app_id)

    own_cards = await own_apps.listed(registry, owner)
    latest = None
    # A new app exists too, once its form has been sent before.
    if form.is_update or any(card.id == form.app_id for card in own_cards):
        latest = await own_apps.record(registry, owner, form.app_id)

    options = replace(form.options, app_id=form.app_id)
    if options.creator_name is None and own_cards:
        card = latest.card if latest else own_cards[0]
        options = replace(options, creator_name=card.creator)
    packed = await _pack(registry, form, options)
    async with registry.db.autocommit() as connection:
        await blocklist.refuse_blocked(connection, packed.submission.release.needs)

    submission = packed.submission.sent_by(form.address)
    if submission.thumbnail and form.replaces_thumbnail:
        submission = replace(submission, thumbnail_chosen=True)
    elif form.is_update:
        submission = replace(submission, thumbnail=None)
    return BrowserDraft(form, submission, packed, latest)


async def _pack(registry: Registry, form: BrowserForm, options: PublishOptions) -> PackedFiles:
    from . import browser_files  # it brings ComfyUI's side along, which a server that nobody drops files on is spared

    parts = [file.data for file in form.files]
    if form.is_update:
        latest_bundle = await own_apps.latest_bundle(registry, form.key_hash, form.app_id)
        parts.append(await registry.blobs.get(latest_bundle.digest))
    sizes = [(file.name, len(file.data)) for file in form.files]
    work = partial(browser_files.pack, form.key_hash, options, sizes)
    return await registry.offload(work, b"".join(parts), form.address)


async def edit(registry: Registry, key_hash: str, app_id: str, body: EditBody, sender: str) -> Edited:
    """Change an app's name or description. They are part of its bundle, so this makes a version."""
    options = PublishOptions(name=body.name, description=body.description)
    form = BrowserForm(key_hash=key_hash, address=sender, app_id=app_id, is_update=True, options=options)
    draft = await prepare(registry, form)
    outcome = await publish(registry, draft, checked_examples=[])
    return Edited(**outcome.reply.model_dump(), changed=outcome.changed)


async def check_examples(registry: Registry, draft: BrowserDraft) -> list[tuple[str, ExampleFile]]:
    """Return the form's examples with their names. Call this first, so that a bad one makes no version."""
    form = draft.form
    files = []
    if form.shows_source:
        files = [file for file in form.files if file.name in draft.packed.outputs]
    checked_examples = []
    for file in files + form.examples:
        name = excerpt(file.name)
        example = await examples.check(registry, file.data, form.address, f'"{name}"')
        checked_examples.append((name, example))
    return checked_examples


async def publish(
    registry: Registry, draft: BrowserDraft, checked_examples: list[tuple[str, ExampleFile]]
) -> DraftOutcome:
    """Publish a draft and then add its examples. Sending the same again makes no further version."""
    try:
        reply, changed = await _publish_if_changed(registry, draft)
    except Conflict:  # another version came between, which may be this form's own
        draft = await prepare(registry, draft.form)
        reply, changed = await _publish_if_changed(registry, draft)
    refusals = []
    for name, example in checked_examples:
        try:
            await examples.add(registry, draft.form.key_hash, reply.id, [example])
        except AppError as error:
            refusals.append(f"{name}: {error}")
    return DraftOutcome(reply, changed, refusals)


async def _publish_if_changed(registry: Registry, draft: BrowserDraft) -> tuple[PublishReply, bool]:
    """Return the app's latest version, and whether it has just been made."""
    latest_number = 0
    if draft.latest is not None:
        card = draft.latest.card
        for version in await records.versions_of(registry, draft.latest):
            if version.version == card.version and _changes_nothing(draft, draft.latest, version):
                reply = PublishReply(
                    id=card.id, slug=card.slug, version=card.version, sha256=version.sha256, warnings=[]
                )
                return admission.with_hold(reply, card.status == "held"), False
        if not draft.form.is_update:
            raise Conflict(f"this form has published {card.slug} already: reload the page for another app")
        latest_number = card.version
    async with registry.publishing:
        reply = await uploads.publish(registry, draft.submission.following(latest_number))
    return reply, True


def _changes_nothing(draft: BrowserDraft, app: records.AppRecord, latest_version: Version) -> bool:
    submission = draft.submission
    if submission.lists_again and app.card.status not in ("live", "held"):
        return False
    if latest_version.sha256 not in (submission.release.blob.digest, draft.packed.same_content_as):
        return False
    if submission.thumbnail and submission.thumbnail.digest != app.row.thumbnail:
        return False
    current_listing = ListingChanges(
        creator_name=app.card.creator,
        version=latest_version.version,
        nsfw=app.row.nsfw_declared,
        tags=app.card.tags,
        license=app.card.license or "",
        changelog=latest_version.changelog,
        tasks=app.row.tasks,
    )
    return not submission.listing.changes(current_listing)
