"""The tab's routes for making an app of a workflow, keeping it up to date, and editing its form."""

import asyncio
from dataclasses import asdict

from aiohttp import web

from ...bundle import fields
from ...bundle.graphs.node_names import with_paths
from ...bundle.graphs.workflow import check_workflow
from ...bundle.jsonio import Json
from ...bundle.limits import MAX_FORM_FIELDS
from ...bundle.model import FormInput
from ...comfyui.jobs import node_titles
from ...local import form_editor
from ...local.packing import canvas, saved_workflows, workflow_link
from ...local.packing.fingerprints import trace_of
from ...local.packing.sources import Sources
from ...local.packing.workflow_link import Canvas, Saved
from ...local.runs.prepare import own_classes
from ...local.store.folder import read_checked, require_made_here
from ...media.thumbnail import decode_thumbnail
from ...protocol.publish_options import PublishOptions
from .handlers import app_of, body_of, comfyui_of, guarded, id_of, store_of
from .tab import APP, PREFIX, shown_input

routes = web.RouteTableDef()


@routes.post(PREFIX + "/draft")
@guarded
async def draft_app(request: web.Request) -> Json:
    """What an app of the canvas would be, and the apps that it has already."""
    opened = await _canvas(await body_of(request))
    async with comfyui_of(request) as comfyui:
        object_info = await workflow_link.classes_of(opened, comfyui)
        links = await workflow_link.find_links(store_of(request), Saved(comfyui))
    trace = await asyncio.to_thread(trace_of, opened.workflow)
    existing = [link for link in links if workflow_link.may_be_on_canvas(link, opened, trace)]
    proposal = await asyncio.to_thread(canvas.propose, opened.prompt, opened.workflow, object_info)

    def shown(inputs: list[FormInput]) -> list[Json]:
        return [{**item.as_json(), "nodeId": proposal.canvas_ids[item.node_id]} for item in inputs]

    return {
        "name": proposal.name,
        "description": proposal.description,
        "form": {"inputs": shown(proposal.form.inputs)},
        "others": shown(proposal.others),
        "warnings": proposal.warnings,
        "existing": [
            {"id": link.app.id, "name": link.app.name, "is_sure": workflow_link.is_on_canvas(link, opened, trace)}
            for link in existing
        ],
    }


@routes.post(PREFIX + "/apps")
@guarded
async def create_app(request: web.Request) -> Json:
    opened = await _canvas(body := await body_of(request))
    picture = await asyncio.to_thread(decode_thumbnail, body.get("thumbnail_b64"))
    hide = fields.optional_flag(body.get("hideWorkflow"), "hideWorkflow")
    async with comfyui_of(request) as comfyui:
        app, warnings = await asyncio.to_thread(
            canvas.create,
            store_of(request),
            Sources(prompt=opened.prompt, workflow=opened.workflow),
            PublishOptions(
                name=body.get("name"), description=body.get("description"), hide_workflow=hide, thumbnail=picture
            ),
            fields.sequence(body.get("inputs"), "inputs", MAX_FORM_FIELDS),
            await workflow_link.classes_of(opened, comfyui),
            await workflow_link.record_of(opened, comfyui),
        )
    return {"ok": True, "id": app.id, "warnings": warnings}


@routes.post(APP + "/following")
@guarded
async def show_following(request: web.Request) -> Json:
    """Which workflow the app follows, whether that is the open one in the body, and whether it has changed."""
    app = require_made_here(await app_of(request))
    opened = await _canvas(await body_of(request))
    async with comfyui_of(request) as comfyui:
        [link] = await workflow_link.find_links(store_of(request), Saved(comfyui), app)
    status = await workflow_link.status_of(store_of(request), link, opened)
    return {**asdict(status), "can_undo": saved_workflows.can_undo(app)}


@routes.post(APP + "/renew")
@guarded
async def renew_from_canvas(request: web.Request) -> Json:
    opened = await _canvas(await body_of(request))
    async with comfyui_of(request) as comfyui:
        return {"warnings": await saved_workflows.renew_from_canvas(store_of(request), comfyui, id_of(request), opened)}


@routes.post(APP + "/follow")
@guarded
async def follow_file(request: web.Request) -> Json:
    """The user has said that this saved workflow is the app's."""
    path = fields.line((await body_of(request)).get("file"), "file", 1000)
    async with comfyui_of(request) as comfyui:
        object_info = await comfyui.object_info()
        warnings = await saved_workflows.renew_from_file(store_of(request), comfyui, id_of(request), path, object_info)
    return {"warnings": warnings}


@routes.post(APP + "/undo")
@guarded
async def undo_update(request: web.Request) -> Json:
    await asyncio.to_thread(saved_workflows.undo, store_of(request), id_of(request))
    return {"ok": True}


@routes.get(APP + "/overrides")
@guarded
async def show_overrides(request: web.Request) -> Json:
    """The edited defaults that hide another value of the workflow."""
    app = require_made_here(await app_of(request))
    content = await asyncio.to_thread(read_checked, app)
    async with comfyui_of(request) as comfyui:
        object_info = await own_classes(comfyui, content.prompt)
    return {"overrides": [asdict(one) for one in await asyncio.to_thread(form_editor.overrides, app, object_info)]}


@routes.post(PREFIX + "/extract")
@guarded
async def extract_all(request: web.Request) -> Json:
    async with comfyui_of(request) as comfyui:
        reports = await saved_workflows.extract_all(store_of(request), comfyui, await _unsaved(request))
    return {"reports": list(map(asdict, reports))}


@routes.post(PREFIX + "/refresh")
@routes.post(APP + "/refresh")
@guarded
async def refresh(request: web.Request) -> Json:
    only = require_made_here(await app_of(request)) if "id" in request.match_info else None
    async with comfyui_of(request) as comfyui:
        reports = await saved_workflows.refresh(store_of(request), comfyui, only, await _unsaved(request))
    return {"reports": list(map(asdict, reports))}


@routes.post(APP + "/hide")
@guarded
async def hide_workflow(request: web.Request) -> Json:
    await asyncio.to_thread(canvas.hide, store_of(request), id_of(request))
    return {"ok": True}


@routes.get(APP + "/form")
@guarded
async def show_form(request: web.Request) -> Json:
    """All that could be on the form, and what is."""
    app = await asyncio.to_thread(read_checked, require_made_here(await app_of(request)))
    async with comfyui_of(request) as comfyui:
        object_info = await own_classes(comfyui, app.prompt)

    def describe() -> Json:
        offer, titles = form_editor.offer(app, object_info), node_titles(with_paths(app.prompt, app.workflow))
        return {
            "inputs": [shown_input(app, i.label, i, object_info) | {"node": titles[i.node]} for i in offer.inputs],
            "order": [item.key for item in app.form.inputs],
            "outputs": [{"id": item.node_id, "title": titles[item.node]} for item in offer.outputs],
            "counting": [item.node_id for item in app.form.outputs or offer.outputs],
        }

    return await asyncio.to_thread(describe)


@routes.post(APP + "/form")
@guarded
async def change_form(request: web.Request) -> Json:
    app, body = await app_of(request), await body_of(request)
    picture = await asyncio.to_thread(decode_thumbnail, body.pop("thumbnail_b64", None))
    async with comfyui_of(request) as comfyui:
        object_info = await own_classes(comfyui, (await asyncio.to_thread(read_checked, app)).prompt)
    await asyncio.to_thread(
        form_editor.edit, store_of(request), app.id, form_editor.read_changes(body), picture, object_info
    )
    return {"ok": True}


async def _canvas(body: Json) -> Canvas:
    workflow = await asyncio.to_thread(check_workflow, body.get("workflow"), hidden=False)
    return Canvas(
        workflow or {},
        fields.mapping(body.get("prompt"), "the prompt"),
        fields.line(body.get("saved_workflow"), "saved_workflow", 1000) or None,
        fields.flag(body.get("modified"), "modified"),
        fields.line(body.get("tab_id"), "tab_id", 100) or None,
    )


async def _unsaved(request: web.Request) -> list[str]:
    """The files that are open with changes."""
    return fields.sequence((await body_of(request)).get("unsaved"), "unsaved", 1000)
