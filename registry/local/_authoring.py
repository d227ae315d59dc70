"""Makes apps of the workflows in a ComfyUI: the one on its canvas, or those that it has saved."""

import asyncio
from collections.abc import Collection
from dataclasses import replace
from pathlib import PurePosixPath
from urllib.parse import quote

from ..bundle import jsonio
from ..bundle.errors import AppError, Conflict, NotFound
from ..bundle.jsonio import Json, member, objects
from ..bundle.prompt import check_prompt
from ..bundle.renumber import new_ids
from ..bundle.workflow import check_workflow
from ..client import identity
from . import _notes
from ._comfyui import ComfyUI
from ._convert import convert
from ._folder import LocalApp
from ._form_maker import make_form, other_inputs
from ._pack import Packed, assemble, derived_id, file_title
from ._sources import Sources
from ._store import AppStore


def draft(prompt: object, workflow: object, object_info: Json) -> Json:
    """What an app of this graph would be, with the `others` that could be put on its form."""
    warnings: list[str] = []
    nodes, graph = check_prompt(prompt, warnings), check_workflow(workflow, hidden=False) or {}
    form = make_form(nodes, graph, object_info, warnings)
    others = other_inputs(nodes, graph, object_info, form)
    return {
        "name": _notes.title(graph),
        "description": _notes.description(graph),
        "form": form,
        "others": others,
        "warnings": warnings,
    }


def form_with(drafted: Json, keys: Collection[str]) -> Json:
    """The draft's form with just the inputs whose `<nodeId>.<widget>` is given."""
    candidates = [*drafted["form"]["inputs"], *drafted["others"]]
    return {**drafted["form"], "inputs": [item for item in candidates if f"{item['nodeId']}.{item['widget']}" in keys]}


def save(store: AppStore, packed: Packed, saved_workflow: str | None, replacing: bool = False) -> LocalApp:
    state, app_id = {"saved_workflow": saved_workflow}, packed.bundle.manifest["id"]
    if replacing and store._has(app_id):
        return store._change(app_id, packed.bundle, packed.thumbnail, state=state)
    return store._create(packed.bundle, packed.thumbnail, {}, state)


async def extract_all(store: AppStore, comfyui: ComfyUI) -> list[Json]:
    """An app of each saved workflow that has a `title` note and no app yet. One report for each workflow."""
    listed = await comfyui._json("GET", "/userdata", absent=[], params={"dir": "workflows", "recurse": "true"})
    object_info, reports = await comfyui.object_info(), []
    paths = [str(path).replace("\\", "/") for path in listed]
    for path in sorted(
        path for path in paths if path.endswith(".json") and not PurePosixPath(path).name.startswith(".")
    ):
        try:
            report = await asyncio.to_thread(_extract, store, path, await _read_saved(comfyui, path), object_info)
        except AppError as error:
            report = {"status": "failed", "detail": str(error)}
        reports.append({"workflow": path, **report})
    return reports


async def refresh(store: AppStore, comfyui: ComfyUI, apps: list[LocalApp]) -> list[Json]:
    """Make each app anew from the saved workflow that it was made of. One report for each."""
    object_info, reports = await comfyui.object_info(), []
    for app in apps:
        report = {"status": "skipped", "detail": "it was not made of a saved workflow"}
        try:
            if app.saved_workflow:
                workflow = await _read_saved(comfyui, app.saved_workflow)
                warnings = await asyncio.to_thread(_refresh, store, app, workflow, object_info)
                report = {"status": "refreshed", "detail": " ".join(warnings)}
        except AppError as error:
            report = {"status": "failed", "detail": str(error)}
        reports.append({"workflow": app.saved_workflow or app.name, **report})
    return reports


async def _read_saved(comfyui: ComfyUI, path: str) -> Json:
    reply = await comfyui._request("GET", f"/userdata/{quote(f'workflows/{path}', safe='', errors='replace')}")
    if not reply.is_success:
        raise NotFound("the saved workflow is gone: it was deleted or renamed")
    return await asyncio.to_thread(jsonio.loads_object, reply.content, "the saved workflow")


def _extract(store: AppStore, path: str, workflow: Json, object_info: Json) -> Json:
    apps = {app.id: app for app in store.apps()}
    if any(app.saved_workflow == path for app in apps.values()):
        return {"status": "skipped", "detail": "it already has an app"}
    if not _notes.note(workflow, "title"):
        return {"status": "skipped", "detail": "it has no Markdown note titled title"}
    packed = assemble(Sources(workflow=workflow), file_title(PurePosixPath(path).name), object_info)
    if twin := apps.get(packed.bundle.manifest["id"]):
        if not twin.saved_workflow:
            raise Conflict(f'there is already an app called "{twin.name}"')
        # Two workflows with one title are two apps.
        own_id = {"id": derived_id(identity.creator_name(), f"{len(apps)} {path}")}
        packed = replace(packed, bundle=replace(packed.bundle, manifest=packed.bundle.manifest | own_id))
    app = save(store, packed, path)
    return {"status": "created", "detail": " ".join([f'"{app.name}".', *packed.bundle.warnings])}


def _refresh(store: AppStore, app: LocalApp, workflow: Json, object_info: Json) -> list[str]:
    warnings: list[str] = []
    check_workflow(workflow, hidden=False)
    prompt = convert(workflow, object_info, warnings)
    drafted = draft(prompt, workflow, object_info)
    form = drafted["form"]
    if not form["importedFromFrontend"]:  # without App Mode, the inputs that were chosen stay chosen
        original = {new: old for old, new in new_ids(prompt, ()).items()}
        chosen = objects(member(app.manifest, "appMode").get("inputs"))
        form = form_with(drafted, {f"{original.get(str(item.get('nodeId')))}.{item.get('widget')}" for item in chosen})
    kept: Json = {
        key: app.manifest[key] for key in ("id", "hideWorkflow", "pricing_json", "hosted_only") if key in app.manifest
    }
    texts = {key: drafted[key] or app.manifest.get(key) for key in ("name", "description")}
    packed = assemble(Sources({**kept, **texts, "appMode": form}, prompt, workflow), app.name, object_info)
    store._change(app.id, packed.bundle)
    return [*warnings, *drafted["warnings"], *packed.bundle.warnings]
