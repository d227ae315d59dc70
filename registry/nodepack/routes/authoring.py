"""The tab's routes for making an app of a workflow, keeping it up to date, and editing its form."""

import asyncio
from dataclasses import asdict

from aiohttp import web

from ...bundle.graphs.node_names import with_paths
from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp, FormInput
from ...comfyui.jobs import node_titles
from ...local import LocalApp, form_editor
from ...local.packing import canvas, saved_workflows, workflow_link
from ...local.packing.fingerprints import fingerprint_of
from ...local.packing.sources import AppSources
from ...local.packing.workflow_link import SavedWorkflows
from ...local.runs.prepare import fetch_definitions
from ...local.store.folder import read_checked, require_made_here
from .bodies import CanvasBody, FollowBody, FormBody, NewAppBody, RefreshBody
from .handlers import APP, PREFIX, app_of, comfyui_of, guarded, id_of, parse_body, store_of
from .tab import describe_input

routes = web.RouteTableDef()


@routes.post(PREFIX + "/draft")
@guarded
async def draft_app(request: web.Request) -> Json:
    """Return what an app of the canvas would be, and the apps that it has already."""
    body = await parse_body(request, CanvasBody)
    open_canvas = body.canvas()
    async with comfyui_of(request) as comfyui:
        object_info = await workflow_link.classes_of(open_canvas, comfyui)
        links = await workflow_link.find_links(store_of(request), SavedWorkflows(comfyui))
    fingerprint = await asyncio.to_thread(fingerprint_of, body.workflow)
    existing = []
    for link in links:
        if workflow_link.may_be_on_canvas(link, open_canvas, fingerprint):
            is_sure = workflow_link.is_on_canvas(link, open_canvas, fingerprint)
            existing.append({"id": link.app.id, "name": link.app.name, "is_sure": is_sure})
    proposal = await asyncio.to_thread(canvas.propose, body.prompt, body.workflow, object_info)
    return {
        "name": proposal.name,
        "description": proposal.description,
        "form": {"inputs": _with_canvas_ids(proposal.form.inputs, proposal.canvas_ids)},
        "others": _with_canvas_ids(proposal.others, proposal.canvas_ids),
        "warnings": proposal.warnings,
        "existing": existing,
    }


def _with_canvas_ids(inputs: list[FormInput], canvas_ids: dict[int, str]) -> list[Json]:
    return [{**item.as_json(), "nodeId": canvas_ids[item.node_id]} for item in inputs]


@routes.post(PREFIX + "/apps")
@guarded
async def create_app(request: web.Request) -> Json:
    body = await parse_body(request, NewAppBody)
    open_canvas = body.canvas()
    async with comfyui_of(request) as comfyui:
        object_info = await workflow_link.classes_of(open_canvas, comfyui)
        state = await workflow_link.state_for_canvas(open_canvas, comfyui)
    sources = AppSources(prompt=body.prompt, workflow=body.workflow)
    app, warnings = await asyncio.to_thread(
        canvas.create, store_of(request), sources, body.options(), body.inputs, object_info, state
    )
    return {"ok": True, "id": app.id, "warnings": warnings}


@routes.post(APP + "/following")
@guarded
async def show_workflow_link(request: web.Request) -> Json:
    """Return which workflow the app follows, whether that is the open one in the body, and whether it has changed."""
    app = require_made_here(await app_of(request))
    body = await parse_body(request, CanvasBody)
    async with comfyui_of(request) as comfyui:
        [link] = await workflow_link.find_links(store_of(request), SavedWorkflows(comfyui), app)
    status = await workflow_link.status_of(store_of(request), link, body.canvas())
    return {**asdict(status), "can_undo": saved_workflows.can_undo(app)}


@routes.post(APP + "/renew")
@guarded
async def renew_from_canvas(request: web.Request) -> Json:
    body = await parse_body(request, CanvasBody)
    async with comfyui_of(request) as comfyui:
        warnings = await saved_workflows.renew_from_canvas(store_of(request), comfyui, id_of(request), body.canvas())
    return {"warnings": warnings}


@routes.post(APP + "/follow")
@guarded
async def follow_file(request: web.Request) -> Json:
    """Make the app follow the saved workflow that the user has said is its own."""
    body = await parse_body(request, FollowBody)
    store = store_of(request)
    async with comfyui_of(request) as comfyui:
        object_info = await comfyui.object_info()
        warnings = await saved_workflows.renew_from_file(store, comfyui, id_of(request), body.file, object_info)
    return {"warnings": warnings}


@routes.post(APP + "/undo")
@guarded
async def undo_update(request: web.Request) -> Json:
    await asyncio.to_thread(saved_workflows.undo, store_of(request), id_of(request))
    return {"ok": True}


@routes.get(APP + "/overrides")
@guarded
async def show_overrides(request: web.Request) -> Json:
    """Return the edited defaults that hide another value of the workflow."""
    app = require_made_here(await app_of(request))
    _, object_info = await _read_with_classes(request, app)
    overrides = await asyncio.to_thread(form_editor.overrides, app, object_info)
    return {"overrides": [asdict(override) for override in overrides]}


@routes.post(PREFIX + "/extract")
@guarded
async def extract_all(request: web.Request) -> Json:
    body = await parse_body(request, RefreshBody)
    async with comfyui_of(request) as comfyui:
        reports = await saved_workflows.extract_all(store_of(request), comfyui, body.unsaved)
    return {"reports": [asdict(report) for report in reports]}


@routes.post(PREFIX + "/refresh")
@routes.post(APP + "/refresh")
@guarded
async def refresh(request: web.Request) -> Json:
    """Update one app, or all that were made here, from their saved workflows."""
    only = None
    if "id" in request.match_info:
        only = require_made_here(await app_of(request))
    body = await parse_body(request, RefreshBody)
    async with comfyui_of(request) as comfyui:
        reports = await saved_workflows.refresh(store_of(request), comfyui, only, body.unsaved)
    return {"reports": [asdict(report) for report in reports]}


@routes.post(APP + "/hide")
@guarded
async def hide_workflow(request: web.Request) -> Json:
    await asyncio.to_thread(canvas.hide, store_of(request), id_of(request))
    return {"ok": True}


@routes.get(APP + "/form")
@guarded
async def show_form(request: web.Request) -> Json:
    """Return all that could be on the form, and what is."""
    app = require_made_here(await app_of(request))
    content, object_info = await _read_with_classes(request, app)
    return await asyncio.to_thread(_form_reply, content, object_info)


def _form_reply(content: CheckedApp, object_info: Json) -> Json:
    offer = form_editor.offer(content, object_info)
    titles = node_titles(with_paths(content.prompt, content.workflow))
    inputs = []
    for item in offer.inputs:
        field = describe_input(content, item.label, item, object_info)
        inputs.append({**field, "node": titles[item.node]})
    return {
        "inputs": inputs,
        "order": [item.key for item in content.form.inputs],
        "outputs": [{"id": item.node_id, "title": titles[item.node]} for item in offer.outputs],
        "counting": [item.node_id for item in content.form.outputs or offer.outputs],
    }


@routes.post(APP + "/form")
@guarded
async def change_form(request: web.Request) -> Json:
    app = await app_of(request)
    body = await parse_body(request, FormBody)
    _, object_info = await _read_with_classes(request, app)
    await asyncio.to_thread(form_editor.edit, store_of(request), app.id, body, body.thumbnail, object_info)
    return {"ok": True}


async def _read_with_classes(request: web.Request, app: LocalApp) -> tuple[CheckedApp, Json]:
    """Return an app's content, and this ComfyUI's definitions of its node classes."""
    content = await asyncio.to_thread(read_checked, app)
    async with comfyui_of(request) as comfyui:
        return content, await fetch_definitions(comfyui, content.prompt)
