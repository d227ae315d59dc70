"""The comfyui-mcp panel's local routes, for its other clients when the panel itself is not installed."""

import asyncio
import base64

from aiohttp import web

from ...bundle.jsonio import Json
from ...local import AppStore, LocalApp, run
from ...local.packing import canvas
from ...local.runs import runner
from ...local.store.folder import read_graphs, shown_manifest, with_facts
from . import run_watcher
from .bodies import PanelAppBody, RunBody
from .handlers import app_of, comfyui_of, guarded, id_of, parse_body, picture, store_of

PREFIX = "/comfyui_mcp_panel/apps"
routes = web.RouteTableDef()


@routes.get(PREFIX)
@guarded
async def list_apps(request: web.Request) -> Json:
    return await asyncio.to_thread(_apps_reply, store_of(request))


def _apps_reply(store: AppStore) -> Json:
    return {"apps": [with_facts(app) for app in store.apps()]}


@routes.post(PREFIX)
@guarded
async def create_app(request: web.Request) -> Json:
    body = await parse_body(request, PanelAppBody)
    app = await asyncio.to_thread(canvas.add_parts, store_of(request), body.manifest, body.graphs(), body.thumbnail)
    return {"ok": True, "id": app.id}


@routes.get(PREFIX + "/{id}")
@guarded
async def get_app(request: web.Request) -> Json:
    app = await app_of(request)
    return await asyncio.to_thread(with_facts, app)


@routes.put(PREFIX + "/{id}")
@guarded
async def update_app(request: web.Request) -> Json:
    app_id = id_of(request)
    body = await parse_body(request, PanelAppBody)
    store = store_of(request)
    app = await asyncio.to_thread(canvas.change_parts, store, app_id, body.manifest, body.graphs(), body.thumbnail)
    return await asyncio.to_thread(with_facts, app)


@routes.delete(PREFIX + "/{id}")
@guarded
async def delete_app(request: web.Request) -> Json:
    await asyncio.to_thread(store_of(request).remove, id_of(request))
    return {"ok": True}


@routes.get(PREFIX + "/{id}/bundle")
@guarded
async def get_bundle(request: web.Request) -> Json:
    app = await app_of(request)
    return await asyncio.to_thread(_bundle_reply, app)


def _bundle_reply(app: LocalApp) -> Json:
    bundle = {"manifest": shown_manifest(app), **read_graphs(app)}
    thumbnail = app.thumbnail()
    if thumbnail:
        bundle["thumbnail_b64"] = base64.b64encode(thumbnail).decode()
    return bundle


@routes.get(PREFIX + "/{id}/thumbnail")
@guarded
async def get_thumbnail(request: web.Request) -> web.Response:
    app = await app_of(request)
    thumbnail = await asyncio.to_thread(app.thumbnail)
    return await picture(thumbnail)


@routes.post(PREFIX + "/{id}/run")
@guarded
async def run_app(request: web.Request) -> Json:
    app = await app_of(request)
    body = await parse_body(request, RunBody)
    async with comfyui_of(request) as comfyui:
        if body.dry:
            result = await run(app, body.values, comfyui=comfyui, masks=body.masks, dry=True)
            return {"ok": True, "prompt": result.prompt}
        job = await runner.start(store_of(request), app, body.values, comfyui, body.account(), masks=body.masks)
    run_watcher.start(request)
    return job.as_queued()


@routes.get(PREFIX + "/{id}/runs/{prompt_id}")
@guarded
async def get_run(request: web.Request) -> Json:
    await app_of(request)  # refuses an app that does not exist
    async with comfyui_of(request) as comfyui:
        status = await runner.look_up(store_of(request), comfyui, request.match_info["prompt_id"])
    return status.as_json()
