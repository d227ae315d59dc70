"""Tells how an installed app stands to its registry's versions, and what another version would change."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from ...bundle.dependencies.requirements import Needs
from ...bundle.diff import AppDiff, diff_apps
from ...bundle.errors import AppError, Conflict, NotFound
from ...bundle.fields import excerpt, split_version
from ...bundle.model import CheckedApp
from ...bundle.public import checked
from ...bundle.reach.findings import Reach
from ...client import Download, RegistryClient, RegistryError, Version, refs
from ...client.client import other_registry
from . import app_folders, consent
from .app_store import AppStore
from .folder import LocalApp, is_from_registry, read_checked, stated_version
from .installs import origin_of

_STATUS_SECONDS = 3  # a list of apps does not wait long for its marks
_REQUESTS_AT_ONCE = 8


@dataclass(frozen=True)
class VersionStatus:
    mark: Literal["current", "update", "yanked", "removed"]
    latest: int | None = None


@dataclass(frozen=True)
class AppVersion:
    version: object  # as it is stated
    content: CheckedApp


@dataclass(frozen=True)
class VersionChanges:
    """These are the differences between an installed version and another."""

    versions: list[Version]  # all that the registry has
    changelogs: dict[int, str]  # of the versions that it gains, oldest first
    needs: Needs  # the models and packs that are new, with all the node classes
    diff: AppDiff
    content: CheckedApp  # of the other version
    pending: list[Reach]  # what of its reach is not allowed yet

    @property
    def needs_more(self) -> bool:
        return bool(self.needs.models or self.needs.node_packs or self.needs.credits)


async def version_statuses(client: RegistryClient, apps: Sequence[LocalApp]) -> dict[str, VersionStatus]:
    """Return each app's status by its id, for those whose registry answers in time."""
    statuses: dict[str, VersionStatus] = {}
    turns = asyncio.Semaphore(_REQUESTS_AT_ONCE)

    async def ask(app: LocalApp) -> None:
        with suppress(AppError):
            async with turns, origin_of(client, app) as origin:
                statuses[app.id] = await _status(origin, app)

    with suppress(TimeoutError):
        async with asyncio.timeout(_STATUS_SECONDS):
            await asyncio.gather(*(ask(app) for app in apps if app.registry))
    return statuses


async def version_changes(app: LocalApp, download: Download) -> VersionChanges:
    async with other_registry(download.registry) as origin:
        versions = await _list_versions(origin, app.id)
    changelogs = {}
    for version in reversed(versions):
        is_gained = (app.version or 0) < version.version <= download.version
        if is_gained and version.changelog:
            changelogs[version.version] = version.changelog

    new = await asyncio.to_thread(checked, download.bundle)
    try:
        old = await asyncio.to_thread(read_checked, app)
    except AppError:  # a damaged app is one that another version should mend
        old = new
    diff = await asyncio.to_thread(diff_apps, old, new)
    pending = await asyncio.to_thread(consent.pending_for_install, app.path, new)
    return VersionChanges(versions, changelogs, _new_needs(old.needs, new.needs), diff, new, pending)


async def fetch_pair(store: AppStore, old_ref: str, new_ref: str | None) -> tuple[AppVersion, AppVersion]:
    """Return two versions to compare. The old one is by default the installed one, and the new one the latest."""
    name, version = split_version(old_ref)
    is_installed = bool(await asyncio.to_thread(app_folders.matching, store.root, name))
    if version is None and is_installed:
        app = await asyncio.to_thread(store.get, name)
        old = AppVersion(stated_version(app), await asyncio.to_thread(read_checked, app))
    elif version is None and new_ref is None:
        raise NotFound(f'"{excerpt(name)}" is not installed: name the version to start from, as REF@1')
    else:
        old = await _fetch_version(store, old_ref)
    return old, await _fetch_version(store, new_ref or name)


async def _fetch_version(store: AppStore, ref: str) -> AppVersion:
    """Download a version. An installed app is asked for at its own registry, and can be named as it is here."""
    name, version = split_version(ref)
    matches = await asyncio.to_thread(app_folders.matching, store.root, name)
    if any(is_from_registry(app) for app in matches):
        app = await asyncio.to_thread(store.get, name)
        async with RegistryClient() as client, origin_of(client, app) as origin:
            download = await origin.download(f"{app.id}@{version}" if version else app.id)
    else:
        registry, ref = refs.locate(ref)
        async with other_registry(registry) as client:
            download = await client.download(ref)
    return AppVersion(download.version, await asyncio.to_thread(checked, download.bundle))


def replaced_by(store: AppStore, download: Download) -> LocalApp | None:
    """Return the installed app that a chosen version would replace. Only a version of the same app can."""
    for app in app_folders.matching(store.root, download.app.id):
        if not is_from_registry(app):
            raise Conflict(f'app id already exists: "{app.name}" was made here, so no version is installed over it')
        if app.registry not in (None, download.registry):
            raise Conflict(f'app id already exists: "{app.name}" is installed from {app.registry}')
        return app
    return None


async def _list_versions(origin: RegistryClient, app_id: str) -> list[Version]:
    """Return the versions, newest first. The Worker keeps none."""
    try:
        return await origin.versions(app_id)
    except RegistryError as error:
        if error.status != 404:
            raise
        return []


async def _status(origin: RegistryClient, app: LocalApp) -> VersionStatus:
    try:
        card = await origin.get(app.id)
    except RegistryError as error:
        if error.status != 404:
            raise
        return VersionStatus("removed")
    if card.version == app.version:
        return VersionStatus("current", card.version)
    for version in await _list_versions(origin, app.id):
        if version.version == app.version and version.withdrawn:
            return VersionStatus("removed", card.version)
        if version.version == app.version and version.yanked:
            return VersionStatus("yanked", card.version)
    return VersionStatus("update", card.version)


def _new_needs(old: Needs, new: Needs) -> Needs:
    had = {(model.path, model.folder, model.link) for model in old.models}
    models = [model for model in new.models if (model.path, model.folder, model.link) not in had]
    packs = [pack for pack in new.node_packs if pack not in old.node_packs]
    return Needs(models, packs, new.node_classes)
