"""The comfyui-mcp panel's local routes, for its other clients when the panel itself is not installed."""

import asyncio
import base64

from aiohttp import web

from ...bundle import fields
from ...bundle.jsonio import Json, member
from ...comfyui.account import Account
from ...local import LocalApp, run
from ...local.packing import canvas
from ...local.runs import runner
from ...local.store.folder import read_graphs, shown_manifest, with_facts
from ...media.thumbnail import decode_thumbnail
from . import run_watcher
from .handlers import app_of, body_of, comfyui_of, guarded, id_of, picture, store_of

PREFIX = "/comfyui_mcp_panel/apps"
routes = web.RouteTableDef()


@routes.get(PREFIX)
@guarded
async def list_apps(request: web.Request) -> Json:
    return {"apps": await asyncio.to_thread(lambda: list(map(with_facts, store_of(request).apps())))}


@routes.post(PREFIX)
@guarded
async def create_app(request: web.Request) -> Json:
    parts = await asyncio.to_thread(_parts, await body_of(request))
    return {"ok": True, "id": (await asyncio.to_thread(canvas.add_parts, store_of(request), *parts)).id}


@routes.get(PREFIX + "/{id}")
@guarded
async def get_app(request: web.Request) -> Json:
    return await asyncio.to_thread(with_facts, await app_of(request))


@routes.put(PREFIX + "/{id}")
@guarded
async def update_app(request: web.Request) -> Json:
    app_id, parts = id_of(request), await asyncio.to_thread(_parts, await body_of(request))
    app = await asyncio.to_thread(canvas.change_parts, store_of(request), app_id, *parts)
    return await asyncio.to_thread(with_facts, app)


@routes.delete(PREFIX + "/{id}")
@guarded
async def delete_app(request: web.Request) -> Json:
    await asyncio.to_thread(store_of(request).remove, id_of(request))
    return {"ok": True}


@routes.get(PREFIX + "/{id}/bundle")
@guarded
async def get_bundle(request: web.Request) -> Json:
    def read(app: LocalApp) -> Json:
        thumbnail = {"thumbnail_b64": base64.b64encode(raw).decode()} if (raw := app.thumbnail()) else {}
        return {"manifest": shown_manifest(app), **read_graphs(app), **thumbnail}

    return await asyncio.to_thread(read, await app_of(request))


@routes.get(PREFIX + "/{id}/thumbnail")
@guarded
async def get_thumbnail(request: web.Request) -> web.Response:
    return await picture(await asyncio.to_thread((await app_of(request)).thumbnail))


@routes.post(PREFIX + "/{id}/run")
@guarded
async def run_app(request: web.Request) -> Json:
    app, body = await app_of(request), await body_of(request)
    values = fields.mapping(body.get("values"), "values")
    async with comfyui_of(request) as comfyui:
        if body.get("dry"):
            return {"ok": True, "prompt": (await run(app, values, comfyui=comfyui, dry=True)).prompt}
        job = await runner.start(store_of(request), app, values, comfyui, account_of(body))
    run_watcher.start(request)
    return job.as_queued()


def account_of(body: Json) -> Account:
    """The tab sends the login of ComfyUI's own page."""
    key, token = (fields.line(member(body, "login").get(name), "the login", 20_000) for name in ("api_key", "token"))
    return Account(key, token) if key or token else Account.from_environment()


@routes.get(PREFIX + "/{id}/runs/{prompt_id}")
@guarded
async def get_run(request: web.Request) -> Json:
    await app_of(request)
    async with comfyui_of(request) as comfyui:
        return (await runner.look_up(store_of(request), comfyui, request.match_info["prompt_id"])).as_json()


def _parts(body: Json) -> tuple[Json, Json, bytes | None]:
    graphs = {part: body[part] for part in ("prompt", "workflow") if body.get(part) is not None}
    return fields.mapping(body.get("manifest"), "manifest"), graphs, decode_thumbnail(body.get("thumbnail_b64"))
