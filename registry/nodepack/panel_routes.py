"""The comfyui-mcp panel's local routes, for its other clients when the panel itself is not installed."""

import asyncio
import base64

from aiohttp import web

from ..bundle import fields
from ..bundle.errors import InvalidApp
from ..bundle.jsonio import Json
from ..bundle.public import Bundle, checked, make_bundle
from ..bundle.thumbnail import decode_thumbnail, make_thumbnail
from ..bundle.validate import encode_bundle
from ..local import AppStore, LocalApp, _tracking
from ..local._folder import PROMPT, WORKFLOW, read_json, with_facts
from ..local._run import prepare
from .plumbing import OwnComfyUI, app_of, body_of, guarded, id_of, picture, store_of

PREFIX = "/comfyui_mcp_panel/apps"
routes = web.RouteTableDef()


@routes.get(PREFIX)
@guarded
async def list_apps(request: web.Request) -> Json:
    return {"apps": await asyncio.to_thread(lambda: list(map(with_facts, store_of(request).apps())))}


@routes.post(PREFIX)
@guarded
async def create_app(request: web.Request) -> Json:
    def create(store: AppStore, body: Json) -> LocalApp:
        manifest = fields.mapping(body.get("manifest"), "manifest")
        return store._create(_bundle(manifest, body), _thumbnail(body), _local_keys(manifest), {})

    return {"ok": True, "id": (await asyncio.to_thread(create, store_of(request), await body_of(request))).id}


@routes.get(PREFIX + "/{id}")
@guarded
async def get_app(request: web.Request) -> Json:
    return await asyncio.to_thread(with_facts, await app_of(request))


@routes.put(PREFIX + "/{id}")
@guarded
async def update_app(request: web.Request) -> Json:
    def update(store: AppStore, app_id: str, body: Json) -> Json:
        changes = fields.mapping(body.get("manifest"), "manifest")
        if fields.app_id(changes.get("id", app_id)) != app_id:
            raise InvalidApp("an app's id cannot be changed")
        with store._lock:
            app = store.get(app_id)
            given = {part: body[part] for part in ("prompt", "workflow") if body.get(part) is not None}
            bundle = _bundle(app.manifest | changes, _graphs(app) | given)
            return with_facts(store._change(app_id, bundle, _thumbnail(body), _local_keys(changes)))

    return await asyncio.to_thread(update, store_of(request), id_of(request), await body_of(request))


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
        return {"manifest": app.manifest, **_graphs(app), **thumbnail}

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
    async with OwnComfyUI(request) as comfyui:
        if body.get("dry"):
            patched = await prepare(await asyncio.to_thread(app.bundle), values, comfyui, dry=True)
            return {"ok": True, "prompt": patched.prompt}
        job, _ = await _tracking.start(store_of(request), app, values, comfyui)
    return {"ok": True, "prompt_id": job.prompt_id, "number": job.number}


@routes.get(PREFIX + "/{id}/runs/{prompt_id}")
@guarded
async def get_run(request: web.Request) -> Json:
    await app_of(request)
    async with OwnComfyUI(request) as comfyui:
        return await _tracking.panel_status(store_of(request), comfyui, request.match_info["prompt_id"])


def _graphs(app: LocalApp) -> Json:
    parts = {"prompt": app.path / PROMPT, "workflow": app.path / WORKFLOW}
    return {part: read_json(path) for part, path in parts.items() if path.exists()}


def _bundle(manifest: Json, graphs: Json) -> Bundle:
    bundle = make_bundle(
        manifest, graphs.get("prompt"), None if manifest.get("hideWorkflow") else graphs.get("workflow")
    )
    encode_bundle(checked(bundle))
    return bundle


def _thumbnail(body: Json) -> bytes | None:
    return None if (raw := decode_thumbnail(body.get("thumbnail_b64"))) is None else make_thumbnail(raw)


def _local_keys(manifest: Json) -> Json:
    return {key: manifest[key] for key in ("source", "published") if key in manifest}
