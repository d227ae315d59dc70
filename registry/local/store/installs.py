"""From a registry to the local store. Dependencies are never installed."""

import asyncio
from dataclasses import replace
from pathlib import Path

from ...bundle.dependencies.requirements import Needs
from ...bundle.errors import AppError, InvalidApp
from ...bundle.fields import one_line
from ...bundle.public import checked
from ...client import Download, NotAllowed, RegistryClient, RegistryError
from ...client.allowlist import base_url, own_registry, require_allowed
from ...disk import long_path
from . import app_folders
from .app_store import AppStore
from .folder import MANIFEST, LocalApp, is_from_registry, read_app, read_checked


async def install(client: RegistryClient, store: AppStore, ref: str) -> LocalApp:
    """Download an app and store it. Raises `Conflict` if it is already there."""
    return await asyncio.to_thread(store.install, await client.download(ref))


async def import_app(
    client: RegistryClient, store: AppStore, app_id: str, slug: str | None, version: int | None
) -> tuple[LocalApp, Download]:
    """As the panel's importer does: `slug` and `version` are recorded as given, even if only the latest is kept."""
    try:
        download = await client.download(f"{app_id}@{version}" if version else app_id)
    except RegistryError as error:
        if error.status != 404 or not version:
            raise
        download = await client.download(app_id)
        download.bundle.warnings.append(f"The registry has no version {version}: this is {download.version}.")
    app = await asyncio.to_thread(store.install, download)
    given = app_folders.publication(app.id, one_line(slug) if slug else download.app.slug, version or download.version)
    if given["published"] != app.manifest["published"]:
        app = await asyncio.to_thread(app_folders.change, store.root, app.id, local=given)
    return app, download


def origin_of(client: RegistryClient, app: LocalApp) -> RegistryClient:
    if not is_from_registry(app):
        raise InvalidApp(f'"{app.name}" was made here, not installed from a registry')
    return client.at(app.registry or client.url)


async def find_update(client: RegistryClient, app: LocalApp) -> Download | None:
    """The version to move to, for `AppStore.install(upgrade=True)`, or None if the app is at the latest.

    It asks the registry that the app came from, which must be on `client`'s allowlist.
    """
    async with origin_of(client, app) as origin:
        card = await origin.get(app.id)
        # The manifest's version proves nothing: the panel raises it without fetching.
        if card.version == app.version and card.sha256 in (None, app.sha256):
            return None
        return await origin.download(app.id)


def new_needs(app: LocalApp, update: Download) -> Needs:
    """The models and packs that an update needs and the installed version did not, with all its classes."""
    new = checked(update.bundle).needs
    try:
        old = read_checked(app).needs
    except AppError:  # a damaged app is one that an update should mend
        old = new
    had = {(model.path, model.folder, model.link) for model in old.models}
    models = [model for model in new.models if (model.path, model.folder, model.link) not in had]
    return Needs(models, [pack for pack in new.node_packs if pack not in old.node_packs], new.node_classes)


def app_or_folder(store: AppStore, ref: str) -> LocalApp:
    """A stored app, or else a folder, which anyone may have written: its registry counts only if it is allowed."""
    folder = long_path(Path(ref))
    if not (folder / MANIFEST).is_file() or app_folders.matching(store.root, ref):
        return store.get(ref)
    app = read_app(folder)
    try:
        return replace(app, registry=app.registry and require_allowed(app.registry, base_url(own_registry())))
    except NotAllowed:
        return replace(app, registry=None)
