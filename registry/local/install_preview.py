"""What a user is shown about a registry's app before they install it."""

import asyncio
from dataclasses import dataclass

from ..bundle.dependencies.requirements import Needs
from ..bundle.model import CheckedApp
from ..bundle.public import checked
from ..bundle.reach.findings import Reach
from ..client import App, RegistryClient, identity
from ..comfyui.connection import ComfyUI
from .setup import missing
from .store import app_folders, consent
from .store.app_store import AppStore


@dataclass(frozen=True)
class InstallPreview:
    """An InstallPreview describes one version of an app, and how it stands with this machine."""

    card: App
    content: CheckedApp
    pending: list[Reach]  # what of its reach is not allowed yet
    needs: Needs
    lacks: Needs | None  # None if ComfyUI could not be asked
    unused_models: list[str]  # the paths of those that a run would not load
    is_installed: bool
    is_starred: bool


async def preview_install(
    client: RegistryClient, store: AppStore, comfyui: ComfyUI, app_id: str, version: int | None
) -> InstallPreview:
    """Return the preview of that version of an app, or else of its latest."""
    card = await client.get(app_id)
    is_earlier = version not in (None, card.version)
    # The bundle is always fetched, since the registry's word on reach does not count.
    download = await client.download(f"{card.id}@{version}" if is_earlier else card.id)
    app = await asyncio.to_thread(checked, download.bundle)
    if download.version != card.version:
        card = _card_of_version(card, app, download.version)

    [lacks] = await missing.find_for_each(comfyui, [app])
    unused = await missing.unused_models(comfyui, app) if lacks else []
    star_key = await asyncio.to_thread(identity.star_key)
    return InstallPreview(
        card=card,
        content=app,
        pending=await asyncio.to_thread(consent.pending_for_install, store.root / card.id, app),
        needs=app.needs,
        lacks=lacks,
        unused_models=[model.path for model in unused],
        is_installed=await asyncio.to_thread(app_folders.has, store.root, card.id),
        is_starred=await client.starred(card.id, star_key),
    )


def _card_of_version(latest: App, app: CheckedApp, version: int) -> App:
    """Return the card of an earlier version, made of its bundle, since the registry describes only the latest."""
    bundle_facts = {
        "version": version,
        "name": app.manifest.name,
        "description": app.manifest.description,
        "translations": app.manifest.translations,
        "vram_gb": app.deps.vram_gb,
        "download_size": app.deps.download_size,
        "license": None,
    }
    return latest.model_copy(update=bundle_facts)
