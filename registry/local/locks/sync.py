"""A sync makes this machine match a lock file. It removes nothing, and is safe to interrupt and repeat."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Literal

from ... import disk
from ...bundle.errors import AppError, Conflict
from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp
from ...bundle.public import checked
from ...bundle.reach.findings import Reach, describe
from ...client import Download
from ...client.allowlist import base_url, own_registry, require_allowed
from ...client.client import other_registry
from ...comfyui.connection import ComfyUI
from ...comfyui.jobs import Progress
from ..publishing.publish_status import differs_from_published
from ..setup import joint
from ..setup.joint import JointPlan
from ..setup.plan import PlanItem
from ..setup.planner import WantedApp
from ..store import advisories, advisory_records, app_folders, consent, versions
from ..store.app_store import AppStore
from ..store.folder import LocalApp, is_from_registry, read_checked, stated_version
from .lock_file import LockedApp, LockFile
from .resolve import published_version

_APPS_AT_ONCE = 6


@dataclass(frozen=True)
class AppStep:
    """An AppStep says how one locked app stands here. `reach` is what installing it needs the user's consent to."""

    locked: LockedApp
    state: Literal["here", "missing", "failed"]
    note: str = ""
    warnings: list[str] = field(default_factory=list)
    reach: list[Reach] = field(default_factory=list)
    content: CheckedApp | None = None
    installed: LocalApp | None = None
    download: Download | None = None

    @property
    def id(self) -> str:
        return self.locked.id

    @property
    def slug(self) -> str:
        """The registry's word counts for more than the lock file's, which could pass one app off as another."""
        if self.download:
            return self.download.app.slug
        if self.installed and self.installed.slug:
            return self.installed.slug
        return self.locked.slug

    @property
    def reach_lines(self) -> list[str]:
        prompt = self.content.prompt if self.content else {}
        return [describe(finding, prompt) for finding in self.reach]

    @property
    def spends_credits(self) -> bool:
        return self.content is not None and self.content.needs.credits

    def as_json(self) -> Json:
        return {
            "id": self.id,
            "slug": self.slug,
            "registry": self.locked.registry,
            "version": self.locked.version,
            "state": self.state,
            "note": self.note,
            "spends_credits": self.spends_credits,
            "reach": [finding.as_json() for finding in self.reach],
            "reach_lines": self.reach_lines,
            "reach_identities": sorted(consent.identities_of(self.reach)),
        }


@dataclass(frozen=True)
class SyncPlan:
    """A SyncPlan has a step for each app of a lock file, and one `setup` for all of them that did not fail."""

    apps: list[AppStep]
    setup: JointPlan
    lock_notes: list[str]

    @property
    def ready(self) -> bool:
        return self.setup.ready and all(step.state == "here" for step in self.apps)

    @property
    def notes(self) -> list[str]:
        of_apps = [warning for step in self.apps for warning in step.warnings]
        return [*self.lock_notes, *of_apps, *self.setup.notes]

    def as_json(self) -> Json:
        apps = [step.as_json() for step in self.apps]
        return {**self.setup.as_json(), "ready": self.ready, "notes": self.notes, "apps": apps}


async def plan_sync(lock: LockFile, store: AppStore, comfyui: ComfyUI, progress: Progress | None = None) -> SyncPlan:
    """Return what matching a lock file takes. It changes nothing, and asks a registry only about what is not here."""
    installed = {app.id: app for app in await asyncio.to_thread(store.apps)}
    turns = asyncio.Semaphore(_APPS_AT_ONCE)

    async def plan_step(locked: LockedApp) -> AppStep:
        try:
            async with turns:
                return await _plan_step(locked, installed.get(locked.id), store)
        except AppError as error:
            return AppStep(locked, "failed", _as_note(str(error)))

    steps = await asyncio.gather(*map(plan_step, lock.apps))
    wanted = [_wanted(step, step.content, store) for step in steps if step.content]
    setup = await joint.plan_joint(wanted, comfyui, progress)
    return SyncPlan(steps, setup, _notes_on(lock, setup))


async def run_sync(
    plan: SyncPlan,
    store: AppStore,
    comfyui: ComfyUI,
    *,
    apps: Collection[str],
    items: Collection[PlanItem],
    own_files: Collection[PlanItem] = (),
    allow_reach: Collection[str] = (),
    progress: Progress | None = None,
) -> SyncPlan:
    """Install the `apps` with these ids and then the `items`, and return the plan as it stands afterwards.

    `allow_reach` has the identities of the findings that the user allows. An app that fails does not stop the rest,
    and nothing is fetched for one that is not installed.
    """
    steps = []
    new_apps = []
    for step in plan.apps:
        if step.state == "missing" and step.id in apps:
            step = await asyncio.to_thread(_install, step, store, allow_reach)
            if step.state == "here" and step.installed:
                new_apps.append(step.installed)
        steps.append(step)
    await advisories.refresh(new_apps)  # so that not even the first run of a harmful app starts unasked

    for_installed = plan.setup.only({step.id for step in steps if step.state == "here"})
    setup = await joint.run_joint(for_installed, items, comfyui, own_files=own_files, progress=progress)
    return replace(plan, apps=steps, setup=setup)


async def _plan_step(locked: LockedApp, installed: LocalApp | None, store: AppStore) -> AppStep:
    step = None
    if installed:
        step = await asyncio.to_thread(_step_if_here, locked, installed)
    if step is None:
        step = await _step_to_install(locked, store)
    assert step.content
    pins = locked.pins
    contradicted = [model.path for model in step.content.needs.models if pins.contradicts(model)]
    if contradicted:
        raise Conflict(f"the lock file names another file than the app does for {', '.join(contradicted)}")
    return step


def _step_if_here(locked: LockedApp, app: LocalApp) -> AppStep | None:
    """Return the step for an app that needs no download, or else None."""
    if not is_from_registry(app):
        if published_version(app) != locked.version or differs_from_published(app):
            raise Conflict(f'"{app.name}" was made here, so no version is installed over it')
        warning = f"{app.slug} was made here, and stays as it is."
        return AppStep(locked, "here", warnings=[warning], content=read_checked(app), installed=app)
    if (app.version, app.sha256) != (locked.version, locked.sha256):
        return None
    try:
        content = read_checked(app)
    except AppError:  # it is damaged, and is installed afresh
        return None
    advisory = advisory_records.last_known(app)
    warnings = [advisory.sentence(app.slug or app.name)] if advisory else []
    return AppStep(locked, "here", warnings=warnings, content=content, installed=app)


async def _step_to_install(locked: LockedApp, store: AppStore) -> AppStep:
    registry = require_allowed(locked.registry, base_url(own_registry()))
    async with other_registry(registry) as client:
        download = await client.download(f"{locked.id}@{locked.version}")
        if download.sha256 != locked.sha256:
            raise Conflict(f"the registry's version {locked.version} does not have the digest in the lock file")
        found = await client.advisories([(locked.id, locked.version)])

    slug = download.app.slug
    warnings = [advisory.sentence(slug) for advisory in found or ()]
    warnings += [f"{slug}: {warning}" for warning in download.bundle.warnings]
    if slug != locked.slug:
        warnings.append(f"What the lock file calls {locked.slug} is {slug} on its registry.")
    replaced = await asyncio.to_thread(versions.replaced_by, store, download)
    note = f"It replaces version {stated_version(replaced)}." if replaced else ""
    content = await asyncio.to_thread(checked, download.bundle)
    reach = consent.pending_for_install(store.root / locked.id, content)
    return AppStep(locked, "missing", note, warnings, reach, content, replaced, download)


def _wanted(step: AppStep, content: CheckedApp, store: AppStore) -> WantedApp:
    """Return the app as the planner takes it. One that is still to be installed is described as it will be."""
    if step.installed and not step.download:
        return WantedApp(step.installed, content, step.locked.pins)
    manifest = content.manifest.as_json() | app_folders.publication(step.id, step.slug, step.locked.version)
    return WantedApp(LocalApp(store.root / step.id, manifest, step.locked.registry), content, step.locked.pins)


def _install(step: AppStep, store: AppStore, allow_reach: Collection[str]) -> AppStep:
    assert step.download
    try:
        replaced = versions.replaced_by(store, step.download)  # again, since the plan may be old
        is_pinned = replaced is not None and replaced.pinned
        app = store.install(step.download, upgrade=bool(replaced), pin=is_pinned, allow_reach=allow_reach)
    except AppError as error:
        return replace(step, state="failed", note=_as_note(str(error)))
    except OSError as error:
        return replace(step, state="failed", note=_as_note(disk.describe_error(error)))
    return replace(step, state="here", note="", reach=[], installed=app)


def _notes_on(lock: LockFile, setup: JointPlan) -> list[str]:
    notes = []
    if lock.comfyui and setup.comfyui_version and lock.comfyui != setup.comfyui_version:
        notes.append(
            f"The lock file was made with ComfyUI {lock.comfyui}, and this is {setup.comfyui_version}, "
            "so results may differ."
        )
    if not setup.is_local and any(app.models for app in lock.apps):
        notes.append("ComfyUI's folders are not on this machine, so the models that it has are checked by name alone.")
    return notes


def _as_note(cause: str) -> str:
    return f"{cause[:1].upper()}{cause[1:]}."
