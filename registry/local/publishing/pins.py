"""Records in `deps` what the creator's ComfyUI knows of an app's models and packs, so that others get the same."""

import asyncio
import copy
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from ...bundle.dependencies.deps import pack_entries, packs_of_classes, read_model
from ...bundle.dependencies.model_files import goes_by, is_model_file
from ...bundle.dependencies.requirements import Model, file_name, with_slashes
from ...bundle.errors import InvalidApp
from ...bundle.fields import excerpt
from ...bundle.jsonio import Json, objects
from ...bundle.model import CheckedApp
from ...comfyui import folders
from ...comfyui.connection import ComfyUI
from ...comfyui.folders import Folders
from ...comfyui.jobs import Progress
from ..setup import digests, substitutes
from . import installed_packs


def with_models(deps: Json, given: Mapping[str, str | None]) -> Json:
    """Each names a model of the app, or a further one as `<folder>/<file>`, and may give its link.

    An empty link withdraws the earlier one, and with it a model that the graph does not name.
    """
    entries = [entry if isinstance(entry, dict) else {"name": entry} for entry in copy.deepcopy(deps["models"])]
    for name, url in given.items():
        if url and not read_model({"name": name, "url": url}).links:
            raise InvalidApp(f'the link for "{excerpt(name)}" is not an http or https URL')
        named = [entry for entry in entries if with_slashes(name) in _names_of(read_model(entry))]
        folder, _, path = with_slashes(name).partition("/")
        if len(named) > 1:
            raise InvalidApp(f'several models are called "{excerpt(name)}": name one as <folder>/<file>')
        if not named and not is_model_file(path):
            raise InvalidApp(
                f'the app has no model "{excerpt(name)}": add one as <folder>/<file>, as in loras/a.safetensors'
            )
        if not named:
            entries += (named := [{"name": path, "directory": folder}])
        if url:
            named[0]["url"] = url
        elif url == "":
            entries.remove(named[0])  # the validator lists it again if the prompt needs it
    return deps | {"models": entries} if given else deps


def without_models(app: CheckedApp, paths: set[str]) -> CheckedApp:
    deps = app.manifest.deps
    models = [entry for entry in deps["models"] if read_model(entry).path not in paths]
    return replace(app, manifest=app.manifest.model_copy(update={"deps": deps | {"models": models}}))


def _names_of(model: Model) -> set[str]:
    return {with_slashes(model.path), file_name(model.path), with_slashes(f"{model.folder}/{model.path}")}


def carried(app: CheckedApp, earlier: CheckedApp) -> Json:
    """The earlier version's pins for all that is still needed, in case there is no ComfyUI to ask."""
    deps, old = copy.deepcopy(app.manifest.deps), earlier.manifest.deps
    for entry in objects(deps["models"]):
        model = read_model(entry)
        for pinned in earlier.needs.models:
            if (
                pinned.sha256
                and not model.sha256
                and goes_by(pinned.path, model.path)
                and model.folder in (None, pinned.folder)
            ):
                entry |= {"name": pinned.path, "directory": pinned.folder, "sha256": pinned.sha256, "size": pinned.size}
    for entry in pack_entries(old):
        if isinstance(listed := entry.get("classes"), list) and isinstance(entry.get("pack"), str):
            _pin_pack(deps, app, entry, [name for name in listed if name in app.needs.node_classes], overwrite=False)
    return ({"comfyui": old["comfyui"]} if "comfyui" in old else {}) | deps


async def pinned(app: CheckedApp, comfyui: ComfyUI, progress: Progress | None, warnings: list[str]) -> Json:
    deps, places = copy.deepcopy(app.manifest.deps), await folders.read(comfyui)
    models = {(model.path, model.folder): model for model in app.needs.models}
    for entry in objects(deps["models"]):
        if model := models.get(((own := read_model(entry)).path, own.folder)):
            entry |= await _pin_model(model, comfyui, places, progress, warnings)
    by_folder = defaultdict(list)
    for name, definition in (await comfyui.object_info(app.needs.node_classes)).items():
        if (module := str(definition.get("python_module"))).startswith(
            "custom_nodes."
        ) and name in app.needs.node_classes:
            by_folder[module.removeprefix("custom_nodes.")].append(name)
    for folder, classes in by_folder.items():
        _pin_pack(deps, app, await asyncio.to_thread(installed_packs.describe, folder, places), classes, overwrite=True)
    return deps | ({"comfyui": version} if (version := await folders.version(comfyui)) else {})


async def _pin_model(
    model: Model, comfyui: ComfyUI, places: Folders, progress: Progress | None, warnings: list[str]
) -> Json:
    known = substitutes.folder_of(model, places)
    for folder in [known] if known else places.of_models:
        listed = [name for name in await folders.listed(comfyui, folder) if goes_by(name, model.path)]
        name = model.path if is_model_file(model.path) or not listed else listed[0]
        if file := places.file(folder, name):
            digest = await digests.of_file(file, progress)
            if model.link and model.sha256 not in (None, digest):
                warnings.append(f"Your {model.path} is another file than before: check that its link has this one.")
            return {"name": name, "directory": folder, "sha256": digest, "size": file.stat().st_size}
        if listed:
            return {"name": name, "directory": folder}
    return {}


def _pin_pack(deps: Json, app: CheckedApp, found: Json, classes: list[str], overwrite: bool) -> None:
    """Into the entry that the app has for those classes, if it has one."""
    in_workflow = packs_of_classes(app.workflow)
    names = {file_name(name).lower() for name in (found["pack"], *filter(None, map(in_workflow.get, classes)))}
    entry = next(
        (
            entry
            for entry in pack_entries(deps)
            if file_name(str(entry.get("pack"))).lower() in names or entry.get("classes") == sorted(classes)
        ),
        None,
    )
    if not classes or (entry and "classes" in entry and not overwrite):
        return
    if entry is None:
        has_only_names = deps["customNodes"] and not objects(deps["customNodes"])  # as the panel's apps have
        deps.setdefault("nodePacks" if has_only_names or "nodePacks" in deps else "customNodes", []).append(entry := {})
    if "pack" not in entry or entry.get("guess"):
        entry.clear()
        entry |= found
    elif overwrite and "guess" not in found and ("/" in found["pack"]) == ("/" in str(entry["pack"])):
        entry |= {key: value for key, value in found.items() if key != "pack"}
    entry["classes"] = sorted(classes)
