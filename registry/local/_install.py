"""From a registry to the local store. Dependencies are never installed."""

import asyncio

from ..bundle.errors import InvalidApp
from ..client import Download, RegistryClient
from ._folder import LocalApp, is_from_registry
from ._store import AppStore


async def install(client: RegistryClient, store: AppStore, ref: str) -> LocalApp:
    """Download an app and store it. Raises `Conflict` if it is already there."""
    return await asyncio.to_thread(store.install, await client.download(ref))


async def find_update(client: RegistryClient, app: LocalApp) -> Download | None:
    """The version to move to, for `AppStore.install(upgrade=True)`, or None if the app is at the latest.

    It asks the registry that the app came from, which must be on `client`'s allowlist.
    """
    if not is_from_registry(app):
        raise InvalidApp(f'"{app.name}" was made here, not installed from a registry')
    async with client.at(app.registry or client.url) as origin:
        card = await origin.get(app.id)
        # The manifest's version proves nothing: the panel raises it without fetching.
        if card.version == app.version and card.sha256 in (None, app.sha256):
            return None
        return await origin.download(app.id)
