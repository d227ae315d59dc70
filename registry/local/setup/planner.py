"""The planner works out what setting an app up would do. It changes nothing."""

import asyncio
import shutil
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ...bundle.dependencies.requirements import Model, NodePack, file_name
from ...bundle.errors import AppError
from ...bundle.jsonio import Json
from ...bundle.limits import MAX_DEPENDENCIES
from ...bundle.model import CheckedApp
from ...client.client import other_registry
from ...client.dependencies import fetch_sources
from ...comfyui import folders, manager
from ...comfyui.connection import ComfyUI
from ...comfyui.folders import Folders
from ...comfyui.jobs import Progress
from ...comfyui.manager import Manager
from ...protocol.sources import Sources, SourcesBody, WantedModel
from ..store import records
from ..store.folder import LocalApp, read_checked
from . import comfyui_items, input_files, missing, model_items, pack_items, pins, substitutes
from .input_files import InputFile
from .pins import Pins
from .plan import Plan, PlanItem


@dataclass(frozen=True)
class WantedApp:
    """A WantedApp is one to plan for. It need not be installed yet, and has `pins` if a lock file names it."""

    app: LocalApp
    content: CheckedApp
    pins: Pins | None = None

    @property
    def title(self) -> str:
        return self.app.slug or self.app.name

    @cached_property
    def pinned_content(self) -> CheckedApp:
        return self.pins.with_pack_versions(self.content) if self.pins else self.content

    @property
    def packs(self) -> list[NodePack]:
        return self.pinned_content.needs.node_packs


@dataclass
class Host:
    """A Host is what one ComfyUI has said of itself, for the plans of however many apps."""

    comfyui: ComfyUI
    object_info: Json
    has_all_classes: bool  # or only those of the apps
    folders: Folders
    system: comfyui_items.System
    _manager: Manager | None = None
    _was_asked_for_manager: bool = False

    async def manager(self) -> Manager | None:
        if not self._was_asked_for_manager:
            self._manager = await manager.find(self.comfyui)
            self._was_asked_for_manager = True
        return self._manager

    async def find_missing(self, content: CheckedApp) -> missing.MissingReport:
        """All definitions are slow to get, so they are read only once something seems to be missing."""
        report = await missing.find(self.comfyui, content, self.object_info)
        if report.lacks.is_empty or self.has_all_classes:
            return report
        self.object_info = await self.comfyui.object_info()
        self.has_all_classes = True
        return await missing.find(self.comfyui, content, self.object_info)


async def read_host(comfyui: ComfyUI, apps: list[CheckedApp] | None = None) -> Host:
    """Ask a ComfyUI about itself, and about the node classes of `apps`, or else about all."""
    classes = None
    if apps is not None:
        classes = {name for app in apps for name in app.needs.node_classes}
    object_info = await comfyui.object_info(classes)
    model_folders = await folders.read(comfyui)
    return Host(comfyui, object_info, classes is None, model_folders, await comfyui_items.read_system(comfyui))


async def plan_setup(app: LocalApp, *, comfyui: ComfyUI, progress: Progress | None = None) -> Plan:
    """Return what `run_setup` would install for an app, and what is here already. `progress` is told of hashing."""
    content = await asyncio.to_thread(read_checked, app)
    return await plan_app(WantedApp(app, content), await read_host(comfyui), progress)


async def plan_app(wanted: WantedApp, host: Host, progress: Progress | None) -> Plan:
    app = wanted.app
    records.note_apps_folder(app.path.parent)
    content = wanted.pinned_content
    report = await host.find_missing(content)
    object_info = host.object_info
    model_folders = host.folders
    system = host.system
    items, absent = await model_items.sort_models(content, report, object_info, model_folders, progress)
    if wanted.pins:
        absent_places = {(lack.model.path, lack.model.folder) for lack in absent}
        models = missing.wanted_models(content, object_info)
        present = [model for model in models if (model.path, model.folder) not in absent_places]
        changed = await pins.find_changed(present, wanted.pins, report, model_folders, progress)
        changed_places = {(lack.model.path, substitutes.folder_of(lack.model, model_folders)) for lack in changed}
        items = [item for item in items if (item.name, item.folder) not in changed_places]
        absent += changed

    notes = comfyui_items.notes(content, system)
    without_pack = pack_items.classes_without_pack(content, report.lacks)
    core_items = comfyui_items.items_for_classes(content, without_pack, system)
    core_classes = {item.name for item in core_items}
    classes = [name for name in without_pack if name not in core_classes][:MAX_DEPENDENCIES]
    to_fetch = absent
    if wanted.pins:
        to_fetch = [replace(lack, model=wanted.pins.complete(lack.model)) for lack in absent]
    sources = await ask_registry(app.registry, [lack.model for lack in to_fetch], classes, notes)
    offers = await model_items.items_for_absent(to_fetch, sources.models, model_folders)
    if wanted.pins:
        offers = [pins.as_pinned(item, lack.model) for item, lack in zip(offers, absent, strict=True)]
    items += offers
    sources_by_class = dict(zip(classes, sources.classes, strict=True))
    if content.needs.node_packs or classes:
        pack_host = pack_items.PackHost(await host.manager(), model_folders, must_match=wanted.pins is not None)
        items += await pack_items.plan_items(content, report.lacks, sources_by_class, pack_host)
    items += core_items
    items += comfyui_items.items_for_choices(content, object_info, system)
    for file in input_files.of_app(content, object_info):
        items.append(await _item_for_input(host.comfyui, file))

    distinct_items = list({item.id: item for item in items}.values())
    least_free = None
    if model_folders.is_here:
        least_free = min((free_bytes(item.path) for item in distinct_items if item.path), default=None)
    return Plan(
        app,
        distinct_items,
        is_local=model_folders.is_here,
        free_bytes=least_free,
        notes=notes,
        stated_size=content.deps.download_size,
    )


async def ask_registry(registry: str | None, models: list[Model], classes: list[str], notes: list[str]) -> Sources:
    """Return the sources that a registry knows for each model and class.

    No answer only adds to `notes`, since the app may name all that it needs.
    """
    no_sources = Sources(models=[[] for _ in models], classes=[[] for _ in classes])
    if not models and not classes:
        return no_sources
    wanted = []
    for model in models:
        name = file_name(model_items.file_to_get(model))
        wanted.append(WantedModel(name=name[-255:], sha256=model.sha256))
    try:
        async with other_registry(registry) as client:
            sources = await fetch_sources(client, SourcesBody(models=wanted, classes=classes))
    except AppError as error:
        notes.append(f"The registry was not asked for further sources: {error}.")
        return no_sources
    return sources or no_sources


def free_bytes(path: str) -> int:
    """Return the free space on the disk where a file would be written."""
    return shutil.disk_usage(existing_parent(path)).free


def existing_parent(path: str) -> Path:
    return next(parent for parent in Path(path).parents if parent.is_dir())


async def _item_for_input(comfyui: ComfyUI, file: InputFile) -> PlanItem:
    name = file.label or file.key
    if await input_files.is_in_comfyui(comfyui, file):
        return PlanItem("input file", name, "here", note=file.name_in_comfyui)
    if not file.sample:
        note = f"Give a file for it when you run the app, in place of {file.value}."
        return PlanItem("input file", name, "asked", note)
    return PlanItem(
        "input file",
        name,
        "missing",
        note=f"The creator's sample, {file.value}.",
        source="the registry",
        size=file.sample.size,
        asks=("models",),
        _from=file,
    )
