"""Works out what setting an app up would do. It changes nothing."""

import asyncio
import re
import shutil
from pathlib import Path

from ...bundle.dependencies.requirements import Model, file_name
from ...bundle.errors import AppError
from ...bundle.fields import excerpt
from ...bundle.limits import MAX_DEPENDENCIES
from ...bundle.model import CheckedApp
from ...client.client import other_registry
from ...client.dependencies import fetch_sources
from ...comfyui import folders
from ...comfyui.connection import ComfyUI
from ...comfyui.jobs import Progress
from ...protocol.sources import Sources, SourcesBody, WantedModel
from ..store.folder import LocalApp, read_checked
from . import input_files, missing, model_items, pack_items
from .input_files import InputFile
from .plan import Plan, PlanItem


async def plan_setup(app: LocalApp, *, comfyui: ComfyUI, progress: Progress | None = None) -> Plan:
    """What `run_setup` would bring for an app, and what is here already. `progress` is told of hashing."""
    content, notes = await asyncio.to_thread(read_checked, app), list[str]()
    object_info, places = await comfyui.object_info(), await folders.read(comfyui)
    found = await missing.look(comfyui, content, object_info)
    lacking, items = list(found.lacks.models), list[PlanItem]()
    others = {(model.path, model.folder): stand_in for model, stand_in in found.stand_ins.items()}
    for model in missing.wanted_models(content, object_info):
        stand_in = others.get((model.path, model.folder))
        if stand_in and model.sha256 and places.is_here and not stand_in.is_certain:
            lacking.append(model)  # a run would take its namesake, which is known to be another file
        elif not any((other.path, other.folder) == (model.path, model.folder) for other in lacking):
            items.append(await model_items.present(model, stand_in, places, progress))
    classes = pack_items.unexplained(content, found.lacks)[:MAX_DEPENDENCIES]
    sources = await ask_registry(app.registry, lacking, classes, notes)
    items += [model_items.absent(*pair, places) for pair in zip(lacking, sources.models, strict=True)]
    items += pack_items.items(content, found.lacks, dict(zip(classes, sources.classes, strict=True)))
    items += [await _input_item(comfyui, file) for file in input_files.of_app(content, object_info)]
    if found.lacks.node_classes:
        notes += _on_versions(content, await folders.version(comfyui))
    items = list({item.id: item for item in items}.values())
    paths = [item.path for item in items if item.path and places.is_here]
    return Plan(app, items, places.is_here, min(map(free_bytes, paths), default=None), notes)


async def ask_registry(registry: str | None, models: list[Model], classes: list[str], notes: list[str]) -> Sources:
    """No answer is no reason to stop, since the app may name all that it needs."""
    wanted = [WantedModel(name=file_name(model_items.file_to_get(m))[-255:], sha256=m.sha256) for m in models]
    none = Sources(models=[[] for _ in models], classes=[[] for _ in classes])
    if not models and not classes:
        return none
    try:
        async with other_registry(registry) as client:
            sources = await fetch_sources(client, SourcesBody(models=wanted, classes=classes))
    except AppError as error:
        notes.append(f"The registry was not asked for further sources: {error}.")
        return none
    return sources or none


def free_bytes(path: str) -> int:
    return shutil.disk_usage(existing_parent(path)).free


def existing_parent(path: str) -> Path:
    return next(parent for parent in Path(path).parents if parent.is_dir())


async def _input_item(comfyui: ComfyUI, file: InputFile) -> PlanItem:
    name = file.label or file.key
    if await input_files.is_here(comfyui, file):
        return PlanItem("input file", name, "here", file.name_here)
    if file.sample:
        note, size = f"The creator's sample, {file.value}.", file.sample.size
        return PlanItem("input file", name, "missing", note, "the registry", size=size, asks=("models",), _from=file)
    return PlanItem("input file", name, "asked", f"Give a file for it when you run the app, in place of {file.value}.")


def _on_versions(app: CheckedApp, here: str | None) -> list[str]:
    made_with = app.deps.comfyui_version

    def numbers(version: str) -> list[int]:
        return list(map(int, re.findall("[0-9]{1,9}", version[:40])))

    if made_with and here and numbers(made_with) > numbers(here):
        return [
            f"The app was made with ComfyUI {excerpt(made_with)}, and this is {here}: a node may come with an update."
        ]
    return []
