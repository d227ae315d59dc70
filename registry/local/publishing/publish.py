"""The one way to publish: with this user's key, and as an update where it is one."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...bundle import fields
from ...bundle.errors import AppError
from ...bundle.jsonio import Json
from ...bundle.limits import MAX_CREATOR_NAME
from ...bundle.model import CheckedApp
from ...bundle.public import as_bundle
from ...bundle.validate import check_app
from ...client import App, RegistryClient, RegistryError, identity
from ...client.transport import SECONDS, Progress
from ...comfyui import jobs
from ...comfyui.connection import ComfyUI
from ...media.thumbnail import make_thumbnail
from ...protocol.publish_request import Extras, read_extras
from ..packing import updates
from ..packing.draft import Draft, Told, hidden
from ..packing.pack import make_draft, read_picture
from ..packing.sources import digest
from . import dependencies, example_files, find_existing, idle_credentials, pins, receipts, samples
from .example_files import Entry
from .find_existing import Earlier

_MAY_HAVE_ARRIVED = (None, 409, 502, 504)


@dataclass(frozen=True)
class Publication:
    """`changed` is False if the registry had it all already, so that no version was made.

    `gaps` say what a stranger could not get.
    """

    id: str
    slug: str
    version: int
    sha256: str | None
    warnings: list[str]
    changed: bool
    gaps: list[str] = field(default_factory=list)
    new_examples: bool = False


async def publish(
    client: RegistryClient,
    *sources: Path | str,
    name: str | None = None,
    description: str | None = None,
    app_id: str | None = None,
    creator_name: str | None = None,
    hide_workflow: bool | None = None,
    thumbnail: Path | str | None = None,
    tags: Sequence[str] | None = None,
    license: str | None = None,
    changelog: str | None = None,
    nsfw: bool | None = None,
    reset_form: bool = False,
    object_info: Json | None = None,
    comfyui: ComfyUI | None = None,
    progress: Progress | None = None,
    models: Mapping[str, str | None] | None = None,
    with_samples: bool | None = None,
    hashing: jobs.Progress | None = None,
    tasks: Sequence[str] | None = None,
    vram_gb: float | None = None,
    examples: Sequence[Entry] = (),
) -> Publication:
    """Publish whatever `pack` takes. If it updates one of your apps, all that is None stays as it was.

    `comfyui` also pins its models and packs. `models` gives links by name, or adds a model as `<folder>/<file>`.
    `examples` are added to those that it has. Each is a file, or a pair of a before and an after.
    """
    creator = fields.line(creator_name, "the creator name", MAX_CREATOR_NAME) or None
    told = Told(name, description, app_id, creator, hide_workflow, read_picture(thumbnail), reset_form)
    shown = await asyncio.to_thread(example_files.read, examples)
    draft, object_info = await make_draft(sources, told, object_info, comfyui)
    key = await asyncio.to_thread(identity.creator_key, client.url)
    found, draft = await find_existing.find(client, key, draft)
    if shown and found and found.card.status in (None, "live"):  # too many are refused before a version is made
        example_files.added(await example_files.of_app(client, found.card.id), shown)
    given = {"tags": None if tags is None else list(tags), "license": license, "nsfw": nsfw, "changelog": changelog}
    given["tasks"] = None if tasks is None else list(tasks)
    said = dependencies.Said(models or {}, with_samples, vram_gb)
    result, app = await release(client, key, found, draft, given, said, object_info, comfyui, progress, hashing)
    try:
        has_new = bool(shown) and await example_files.change(client, result.id, add=shown, progress=progress)
    except AppError as error:
        raise RegistryError(
            f"{result.slug}@{result.version} is published, but without its new examples: {error}"
        ) from error
    return replace(result, gaps=await dependencies.gaps(app, client.url), new_examples=has_new)


async def release(
    client: RegistryClient,
    key: str,
    found: Earlier | None,
    draft: Draft,
    given: Json,
    said: dependencies.Said,
    object_info: Json | None,
    comfyui: ComfyUI | None,
    progress: Progress | None = None,
    hashing: jobs.Progress | None = None,
) -> tuple[Publication, CheckedApp]:
    """Make a version unless the registry has it all. `given` is what goes beside the bundle."""
    extras = _extras(draft, given, found)
    if found:
        draft = await asyncio.to_thread(_as_update, found, draft, object_info)
    draft = draft.with_warnings(*await idle_credentials.check(draft.app, object_info, comfyui))
    draft, files = await dependencies.settle(draft, found.app if found else None, said, comfyui, hashing)
    if found and said.with_samples is False:
        draft = draft.with_warnings(*await samples.withdraw(client, found.card, key))
    if found and await _has_it_all(client, found, draft, extras):
        result = _as_listed(found.card, draft, changed=False)
    else:
        result = await _upload_once(client, key, draft, extras, found.card.version if found else 0, progress)
    with suppress(OSError):  # the publish has happened, even if the config folder is read-only
        await asyncio.to_thread(_remember, client.url, result, draft, found)
    await samples.upload(client, result.id, key, files)
    return result, draft.app


def page_of(client: RegistryClient, result: Publication | App) -> str | None:
    return f"{client.url}/apps/{result.slug}" if result.sha256 else None  # the Worker has no pages


def _extras(draft: Draft, given: Json, found: Earlier | None) -> Extras:
    """What goes beside the bundle: as given, or else as the folder's manifest newly says."""
    origin = draft.origin
    stale = receipts.unchanged_in(origin, found.receipt if found else None)
    said = {key: origin.manifest.get(key) for key in {"tags", "tasks", "license", "nsfw", "version"} - stale}
    creator = origin.told.creator_name or (found.card.creator if found else identity.creator_name())
    return read_extras(said | {key: value for key, value in given.items() if value is not None}, creator)


def _as_update(found: Earlier, draft: Draft, object_info: Json | None) -> Draft:
    origin, card = draft.origin, found.card
    if found.receipt and found.receipt.said_by == receipts.source_of(origin):
        silent = {part for part in ("name", "description", "thumbnail") if getattr(origin.told, part) is None}
        stale = receipts.unchanged_in(origin, found.receipt) & silent
        # It wins where it has changed since; where it has not, whatever was published since stays.
        edited = {
            part for part in silent - stale if origin.manifest.get(part) is not None and "createdAt" in origin.manifest
        }
        stale |= receipts.unchanged_in(origin, found.receipt) & {"deps"}
        draft = draft.with_manifest(edited=sorted(draft.marks - stale | edited))
    if card.thumbnail_chosen and "thumbnail" not in draft.marks:
        draft = replace(draft, thumbnail=None)
    if found.app:
        published = pins.without_models(found.app, receipts.withdrawn_models(origin, found.receipt))
        memory = found.receipt.form_memory if found.receipt else None
        return updates.update(published, draft, object_info, memory)
    kept = {part: getattr(card, part) for part in ("name", "description") if part not in draft.marks}
    draft, notes = draft.with_manifest(id=card.id, **kept), list[str]()
    if updates.stays_hidden(card.hide_workflow, draft, notes):
        draft = replace(draft, app=hidden(draft.app))
    if not origin.has_own_form:
        notes.append("The registry does not give out the earlier version, so edits to its form were not kept.")
    return draft.with_warnings(*notes)


async def _has_it_all(client: RegistryClient, found: Earlier, draft: Draft, extras: Extras) -> bool:
    card, app = found.card, draft.app
    if found.app is None or card.status not in (None, "live") or extras.version > card.version:
        return False
    # As the registry would store it.
    sent = await asyncio.to_thread(check_app, app.manifest.as_json(), app.prompt, app.workflow)
    listing = [(extras.creator_name, card.creator), (extras.tags, card.tags), (extras.nsfw, card.nsfw)]
    listing += [(extras.license, card.license or ""), (extras.tasks, card.tasks)]
    if extras.nsfw is not None and card.marked_nsfw:  # which hides what its creator has said
        return False
    if dependencies.unstamped(sent) != dependencies.unstamped(found.app) or any(
        new not in (None, old) for new, old in listing
    ):
        return False
    if extras.changelog and card.sha256:
        changelogs = {version.version: version.changelog for version in await client.versions(card.id)}
        if changelogs.get(card.version) != extras.changelog:
            return False
    return draft.thumbnail is None or await asyncio.to_thread(_has_thumbnail, found, draft.thumbnail)


def _has_thumbnail(found: Earlier, thumbnail: bytes) -> bool:
    receipt = found.receipt
    is_as_sent = receipt and (receipt.version, receipt.thumbnail) == (found.card.version, digest(thumbnail))
    if is_as_sent and not found.card.thumbnail_chosen:
        return True
    # The client encodes it again on the way, and so does the registry.
    sent = make_thumbnail(thumbnail)
    return found.thumbnail in (sent, make_thumbnail(sent))


def _as_listed(card: App, draft: Draft, changed: bool) -> Publication:
    return Publication(card.id, card.slug, card.version, card.sha256, draft.app.warnings, changed)


async def _upload_once(
    client: RegistryClient, key: str, draft: Draft, extras: Extras, latest: int, progress: Progress | None
) -> Publication:
    """A reply can be lost, and an earlier attempt can arrive late. Neither may make a second version."""
    try:
        return await _upload(client, key, draft, replace(extras, after_version=latest), progress)
    except RegistryError as error:
        if error.status not in _MAY_HAVE_ARRIVED:
            raise
        with suppress(RegistryError, TimeoutError):
            async with asyncio.timeout(SECONDS):
                card = (await find_existing.own_apps(client, key, [draft.app.manifest.id])).get(draft.app.manifest.id)
                now = card and card.version > latest and await find_existing.of_card(client, key, card, {})
                if now and await _has_it_all(client, now, draft, extras):
                    return _as_listed(now.card, draft, changed=True)
        if error.status != 409:
            raise
    return await _upload(client, key, draft, extras, progress)  # another version came between, as it may


async def _upload(
    client: RegistryClient, key: str, draft: Draft, extras: Extras, progress: Progress | None
) -> Publication:
    reply = await client.publish(
        as_bundle(draft.app),
        creator_key=key,
        creator_name=extras.creator_name,
        thumbnail=draft.thumbnail,
        tags=extras.tags,
        tasks=extras.tasks,
        license=extras.license,
        changelog=extras.changelog,
        nsfw=extras.nsfw,
        version=extras.version,
        progress=progress,
        after_version=extras.after_version,
    )
    return Publication(reply.id, reply.slug, reply.version, reply.sha256, reply.warnings, changed=True)


def _remember(registry: str, result: Publication, draft: Draft, found: Earlier | None) -> None:
    receipts.keep(registry, draft, result.version, found.receipt if found else None)
    if name := draft.origin.told.creator_name:
        identity.remember_creator_name(name)
