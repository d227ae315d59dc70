"""Installs apps from a registry into the local store. Their dependencies are never installed here."""

import asyncio
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from ...bundle.errors import InvalidApp
from ...bundle.fields import one_line
from ...bundle.public import checked
from ...client import Download, NotAllowed, RegistryClient, RegistryError
from ...client.allowlist import base_url, own_registry, require_allowed
from ...disk import long_path
from . import app_folders
from .app_store import AppStore
from .folder import MANIFEST, LocalApp, is_from_registry, read_app


async def install(
    client: RegistryClient, store: AppStore, ref: str, *, allow_reach: bool | Collection[str] = False
) -> LocalApp:
    """Download an app and store it. Raises `Conflict` if it is already there.

    An app with reach raises `ConsentNeeded`, unless `allow_reach` is true or has the identities of its findings.
    """
    download = await client.download(ref)
    return await asyncio.to_thread(store.install, download, allow_reach=allow_reach)


async def import_app(
    client: RegistryClient, store: AppStore, app_id: str, slug: str | None, version: int | None
) -> tuple[LocalApp, Download]:
    """Install as the panel's importer does, which records `slug` and `version` as they are given.

    Nobody has been asked, so an app with reach asks at its first run.
    """
    ref = f"{app_id}@{version}" if version else app_id
    try:
        download = await client.download(ref)
    except RegistryError as error:
        if error.status != 404 or not version:
            raise
        download = await client.download(app_id)
        download.bundle.warnings.append(f"The registry has no version {version}: this is {download.version}.")
    content = await asyncio.to_thread(checked, download.bundle)
    app = await asyncio.to_thread(app_folders.put_download, store.root, download, content)
    given = app_folders.publication(app.id, one_line(slug) if slug else download.app.slug, version or download.version)
    if given["published"] != app.manifest["published"]:
        app = await asyncio.to_thread(app_folders.change, store.root, app.id, local=given)
    return app, download


def origin_of(client: RegistryClient, app: LocalApp) -> RegistryClient:
    """Return a client for the registry that an app was installed from."""
    if not is_from_registry(app):
        raise InvalidApp(f'"{app.name}" was made here, not installed from a registry')
    return client.at(app.registry or client.url)


async def find_update(client: RegistryClient, app: LocalApp) -> Download | None:
    """Return the version to move to, for `AppStore.install(upgrade=True)`, or None if the app is at the latest.

    It asks the registry that the app came from, which must be on `client`'s allowlist.
    """
    async with origin_of(client, app) as origin:
        card = await origin.get(app.id)
        # The manifest's version proves nothing: the panel raises it without fetching.
        if card.version == app.version and card.sha256 in (None, app.sha256):
            return None
        return await origin.download(app.id)


def app_or_folder(store: AppStore, ref: str) -> LocalApp:
    """Return a stored app, or else a folder. Anyone may have written that, so its registry must be an allowed one."""
    folder = long_path(Path(ref))
    if not (folder / MANIFEST).is_file() or app_folders.matching(store.root, ref):
        return store.get(ref)
    app = read_app(folder)
    if not app.registry:
        return app
    try:
        return replace(app, registry=require_allowed(app.registry, base_url(own_registry())))
    except NotAllowed:
        return replace(app, registry=None)
