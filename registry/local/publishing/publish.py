"""The one way to publish from this machine: with this user's key, and as an update where it is one."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...bundle import fields
from ...bundle.errors import AppError
from ...bundle.jsonio import Json
from ...bundle.limits import MAX_CREATOR_NAME
from ...bundle.model import CheckedApp
from ...bundle.public import as_bundle
from ...bundle.reach.findings import creator_warnings
from ...bundle.validate import check_again
from ...client import App, RegistryClient, RegistryError, identity
from ...client.transport import REQUEST_SECONDS, Progress
from ...comfyui import jobs
from ...comfyui.connection import ComfyUI
from ...media.thumbnail import make_thumbnail
from ...protocol.publish_options import PublishOptions
from ...protocol.publish_request import ListingChanges, read_listing
from ...protocol.review import HELD_WARNING
from ..packing import updates
from ..packing.draft import Draft
from ..packing.pack import make_draft, read_picture
from ..packing.sources import digest
from ..setup.lookup import ModelLookup
from . import dependencies, example_files, find_existing, idle_credentials, originals, pins, receipts, samples
from .example_files import ExampleFiles
from .find_existing import PublishedApp

_MAY_HAVE_ARRIVED = (None, 409, 502, 504)  # the statuses after which an upload may be on the registry all the same


@dataclass(frozen=True)
class Publication:
    """A publication is the outcome of a publish.

    `changed` is False if the registry had it all already, so that no version was made. `gaps` say what a stranger
    could not get. `held` is True while the app waits for a moderator.
    """

    id: str
    slug: str
    version: int
    sha256: str | None
    warnings: list[str]
    changed: bool
    gaps: list[str] = field(default_factory=list)
    new_examples: bool = False
    held: bool = False


@dataclass(frozen=True)
class Publisher:
    """A publisher has what a publish works with: the registry, the key, and what is known of a ComfyUI."""

    client: RegistryClient
    key: str
    object_info: Json | None = None
    comfyui: ComfyUI | None = None
    progress: Progress | None = None  # of the upload
    hashing: jobs.Progress | None = None  # of reading the models
    model_lookup: ModelLookup = field(default_factory=ModelLookup)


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
    examples: Sequence[ExampleFiles] = (),
) -> Publication:
    """Publish whatever `pack` takes. If it updates one of your apps, all that is None stays as it was.

    `comfyui` also pins its models and packs. `models` gives links by name, or adds a model as `<folder>/<file>`.
    `examples` are added to those that it has. Each is a file, or a pair of a before and an after.
    """
    options = PublishOptions(
        app_id=app_id,
        creator_name=creator_name,
        name=name,
        description=description,
        thumbnail=read_picture(thumbnail),
        hide_workflow=hide_workflow,
        reset_form=reset_form,
        tags=tags,
        tasks=tasks,
        license=license,
        changelog=changelog,
        nsfw=nsfw,
        models=models or {},
        with_samples=with_samples,
        vram_gb=vram_gb,
    )
    return await publish_files(
        client,
        sources,
        options,
        examples=examples,
        object_info=object_info,
        comfyui=comfyui,
        progress=progress,
        hashing=hashing,
    )


async def publish_files(
    client: RegistryClient,
    paths: Sequence[Path | str],
    options: PublishOptions,
    *,
    examples: Sequence[ExampleFiles] = (),
    object_info: Json | None = None,
    comfyui: ComfyUI | None = None,
    progress: Progress | None = None,
    hashing: jobs.Progress | None = None,
    show_original: Callable[[originals.Original, bool], None] | None = None,
) -> Publication:
    """Pack these files, find the app that they update, and publish them. Every front end calls this.

    Before anything is sent, `show_original` gets the app that this one is based on, and whether that credit is new.
    """
    creator_name = fields.line(options.creator_name, "the creator name", MAX_CREATOR_NAME)
    options = replace(options, creator_name=creator_name or None)
    new_examples = await asyncio.to_thread(example_files.read, examples)
    draft, object_info = await make_draft(paths, options, object_info, comfyui)
    key = await asyncio.to_thread(identity.creator_key, client.url)
    published, draft = await find_existing.find(client, key, draft)
    if new_examples and published and published.is_listed:  # so that too many are refused before a version is made
        await example_files.require_room(client, published.card.id, new_examples)
    if show_original:
        original = await originals.find(client, draft.app)
        if original:
            show_original(original, _is_credit_new(draft, published))

    publisher = Publisher(client, key, object_info, comfyui, progress, hashing)
    result, app = await publish_draft(publisher, draft, published)
    if new_examples:
        try:
            changed = await example_files.change(client, result.id, add=new_examples, progress=progress)
        except AppError as error:
            title = f"{result.slug}@{result.version}"
            raise RegistryError(f"{title} is published, but without its new examples: {error}") from error
        result = replace(result, new_examples=changed)
    return replace(result, gaps=await dependencies.gaps(app, client.url))


def _is_credit_new(draft: Draft, published: PublishedApp | None) -> bool:
    if published is None or published.app is None:
        return True
    return draft.app.manifest.based_on != published.app.manifest.based_on


async def publish_draft(
    publisher: Publisher, draft: Draft, published: PublishedApp | None
) -> tuple[Publication, CheckedApp]:
    """Make a version of a draft, unless the registry has it all. `published` is the app that it updates."""
    client = publisher.client
    listing = _listing(draft, published)
    if published:
        draft = await asyncio.to_thread(_as_update, published, draft, publisher.object_info)
    draft = draft.with_warnings(*await idle_credentials.check(draft.app, publisher.object_info, publisher.comfyui))
    latest = published.app if published else None
    draft, sample_files = await dependencies.settle(
        draft, latest, publisher.object_info or {}, publisher.comfyui, publisher.hashing
    )
    if published and draft.options.with_samples is False:
        draft = draft.with_warnings(*await samples.withdraw(client, published.card, publisher.key))

    if published and await _is_published_already(client, published, draft, listing):
        result = _as_listed(published.card, draft, changed=False)
    else:
        # Only now, so that a site which is down one day and up the next is no reason for a version.
        draft = await _with_site_facts(draft, publisher.model_lookup)
        result = await _upload_once(publisher, draft, listing, published.card.version if published else 0)
    with suppress(OSError):  # the publish has happened, even if the config folder is read-only
        await asyncio.to_thread(_remember, client.url, result, draft, published)
    await samples.upload(client, result.id, publisher.key, sample_files)
    reach_warnings = await asyncio.to_thread(_reach_warnings, draft.app)
    return replace(result, warnings=[*result.warnings, *reach_warnings]), draft.app


async def _with_site_facts(draft: Draft, model_lookup: ModelLookup) -> Draft:
    warnings: list[str] = []
    deps = await pins.ask_sites(draft.app, model_lookup, warnings)
    return draft.with_app(draft.app.with_deps(deps)).with_warnings(*warnings)


def _reach_warnings(app: CheckedApp) -> list[str]:
    return creator_warnings(app.reach, app.prompt)


def page_of(client: RegistryClient, result: Publication | App) -> str | None:
    """Return the address of an app's page, or of its owner's if it is held. The Worker has neither, and no digests."""
    is_held = result.held if isinstance(result, Publication) else result.status == "held"
    if is_held:
        return f"{client.url}/dashboard/apps/{result.id}"
    return f"{client.url}/apps/{result.slug}" if result.sha256 else None


def _listing(draft: Draft, published: PublishedApp | None) -> ListingChanges:
    """Return what goes beside the bundle: as the options say, or else as the folder's manifest newly says."""
    options = draft.options
    unchanged = receipts.unchanged_in(draft.origin, published.receipt if published else None)
    keys = {"tags", "tasks", "license", "nsfw", "version"} - unchanged
    listing = {key: draft.origin.manifest.get(key) for key in keys}
    listing.update(options.listing())
    creator_name = options.creator_name or (published.card.creator if published else identity.creator_name())
    return read_listing(listing, creator_name)


def _as_update(published: PublishedApp, draft: Draft, object_info: Json | None) -> Draft:
    card = published.card
    receipt = published.receipt
    draft = draft.with_app(draft.app.with_marks(receipts.fresh_marks(draft, receipt)))
    if card.thumbnail_chosen and "thumbnail" not in draft.marks:
        draft = replace(draft, thumbnail=None)
    if published.app is None:
        return _as_update_of_card(card, draft)
    withdrawn = receipts.withdrawn_models(draft.origin, receipt)
    models = [entry for entry in published.app.deps.models if entry.model.path not in withdrawn]
    latest = published.app.with_deps(published.app.deps.with_models(models))
    return updates.update(latest, draft, object_info, receipt.form_memory if receipt else None)


def _as_update_of_card(card: App, draft: Draft) -> Draft:
    """Keep what the card tells, for an app whose latest version the registry does not give out."""
    kept = {part: getattr(card, part) for part in ("name", "description") if part not in draft.marks}
    draft = draft.with_manifest(id=card.id, **kept)
    warnings: list[str] = []
    if updates.stays_hidden(card.hide_workflow, draft, warnings):
        draft = draft.with_app(draft.app.without_workflow())
    if not draft.origin.has_own_form:
        warnings.append("The registry does not give out the earlier version, so edits to its form were not kept.")
    return draft.with_warnings(*warnings)


async def _is_published_already(
    client: RegistryClient, published: PublishedApp, draft: Draft, listing: ListingChanges
) -> bool:
    card = published.card
    if published.app is None or not published.is_on_offer:
        return False
    as_it_would_be_stored = await asyncio.to_thread(check_again, draft.app)
    if not as_it_would_be_stored.has_content_of(published.app):
        return False
    if listing.changes(await _current_listing(client, card, listing)):
        return False
    return draft.thumbnail is None or await asyncio.to_thread(_has_thumbnail, published, draft.thumbnail)


async def _current_listing(client: RegistryClient, card: App, wanted: ListingChanges) -> ListingChanges:
    changelog = wanted.changelog  # on the Worker, which keeps none, it is no reason for a version
    if changelog and card.status == "held":
        changelog = ""  # its versions cannot be read yet, and what was typed must not be dropped
    elif changelog and card.sha256:
        changelogs = {version.version: version.changelog for version in await client.versions(card.id)}
        changelog = changelogs.get(card.version, "")
    return ListingChanges(
        creator_name=card.creator,
        version=card.version,
        nsfw=None if card.marked_nsfw else card.nsfw,  # a moderator's mark hides what its creator has said
        tags=card.tags,
        tasks=card.tasks,
        license=card.license or "",
        changelog=changelog,
    )


def _has_thumbnail(published: PublishedApp, thumbnail: bytes) -> bool:
    card = published.card
    receipt = published.receipt
    was_sent = receipt and receipt.version == card.version and receipt.thumbnail == digest(thumbnail)
    if was_sent and not card.thumbnail_chosen:
        return True
    # The client encodes it again on the way, and so does the registry.
    sent = make_thumbnail(thumbnail)
    return published.thumbnail in (sent, make_thumbnail(sent))


def _as_listed(card: App, draft: Draft, changed: bool) -> Publication:
    is_held = card.status == "held"
    warnings = [HELD_WARNING, *draft.app.warnings] if is_held else draft.app.warnings
    return Publication(card.id, card.slug, card.version, card.sha256, warnings, changed, held=is_held)


async def _upload_once(publisher: Publisher, draft: Draft, listing: ListingChanges, latest: int) -> Publication:
    """A reply can be lost, and an earlier attempt can arrive late. Neither may make a second version."""
    try:
        return await _upload(publisher, draft, replace(listing, after_version=latest))
    except RegistryError as error:
        if error.status not in _MAY_HAVE_ARRIVED:
            raise
        arrived = await _card_if_arrived(publisher, draft, listing, latest)
        if arrived:
            return _as_listed(arrived, draft, changed=True)
        if error.status != 409:
            raise
    return await _upload(publisher, draft, listing)  # another version came between, as it may


async def _card_if_arrived(publisher: Publisher, draft: Draft, listing: ListingChanges, latest: int) -> App | None:
    client = publisher.client
    with suppress(RegistryError, TimeoutError):
        async with asyncio.timeout(REQUEST_SECONDS):
            card = await find_existing.own_app(client, publisher.key, draft.app.manifest.id)
            if card is None or card.version <= latest:
                return None
            published = await find_existing.load(client, publisher.key, card, {})
            if await _is_published_already(client, published, draft, listing):
                return card
    return None


async def _upload(publisher: Publisher, draft: Draft, listing: ListingChanges) -> Publication:
    reply = await publisher.client.publish(
        as_bundle(draft.app),
        creator_key=publisher.key,
        creator_name=listing.creator_name,
        thumbnail=draft.thumbnail,
        tags=listing.tags,
        tasks=listing.tasks,
        license=listing.license,
        changelog=listing.changelog,
        nsfw=listing.nsfw,
        version=listing.version,
        after_version=listing.after_version,
        progress=publisher.progress,
    )
    return Publication(reply.id, reply.slug, reply.version, reply.sha256, reply.warnings, changed=True, held=reply.held)


def _remember(registry: str, result: Publication, draft: Draft, published: PublishedApp | None) -> None:
    receipts.keep(registry, draft, result.version, published.receipt if published else None)
    if draft.options.creator_name:
        identity.remember_creator_name(draft.options.creator_name)
