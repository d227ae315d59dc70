"""The one way to publish: with this user's key, and as an update where it is one."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ...bundle import fields
from ...bundle.jsonio import Json
from ...bundle.limits import MAX_CREATOR_NAME
from ...bundle.public import as_bundle
from ...bundle.request import Extras, read_extras
from ...bundle.thumbnail import make_thumbnail
from ...bundle.validate import check_app
from ...client import App, RegistryClient, identity
from ...client.transport import Progress
from ...comfyui.connection import ComfyUI
from ..packing import updates
from ..packing.draft import Draft, Told, hidden
from ..packing.pack import make_draft, read_picture
from ..packing.sources import digest
from ..store import shelf
from ..store.app_store import AppStore
from ..store.folder import LocalApp
from . import earlier, receipts, saved_values
from .earlier import Earlier


@dataclass(frozen=True)
class Publication:
    """`changed` is False if the registry had it all already, so that no version was made."""

    id: str
    slug: str
    version: int
    sha256: str | None
    warnings: list[str]
    changed: bool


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
) -> Publication:
    """Publish whatever `pack` takes. If it updates one of your apps, all that is None stays as it was."""
    creator = fields.line(creator_name, "the creator name", MAX_CREATOR_NAME) or None
    told = Told(name, description, app_id, creator, hide_workflow, read_picture(thumbnail), reset_form)
    draft, object_info = await make_draft(sources, told, object_info, comfyui)
    key = await asyncio.to_thread(identity.creator_key, client.url)
    found, draft = await earlier.find(client, key, draft)
    given = {"tags": None if tags is None else list(tags), "license": license, "nsfw": nsfw, "changelog": changelog}
    extras = _extras(draft, given, found)
    if found:
        draft = await asyncio.to_thread(_as_update, found, draft, object_info)
    draft = draft.with_warnings(*await saved_values.check(draft.app, object_info, comfyui))
    if found and await _has_it_all(client, found, draft, extras):
        card = found.card
        result = Publication(card.id, card.slug, card.version, card.sha256, draft.app.warnings, changed=False)
    else:
        result = await _upload(client, key, draft, extras, progress)
    with suppress(OSError):  # the publish has happened, even if the config folder is read-only
        await asyncio.to_thread(_remember, client.url, result, draft, found)
    return result


async def listing_of(client: RegistryClient, app: LocalApp) -> App | None:
    """The published app that publishing this one would update."""
    draft, _ = await make_draft([app.path], Told(), None, None)
    found, _ = await earlier.find(client, await asyncio.to_thread(identity.creator_key, client.url), draft)
    return found.card if found else None


def note_in_store(store: AppStore, app: LocalApp, result: Publication) -> None:
    shelf.change(store.root, app.id, local=shelf.publication(result.id, result.slug, result.version))


def page_of(client: RegistryClient, result: Publication) -> str | None:
    return f"{client.url}/apps/{result.slug}" if result.sha256 else None  # the Worker has no pages


def _extras(draft: Draft, given: Json, found: Earlier | None) -> Extras:
    """What goes beside the bundle: as given, or else as the folder's manifest newly says."""
    origin = draft.origin
    stale = receipts.unchanged_in(origin, found.receipt if found else None)
    said = {key: origin.manifest.get(key) for key in {"tags", "license", "nsfw", "version"} - stale}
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
        draft = draft.with_manifest(edited=sorted(draft.marks - stale | edited))
    if found.app:
        return updates.update(found.app, draft, object_info)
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
    sent = await asyncio.to_thread(check_app, app.manifest.as_json() | {"edited": None}, app.prompt, app.workflow)
    held = replace(found.app, manifest=found.app.manifest.model_copy(update={"edited": None}))
    listing = [(extras.creator_name, card.creator), (extras.tags, card.tags), (extras.nsfw, card.nsfw)]
    listing.append((extras.license, card.license or ""))
    if extras.nsfw is not None and card.marked_nsfw:  # which hides what its creator has said
        return False
    if sent != held or any(new not in (None, old) for new, old in listing):
        return False
    if extras.changelog and card.sha256:
        changelogs = {version.version: version.changelog for version in await client.versions(card.id)}
        if changelogs.get(card.version) != extras.changelog:
            return False
    return draft.thumbnail is None or await asyncio.to_thread(_has_thumbnail, found, draft.thumbnail)


def _has_thumbnail(found: Earlier, thumbnail: bytes) -> bool:
    receipt = found.receipt
    if receipt and (receipt.version, receipt.thumbnail) == (found.card.version, digest(thumbnail)):
        return True
    # The client encodes it again on the way, and so does the registry.
    sent = make_thumbnail(thumbnail)
    return found.thumbnail in (sent, make_thumbnail(sent))


async def _upload(
    client: RegistryClient, key: str, draft: Draft, extras: Extras, progress: Progress | None
) -> Publication:
    reply = await client.publish(
        as_bundle(draft.app),
        creator_key=key,
        creator_name=extras.creator_name,
        thumbnail=draft.thumbnail,
        tags=extras.tags,
        license=extras.license,
        changelog=extras.changelog,
        nsfw=extras.nsfw,
        version=extras.version,
        progress=progress,
    )
    return Publication(reply.id, reply.slug, reply.version, reply.sha256, reply.warnings, changed=True)


def _remember(registry: str, result: Publication, draft: Draft, found: Earlier | None) -> None:
    thumbnail = digest(draft.thumbnail) if draft.thumbnail else None
    receipts.keep(
        registry, draft.app.manifest.id, result.version, draft.origin, thumbnail, found.receipt if found else None
    )
    if name := draft.origin.told.creator_name:
        identity.remember_creator_name(name)
