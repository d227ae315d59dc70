"""Tells how an app in the store stands to what its author has published."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

from ...bundle import jsonio
from ...bundle.errors import AppError
from ...bundle.jsonio import member
from ...bundle.model import CheckedApp
from ...client import App, RegistryClient, identity
from ...protocol.publish_options import PublishOptions
from ..packing.pack import make_draft
from ..packing.sources import digest
from ..store import app_folders
from ..store.app_store import AppStore
from ..store.folder import LocalApp, is_from_registry, read_checked, read_state
from ..store.state import AppState
from . import find_existing
from .publish import Publication

_SECONDS = 5


@dataclass(frozen=True)
class PublishTarget:
    """A publish would go into `listing`, or else into a new app, unless the author chooses one of the `namesakes`."""

    id: str
    listing: App | None = None
    namesakes: list[App] = field(default_factory=list)
    published: CheckedApp | None = None  # the listing's latest version
    public_samples: list[str] = field(default_factory=list)  # the digests of those that any version gives out


async def target_of(
    client: RegistryClient, store: AppStore, app: LocalApp, chosen_id: str | None = None
) -> PublishTarget:
    draft, _ = await make_draft([app.path], PublishOptions(app_id=chosen_id), None, None)
    key = await asyncio.to_thread(identity.creator_key, client.url)
    published, draft = await find_existing.find(client, key, draft)
    if published:
        card = published.card
        return PublishTarget(card.id, card, [], published.app, await client.public_samples(card.id, key))
    local_apps = await asyncio.to_thread(store.apps)
    of_other_apps = {_registry_id(other) for other in local_apps if not is_from_registry(other)}
    own = await find_existing.own_apps(client, key)
    namesakes = [card for card in find_existing.named(own.values(), app.name) if card.id not in of_other_apps]
    return PublishTarget(draft.app.manifest.id, namesakes=namesakes)


def given_links(content: CheckedApp, published: CheckedApp | None) -> dict[str, str]:
    """Return the links that were given at a publish and are not in the app, by the names that `publish` takes."""
    if published is None:
        return {}
    own_links = {model.path: model.link for model in content.needs.models}
    links = {}
    for model in published.needs.models:
        if model.path in own_links:
            if model.link and model.link != own_links[model.path]:
                links[model.path] = model.link
        elif not model.uses:  # it was added by hand
            name = f"{model.folder}/{model.path}" if model.folder else model.path
            links[name] = model.link or ""
    return links


async def listing_now(client: RegistryClient, app: LocalApp) -> App | None:
    """Return the app's card for a page that should not wait. It is also None if the registry is slow."""
    with suppress(AppError, TimeoutError):
        key = await asyncio.to_thread(identity.existing_key, client.url)
        if key:
            async with asyncio.timeout(_SECONDS):
                return await find_existing.own_app(client, key, _registry_id(app))
    return None


async def latest_version(client: RegistryClient, app_id: str) -> int | None:
    """Return an app's latest version: 0 if the registry does not have it, and None if that does not answer soon."""
    with suppress(AppError, TimeoutError):
        key = await asyncio.to_thread(identity.creator_key, client.url)
        async with asyncio.timeout(_SECONDS):
            card = await find_existing.own_app(client, key, app_id)
        return card.version if card else 0
    return None


def content_digest(app: LocalApp) -> str:
    """Return a digest of all that a publish would send. Apps store it, so its recipe must stay."""
    content = read_checked(app).with_manifest(edited=None)
    parts = [content.manifest.as_json(), content.prompt]
    return digest(jsonio.dumps(parts) + (app.thumbnail() or b""))


def record_publication(store: AppStore, app: LocalApp, result: Publication, published_content: str) -> None:
    local = app_folders.publication(result.id, result.slug, result.version)
    app_folders.change(store.root, app.id, local=local, state=AppState(published_content=published_content))


def differs_from_published(app: LocalApp) -> bool | None:
    """Return whether an app has changed since the tab published it, or None if the tab never did."""
    published_content = read_state(app.path).published_content
    if published_content is None:
        return None
    return published_content != content_digest(app)


def _registry_id(app: LocalApp) -> str:
    return str(member(app.manifest, "published").get("registryId") or app.id).lower()
