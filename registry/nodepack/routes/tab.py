"""The Apps tab's routes for local apps. They have a prefix of their own, since the panel's refuse subgraphs."""

import asyncio
import os
from dataclasses import asdict

from aiohttp import web

from ...bundle import fields
from ...bundle.jsonio import Json, member
from ...bundle.limits import MAX_FORM_FIELDS
from ...bundle.model import CheckedApp, FormInput
from ...bundle.thumbnail import decode_thumbnail
from ...client import identity
from ...client.allowlist import own_registry
from ...comfyui.outputs import read_outputs
from ...local import LocalApp
from ...local.packing import canvas, saved_workflows
from ...local.packing.draft import Told
from ...local.packing.sources import Sources
from ...local.running import anew, runs
from ...local.running.prepare import own_classes
from ...local.running.values import find_target, input_names
from ...local.setup import missing
from ...local.store.folder import is_from_registry, read_checked, with_facts
from . import panel
from .handling import MCP_PROBLEM, app_of, body_of, comfyui_of, guarded, id_of, store_of

PREFIX = "/comfy_apps"
APP = PREFIX + "/apps/{id}"
routes = web.RouteTableDef()
routes.get(APP + "/thumbnail")(panel.get_thumbnail)
routes.post(APP + "/run")(panel.run_app)
routes.delete(APP)(panel.delete_app)


@routes.get(PREFIX + "/status")
@guarded
async def get_status(request: web.Request) -> Json:
    return {
        "mcp_problem": request.app.get(MCP_PROBLEM),
        "mcp_needs_token": bool(os.environ.get("COMFY_APPS_MCP_TOKEN")),
        "registry": own_registry(),
        "apps_dir": str(store_of(request).root),
        "creator_name": await asyncio.to_thread(identity.creator_name),
    }


@routes.get(PREFIX + "/apps")
@guarded
async def list_apps(request: web.Request) -> Json:
    return {"apps": await asyncio.to_thread(lambda: list(map(_summary, store_of(request).apps())))}


@routes.get(APP)
@guarded
async def get_app(request: web.Request) -> Json:
    app = await app_of(request)
    content = await asyncio.to_thread(read_checked, app)
    async with comfyui_of(request) as comfyui:
        object_info = await own_classes(comfyui, content.prompt)
        lacks = await missing.confirm(comfyui, content, object_info)

    def describe() -> Json:
        form = [_field(content, name, item, object_info) for name, item in input_names(content).items()]
        titles = {key: member(node, "_meta").get("title") or node["class_type"] for key, node in content.prompt.items()}
        return {**_summary(app), "fields": form, "lacking": missing.in_words(lacks), "titles": titles}

    return await asyncio.to_thread(describe)


@routes.post(PREFIX + "/draft")
@guarded
async def draft_app(request: web.Request) -> Json:
    body = await body_of(request)
    object_info = await _classes(request, body)
    proposal = await asyncio.to_thread(canvas.propose, body.get("prompt"), body.get("workflow"), object_info)

    def shown(inputs: list[FormInput]) -> list[Json]:
        return [{**item.as_json(), "nodeId": proposal.canvas_ids[item.node_id]} for item in inputs]

    return {
        "name": proposal.name,
        "description": proposal.description,
        "form": {"inputs": shown(proposal.form.inputs)},
        "others": shown(proposal.others),
        "warnings": proposal.warnings,
    }


@routes.post(PREFIX + "/apps")
@guarded
async def create_app(request: web.Request) -> Json:
    body = await body_of(request)
    picture = await asyncio.to_thread(decode_thumbnail, body.get("thumbnail_b64"))
    hide = fields.optional_flag(body.get("hideWorkflow"), "hideWorkflow")
    app, warnings = await asyncio.to_thread(
        canvas.create,
        store_of(request),
        Sources(prompt=body.get("prompt"), workflow=body.get("workflow")),
        Told(body.get("name"), body.get("description"), hide_workflow=hide, thumbnail=picture),
        fields.sequence(body.get("inputs"), "inputs", MAX_FORM_FIELDS),
        await _classes(request, body),
        fields.line(body.get("saved_workflow"), "saved_workflow", 1000) or None,
        replacing=bool(body.get("replace")),
    )
    return {"ok": True, "id": app.id, "warnings": warnings}


@routes.get(APP + "/runs/{prompt_id}")
@guarded
async def get_run(request: web.Request) -> Json:
    app = await app_of(request)
    async with comfyui_of(request) as comfyui:
        status = await runs.look_up(store_of(request), comfyui, request.match_info["prompt_id"])
    outputs = []
    if status.history:
        outputs = read_outputs(status.history, (await asyncio.to_thread(read_checked, app)).manifest.form)
    return {"status": status.state, "failure": status.failure, "outputs": list(map(asdict, outputs))}


@routes.post(APP + "/runs/{prompt_id}/cancel")
@guarded
async def cancel_run(request: web.Request) -> Json:
    async with comfyui_of(request) as comfyui:
        await runs.cancel(store_of(request), comfyui, request.match_info["prompt_id"])
    return {"ok": True}


@routes.post(APP + "/disabled")
@guarded
async def set_disabled(request: web.Request) -> Json:
    app, disabled = await app_of(request), fields.flag((await body_of(request)).get("disabled"), "disabled")
    await asyncio.to_thread(store_of(request).set_disabled, app.id, disabled)
    return {"ok": True}


@routes.post(APP + "/hide")
@guarded
async def hide_workflow(request: web.Request) -> Json:
    await asyncio.to_thread(canvas.hide, store_of(request), id_of(request))
    return {"ok": True}


@routes.post(PREFIX + "/extract")
@guarded
async def extract_all(request: web.Request) -> Json:
    async with comfyui_of(request) as comfyui:
        return {"reports": list(map(asdict, await saved_workflows.extract_all(store_of(request), comfyui)))}


@routes.post(PREFIX + "/refresh")
@routes.post(APP + "/refresh")
@guarded
async def refresh(request: web.Request) -> Json:
    store = store_of(request)
    apps = [await app_of(request)] if "id" in request.match_info else await asyncio.to_thread(store.apps)
    async with comfyui_of(request) as comfyui:
        return {"reports": list(map(asdict, await saved_workflows.refresh(store, comfyui, apps)))}


async def _classes(request: web.Request, body: Json) -> Json:
    prompt = member(body, "prompt")
    async with comfyui_of(request) as comfyui:
        return await comfyui.object_info(str(member(prompt, node_id).get("class_type")) for node_id in prompt)


def _summary(app: LocalApp) -> Json:
    ours = {"disabled": app.disabled, "saved_workflow": app.saved_workflow, "from_registry": is_from_registry(app)}
    return with_facts(app) | ours | {"installed_version": app.version}


def _field(app: CheckedApp, name: str, item: FormInput, object_info: Json) -> Json:
    """A form input with this ComfyUI's own choices. Numbers go as text, which JavaScript cannot round."""
    target = find_target(app, item.key, object_info)
    value = anew.typed_text(app, item.node, item.widget) or target.current
    live = target.spec.choices if target.spec else None
    return {
        **item.as_json(),
        "key": item.key,
        "label": name,
        "kind": target.kind,
        "upload": target.upload,
        "value": str(value) if fields.is_number(value) else value,
        "control": anew.control_of(app, item.node, item.widget),
        "choices": item.choices if live is None else live,
        "multiline": bool(target.spec and target.spec.options.get("multiline")),
    }
