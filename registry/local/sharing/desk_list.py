"""What the owner's phone may install, and the list of the other apps, which wait for the owner at the desk."""

import asyncio
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, TypeAdapter, ValidationError

from ... import disk
from ...bundle.dependencies.requirements import Needs
from ...bundle.errors import AppError, Conflict
from ...bundle.fields import split_version
from ...bundle.model import CheckedApp
from ...bundle.public import checked
from ...client import Download, refs
from ...client.allowlist import base_url, own_registry
from ...client.client import other_registry
from ...comfyui.connection import ComfyUI
from ..setup import missing
from ..store import app_folders, lock
from ..store.app_store import AppStore
from ..store.folder import LocalApp

MAX_WAITING = 100
_FILE = ".comfy-apps-desk.json"


class UnreadableList(AppError):
    """The list's file is damaged."""


class WaitingApp(BaseModel):
    """A WaitingApp is an app of a registry that the owner chose on their phone."""

    id: str
    slug: str
    name: str
    registry: str
    version: int | None = None  # only if the owner named one

    @property
    def ref(self) -> str:
        """The REF by which `comfy-apps install` finds it."""
        ref = self.id
        if self.registry != base_url(own_registry()):
            ref = f"{self.registry}/apps/{self.slug}"
        if self.version:
            ref += f"@{self.version}"
        return ref


_LIST = TypeAdapter(list[WaitingApp])


def why_at_the_desk(content: CheckedApp, lacks: Needs | None) -> str | None:
    """Return why a phone may not install an app, or None if it may. `lacks` is None if ComfyUI did not answer."""
    if content.reach:
        return "this app reaches beyond ComfyUI's own folders, so it can be installed only at the desk"
    if lacks is None:
        return "ComfyUI did not say whether it can run this app, so it can be installed only at the desk"
    if not lacks.is_empty:
        return "this app needs models or nodes that are not here, so it can be installed only at the desk"
    return None


async def install_from_phone(store: AppStore, comfyui: ComfyUI, download: Download, pin: bool) -> LocalApp:
    """Install an app that is ready here and has no reach. The very bundle that would be stored is judged."""
    content = await asyncio.to_thread(checked, download.bundle)
    [lacks] = await missing.find_for_each(comfyui, [content])
    reason = why_at_the_desk(content, lacks)
    if reason:
        raise Conflict(reason)
    app = await asyncio.to_thread(store.install, download, pin=pin)
    await asyncio.to_thread(drop, store.root, app.id)
    return app


async def add(root: Path, ref: str) -> WaitingApp:
    """Put the app that a REF or a link names on the list."""
    registry, ref = refs.locate(ref)
    async with other_registry(registry) as client:
        card = await client.get(ref)
    _, version = split_version(ref)
    app = WaitingApp(id=card.id, slug=card.slug, name=card.name, registry=client.url, version=version)
    await asyncio.to_thread(_append, root, app)
    return app


def waiting(root: Path) -> list[WaitingApp]:
    """Return the list, oldest first, without the apps that have been installed since."""
    with lock.reading(root):
        return [app for app in _read(root) if not app_folders.has(root, app.id)]


def drop(root: Path, app_id: str) -> None:
    """Take an app off the list, if it is there. A list that cannot be read is left for `waiting` to report."""
    with lock.writing(root), suppress(UnreadableList):
        listed = _read(root)
        others = [app for app in listed if app.id != app_id]
        if others != listed:
            _write(root, others)


def _append(root: Path, new: WaitingApp) -> None:
    with lock.writing(root):
        if app_folders.has(root, new.id):
            raise Conflict("this app is installed already")
        others = [app for app in waiting(root) if app.id != new.id]
        if len(others) >= MAX_WAITING:
            raise Conflict("the list for the desk is full: install or remove some of its apps there")
        _write(root, [*others, new])


def _read(root: Path) -> list[WaitingApp]:
    try:
        return _LIST.validate_json((root / _FILE).read_bytes())
    except FileNotFoundError:
        return []
    except ValidationError:
        raise UnreadableList(f"the list for the desk cannot be read: mend or delete {root / _FILE}") from None


def _write(root: Path, apps: list[WaitingApp]) -> None:
    disk.write_file(root / _FILE, _LIST.dump_json(apps, indent=2))
