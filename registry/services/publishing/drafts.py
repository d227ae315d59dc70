"""Publishing files as ComfyUI saved them, for a creator who has only a browser. A draft is never stored."""

from dataclasses import dataclass, replace
from functools import partial

from ...bundle.errors import AppError, Conflict, InvalidApp
from ...bundle.fields import excerpt
from ...protocol.replies import Edited, PublishReply
from ...protocol.requests import EditBody
from ..accounts import own_apps, owners
from ..attachments.blobs import Blob
from ..catalogue import records
from ..context import Registry
from ..moderation import blocklist
from . import example_uploads, uploads
from .submissions import File, Packed, Submission, Wishes


@dataclass(frozen=True)
class Sent:
    key_hash: str
    address: str
    files: list[File]
    examples: list[File]
    wishes: Wishes


@dataclass(frozen=True)
class Draft:
    sent: Sent
    packed: Packed
    latest: records.Record | None  # the app that it would be a version of
    picture: Blob | None  # that its files give, whether or not it becomes the thumbnail


@dataclass(frozen=True)
class Outcome:
    reply: PublishReply
    changed: bool
    examples_refused: list[str]


async def prepare(registry: Registry, sent: Sent) -> Draft:
    """The app as it would be published."""
    from . import browser_files  # it brings ComfyUI's side along, which a server that nobody drops files on is spared

    key_hash, files, wishes = sent.key_hash, sent.files, sent.wishes
    if not files and not wishes.is_update:
        raise InvalidApp("choose a picture or a video that ComfyUI made, or a prompt with its workflow")
    await owners.require_own_or_new(registry, key_hash, wishes.app_id)
    owner = owners.unbanned(await owners.holder(registry, key_hash))
    owners.require_may_publish(owner, wishes.app_id)
    own = await own_apps.listed(registry, owner)
    exists = wishes.is_update or any(card.id == wishes.app_id for card in own)  # as after this form's first sending
    latest = await own_apps.record(registry, owner, wishes.app_id) if exists else None
    if wishes.creator_name is None and own:
        named_before = latest.card if latest else own[0]
        wishes = replace(wishes, creator_name=named_before.creator)
    earlier = b""
    if wishes.is_update:
        earlier = await registry.blobs.get((await own_apps.latest_bundle(registry, key_hash, wishes.app_id)).digest)
    work = partial(browser_files.pack, key_hash, wishes, [(file.name, len(file.data)) for file in files])
    packed = await registry.offload(work, b"".join([*(file.data for file in files), earlier]), sent.address)
    async with registry.db.autocommit() as connection:
        await blocklist.refuse_blocked(connection, packed.submission.release.needs)
    offered = packed.submission.thumbnail
    submission = packed.submission
    if offered and wishes.replaces_thumbnail:
        submission = replace(submission, thumbnail_chosen=True)
    elif wishes.is_update:
        submission = replace(submission, thumbnail=None)
    return Draft(sent, replace(packed, submission=submission), latest, offered)


async def edit(registry: Registry, key_hash: str, app_id: str, body: EditBody, sender: str) -> Edited:
    """Change an app's name or description. They are part of its bundle, so this makes a version."""
    wishes = Wishes(app_id, is_update=True, name=body.name, description=body.description)
    draft = await prepare(registry, Sent(key_hash, sender, [], [], wishes))
    outcome = await publish(registry, draft, [])
    return Edited(**outcome.reply.model_dump(), changed=outcome.changed)


async def check_examples(registry: Registry, draft: Draft) -> list[tuple[str, example_uploads.Checked]]:
    """With their files' names. This comes first, so that a bad one is refused before a version is made."""
    sent = draft.sent
    sources = [file for file in sent.files if sent.wishes.shows_source and file.name in draft.packed.outputs]
    return [
        (name := excerpt(file.name), await example_uploads.check(registry, file.data, sent.address, f'"{name}"'))
        for file in (*sources, *sent.examples)
    ]


async def publish(registry: Registry, draft: Draft, examples: list[tuple[str, example_uploads.Checked]]) -> Outcome:
    """Sending the same again makes no further version."""
    try:
        reply, changed = await _publish_once(registry, draft)
    except Conflict:  # another version came between, which may be this form's own
        reply, changed = await _publish_once(registry, await prepare(registry, draft.sent))
    refused = []
    for name, checked in examples:
        try:
            await example_uploads.add(registry, draft.sent.key_hash, reply.id, [checked])
        except AppError as error:
            refused.append(f"{name}: {error}")
    return Outcome(reply, changed, refused)


async def _publish_once(registry: Registry, draft: Draft) -> tuple[PublishReply, bool]:
    submission, latest = draft.packed.submission, draft.latest
    if latest and await _has_it_all(registry, latest, submission):
        card, digest = latest.card, submission.release.blob.digest
        return PublishReply(id=card.id, slug=card.slug, version=card.version, sha256=digest, warnings=[]), False
    if latest and not draft.sent.wishes.is_update:
        raise Conflict(f"this form has published {latest.card.slug} already: reload the page for another app")
    async with registry.publishing:
        return await uploads.publish(registry, submission.following(latest.card.version if latest else 0)), True


async def _has_it_all(registry: Registry, latest: records.Record, submission: Submission) -> bool:
    card, extras, picture = latest.card, submission.extras, submission.thumbnail
    version = next(one for one in await records.versions_of(registry, latest) if one.version == card.version)
    new_and_old = [
        (submission.release.blob.digest, version.sha256),
        (picture and picture.digest, latest.row.thumbnail),
        (extras.creator_name, card.creator),
        (extras.tags, card.tags),
        (extras.tasks, latest.row.tasks),
        (extras.license, card.license or ""),
        (extras.nsfw, latest.row.nsfw_declared),
        (extras.changelog or None, version.changelog),
    ]
    would_list_again = submission.lists_again and card.status != "live"
    return not would_list_again and all(new in (None, old) for new, old in new_and_old)
