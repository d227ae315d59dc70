"""The planner works out what setting an app up would do. It changes nothing."""

import asyncio
import shutil
from pathlib import Path

from ...bundle.dependencies.requirements import Model, file_name
from ...bundle.errors import AppError
from ...bundle.limits import MAX_DEPENDENCIES
from ...client.client import other_registry
from ...client.dependencies import fetch_sources
from ...comfyui import folders, manager
from ...comfyui.connection import ComfyUI
from ...comfyui.jobs import Progress
from ...protocol.sources import Sources, SourcesBody, WantedModel
from ..store.folder import LocalApp, read_checked
from . import comfyui_items, input_files, missing, model_items, pack_items
from .input_files import InputFile
from .plan import Plan, PlanItem


async def plan_setup(app: LocalApp, *, comfyui: ComfyUI, progress: Progress | None = None) -> Plan:
    """Return what `run_setup` would install for an app, and what is here already. `progress` is told of hashing."""
    content = await asyncio.to_thread(read_checked, app)
    object_info = await comfyui.object_info()
    model_folders = await folders.read(comfyui)
    report = await missing.find(comfyui, content, object_info)
    items, absent = await model_items.sort_models(content, report, object_info, model_folders, progress)

    system = await comfyui_items.read_system(comfyui)
    notes = comfyui_items.notes(content, system)
    without_pack = pack_items.classes_without_pack(content, report.lacks)
    core_items = comfyui_items.items_for_classes(content, without_pack, system)
    core_classes = {item.name for item in core_items}
    classes = [name for name in without_pack if name not in core_classes][:MAX_DEPENDENCIES]
    sources = await ask_registry(app.registry, [lack.model for lack in absent], classes, notes)
    items += await model_items.items_for_absent(absent, sources.models, model_folders)
    sources_by_class = dict(zip(classes, sources.classes, strict=True))
    if content.needs.node_packs or classes:
        host = pack_items.PackHost(await manager.find(comfyui), model_folders)
        items += await pack_items.plan_items(content, report.lacks, sources_by_class, host)
    items += core_items
    items += comfyui_items.items_for_choices(content, object_info, system)
    for file in input_files.of_app(content, object_info):
        items.append(await _item_for_input(comfyui, file))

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
