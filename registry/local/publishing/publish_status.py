"""How an app in the store stands to what its author has published."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

from ...bundle import jsonio
from ...bundle.errors import AppError
from ...bundle.fields import caseless
from ...bundle.jsonio import member
from ...bundle.model import CheckedApp
from ...client import App, RegistryClient, identity
from ..packing.draft import Told
from ..packing.pack import make_draft
from ..packing.sources import digest
from ..store import app_folders
from ..store.app_store import AppStore
from ..store.folder import LocalApp, is_from_registry, read_checked, read_state
from . import find_existing
from .publish import Publication

_SECONDS = 5


@dataclass(frozen=True)
class Target:
    """Where a publish would go: into `listing`, or else into a new app, unless the author chooses a namesake."""

    id: str
    listing: App | None = None
    namesakes: list[App] = field(default_factory=list)
    published: CheckedApp | None = None  # the listing's latest version
    public_samples: list[str] = field(default_factory=list)  # the digests of those that any version gives out


async def target_of(client: RegistryClient, store: AppStore, app: LocalApp, chosen_id: str | None = None) -> Target:
    draft, _ = await make_draft([app.path], Told(app_id=chosen_id), None, None)
    key = await asyncio.to_thread(identity.creator_key, client.url)
    found, draft = await find_existing.find(client, key, draft)
    if found:
        return Target(found.card.id, found.card, [], found.app, await client.public_samples(found.card.id, key))
    taken = {_registry_id(other) for other in await asyncio.to_thread(store.apps) if not is_from_registry(other)}
    own = (await find_existing.own_apps(client, key, [])).values()
    alike = [card for card in own if caseless(card.name) == caseless(app.name) and card.id not in taken]
    return Target(draft.app.manifest.id, namesakes=alike)


def given_links(content: CheckedApp, published: CheckedApp | None) -> dict[str, str]:
    """The links that were given at a publish and are not in the app itself, by the names that `publish` takes."""
    if published is None:
        return {}
    own = {model.path: model.link for model in content.needs.models}
    links = {}
    for model in published.needs.models:
        if model.path in own and model.link not in (None, own[model.path]):
            links[model.path] = model.link or ""
        elif model.path not in own and not model.uses:
            links[f"{model.folder}/{model.path}" if model.folder else model.path] = model.link or ""
    return links


async def listing_now(client: RegistryClient, app: LocalApp) -> App | None:
    """For a page that should not wait: None also if the registry is slow."""
    with suppress(AppError, TimeoutError):
        if key := await asyncio.to_thread(identity.existing_key, client.url):
            async with asyncio.timeout(_SECONDS):
                return (await find_existing.own_apps(client, key, [_registry_id(app)])).get(_registry_id(app))
    return None


async def latest_version(client: RegistryClient, app_id: str) -> int | None:
    """0 if the registry does not have the app, and None if it does not answer soon."""
    with suppress(AppError, TimeoutError):
        key = await asyncio.to_thread(identity.creator_key, client.url)
        async with asyncio.timeout(_SECONDS):
            card = (await find_existing.own_apps(client, key, [app_id])).get(app_id)
        return card.version if card else 0
    return None


def content_digest(app: LocalApp) -> str:
    content = read_checked(app)
    parts = [content.manifest.model_copy(update={"edited": None}).as_json(), content.prompt]
    return digest(jsonio.dumps(parts) + (app.thumbnail() or b""))


def note(store: AppStore, app: LocalApp, result: Publication, published_content: str) -> None:
    local = app_folders.publication(result.id, result.slug, result.version)
    app_folders.change(store.root, app.id, local=local, state={"published_content": published_content})


def differs_from_published(app: LocalApp) -> bool | None:
    """None if it was not published from the tab."""
    known = read_state(app.path).get("published_content")
    return None if known is None else known != content_digest(app)


def _registry_id(app: LocalApp) -> str:
    return str(member(app.manifest, "published").get("registryId") or app.id).lower()
