"""How an installed app stands to its registry's versions, and what another version would change."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from ...bundle.dependencies.requirements import Needs
from ...bundle.errors import AppError, Conflict
from ...bundle.fields import excerpt
from ...bundle.model import CheckedApp, FormInput
from ...bundle.public import checked
from ...client import Download, RegistryClient, RegistryError, Version
from ...client.client import other_registry
from . import app_folders
from .app_store import AppStore
from .folder import LocalApp, is_from_registry, read_checked
from .installs import new_needs, origin_of

_SECONDS, _AT_ONCE = 3, 8  # a list of apps does not wait long for its marks
_COMPARED = {
    "label": "label",
    "takes": "kind",
    "default": "default",
    "min": "minimum",
    "max": "maximum",
    "choices": "choices",
}


@dataclass(frozen=True)
class Standing:
    mark: Literal["current", "update", "yanked", "removed"]
    latest: int | None = None


@dataclass(frozen=True)
class News:
    versions: list[Version]  # all that the registry has
    changelogs: dict[int, str]  # of the versions that it gains, oldest first
    needs: Needs  # those that it did not have
    inputs: list[str]  # a sentence for each that changes

    @property
    def needs_more(self) -> bool:
        return bool(self.needs.models or self.needs.node_packs or self.needs.credits)


async def standings(client: RegistryClient, apps: Sequence[LocalApp]) -> dict[str, Standing]:
    """By id, for those apps whose registry answers in time."""
    found, turns = dict[str, Standing](), asyncio.Semaphore(_AT_ONCE)

    async def ask(app: LocalApp) -> None:
        with suppress(AppError):
            async with turns, origin_of(client, app) as origin:
                found[app.id] = await _standing(origin, app)

    with suppress(TimeoutError):
        async with asyncio.timeout(_SECONDS):
            await asyncio.gather(*(ask(app) for app in apps if app.registry))
    return found


async def history(origin: RegistryClient, app_id: str) -> list[Version]:
    """Newest first. The Worker keeps none."""
    try:
        return await origin.versions(app_id)
    except RegistryError as error:
        if error.status != 404:
            raise
        return []


async def news(app: LocalApp, download: Download) -> News:
    async with other_registry(download.registry) as origin:
        listed = await history(origin, app.id)
    gained = [one for one in listed if (app.version or 0) < one.version <= download.version]
    inputs = []
    with suppress(AppError):  # a damaged app is one that another version should mend
        inputs = _changed_inputs(await asyncio.to_thread(read_checked, app), checked(download.bundle))
    changelogs = {one.version: one.changelog for one in reversed(gained) if one.changelog}
    return News(listed, changelogs, await asyncio.to_thread(new_needs, app, download), inputs)


def replaced_by(store: AppStore, download: Download) -> LocalApp | None:
    """The installed app that a chosen version would replace. Only a version of the same app can."""
    for app in app_folders.matching(store.root, download.app.id):
        if not is_from_registry(app):
            raise Conflict(f'app id already exists: "{app.name}" was made here, so no version is installed over it')
        if app.registry not in (None, download.registry):
            raise Conflict(f'app id already exists: "{app.name}" is installed from {app.registry}')
        return app
    return None


async def _standing(origin: RegistryClient, app: LocalApp) -> Standing:
    try:
        card = await origin.get(app.id)
    except RegistryError as error:
        if error.status != 404:
            raise
        return Standing("removed")
    if card.version == app.version:
        return Standing("current", card.version)
    own = next((one for one in await history(origin, app.id) if one.version == app.version), None)
    return Standing(
        "update" if own is None else "removed" if own.withdrawn else "yanked" if own.yanked else "update", card.version
    )


def _changed_inputs(old: CheckedApp, new: CheckedApp) -> list[str]:
    def told(item: FormInput, what: str) -> str:
        return f'"{excerpt(item.label)}" {what}'

    changes = [told(item, "is gone") for key, item in old.fields.items() if key not in new.fields]
    for key, item in new.fields.items():
        if (was := old.fields.get(key)) is None:
            changes.append(told(item, "is new"))
        elif differing := [word for name, word in _COMPARED.items() if getattr(was, name) != getattr(item, name)]:
            changes.append(told(was, f"changes its {', '.join(differing)}"))
    return changes
