"""The Apps tab's routes for local apps. They have a prefix of their own, since the panel's refuse subgraphs."""

import asyncio
import os
from dataclasses import asdict, replace

from aiohttp import web

from ..bundle import fields
from ..bundle.jsonio import Json, member
from ..bundle.limits import MAX_FORM_FIELDS
from ..bundle.thumbnail import decode_thumbnail
from ..client import Bundle, identity
from ..client.allowlist import own_registry
from ..local import LocalApp, _authoring, _jobs, _tracking
from ..local._folder import is_from_registry, with_facts
from ..local._missing import in_words, match_models
from ..local._outputs import read_outputs
from ..local._pack import assemble
from ..local._sources import Sources
from ..local._values import find_target, input_names
from . import panel_routes
from .plumbing import MCP_PROBLEM, OwnComfyUI, app_of, body_of, guarded, store_of

PREFIX = "/comfy_apps"
APP = PREFIX + "/apps/{id}"
routes = web.RouteTableDef()
routes.get(APP + "/thumbnail")(panel_routes.get_thumbnail)
routes.post(APP + "/run")(panel_routes.run_app)
routes.delete(APP)(panel_routes.delete_app)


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
    def describe(app: LocalApp, bundle: Bundle, object_info: Json) -> Json:
        form = [_field(bundle, name, item, object_info) for name, item in input_names(bundle).items()]
        lacking = in_words(match_models(bundle.prompt, bundle.requirements, object_info))
        titles = {key: member(node, "_meta").get("title") or node["class_type"] for key, node in bundle.prompt.items()}
        return {**_summary(app), "fields": form, "lacking": lacking, "titles": titles}

    app = await app_of(request)
    bundle = await asyncio.to_thread(app.bundle)
    async with OwnComfyUI(request) as comfyui:
        object_info = await comfyui.object_info(node["class_type"] for node in bundle.prompt.values())
    return await asyncio.to_thread(describe, app, bundle, object_info)


@routes.post(PREFIX + "/draft")
@guarded
async def draft_app(request: web.Request) -> Json:
    body = await body_of(request)
    return await asyncio.to_thread(
        _authoring.draft, body.get("prompt"), body.get("workflow"), await _classes(request, body)
    )


@routes.post(PREFIX + "/apps")
@guarded
async def create_app(request: web.Request) -> Json:
    def create(body: Json, object_info: Json) -> Json:
        drafted = _authoring.draft(body.get("prompt"), body.get("workflow"), object_info)
        form = _authoring.form_with(drafted, fields.sequence(body.get("inputs"), "inputs", MAX_FORM_FIELDS))
        manifest = {key: body[key] for key in ("name", "description", "hideWorkflow") if key in body} | {
            "appMode": form
        }
        sources = Sources(manifest, body["prompt"], body["workflow"], decode_thumbnail(body.get("thumbnail_b64")))
        packed, saved = (
            assemble(sources, "App", object_info),
            fields.line(body.get("saved_workflow"), "saved_workflow", 1000),
        )
        app = _authoring.save(store_of(request), packed, saved or None, replacing=bool(body.get("replace")))
        return {"ok": True, "id": app.id, "warnings": packed.bundle.warnings}

    body = await body_of(request)
    return await asyncio.to_thread(create, body, await _classes(request, body))


@routes.get(APP + "/runs/{prompt_id}")
@guarded
async def get_run(request: web.Request) -> Json:
    form = {"outputs": [], **member((await app_of(request)).manifest, "appMode")}
    async with OwnComfyUI(request) as comfyui:
        state, history = await _tracking.look_up(store_of(request), comfyui, request.match_info["prompt_id"])
    return {
        "status": state,
        "failure": _jobs.failure(history),
        "outputs": list(map(asdict, read_outputs(history, form))),
    }


@routes.post(APP + "/runs/{prompt_id}/cancel")
@guarded
async def cancel_run(request: web.Request) -> Json:
    async with OwnComfyUI(request) as comfyui:
        await _jobs.cancel(comfyui, request.match_info["prompt_id"])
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
    def hide(app: LocalApp) -> None:
        bundle = app.bundle()
        store_of(request)._change(
            app.id, replace(bundle, manifest=bundle.manifest | {"hideWorkflow": True}, workflow=None)
        )

    await asyncio.to_thread(hide, await app_of(request))
    return {"ok": True}


@routes.post(PREFIX + "/extract")
@guarded
async def extract_all(request: web.Request) -> Json:
    async with OwnComfyUI(request) as comfyui:
        return {"reports": await _authoring.extract_all(store_of(request), comfyui)}


@routes.post(PREFIX + "/refresh")
@routes.post(APP + "/refresh")
@guarded
async def refresh(request: web.Request) -> Json:
    store = store_of(request)
    apps = [await app_of(request)] if "id" in request.match_info else await asyncio.to_thread(store.apps)
    async with OwnComfyUI(request) as comfyui:
        return {"reports": await _authoring.refresh(store, comfyui, apps)}


async def _classes(request: web.Request, body: Json) -> Json:
    prompt = member(body, "prompt")
    async with OwnComfyUI(request) as comfyui:
        return await comfyui.object_info(str(member(prompt, node_id).get("class_type")) for node_id in prompt)


def _summary(app: LocalApp) -> Json:
    ours = {"disabled": app.disabled, "saved_workflow": app.saved_workflow, "from_registry": is_from_registry(app)}
    return with_facts(app) | ours | {"installed_version": app.version}


def _field(bundle: Bundle, name: str, item: Json, object_info: Json) -> Json:
    """A form input with this ComfyUI's own choices. Numbers go as text, which JavaScript cannot round."""
    target = find_target(bundle, key := f"{item['nodeId']}.{item['widget']}", object_info)
    live = target.spec.choices if target.spec else None
    return {
        **item,
        "key": key,
        "label": name,
        "kind": target.kind,
        "upload": target.upload,
        "value": str(target.current) if fields.is_number(target.current) else target.current,
        "choices": item.get("choices") if live is None else live,
        "multiline": bool(target.spec and target.spec.options.get("multiline")),
    }
