"""The Apps tab's routes to the registry. No request can name one: it is set where ComfyUI is started."""

import asyncio
from dataclasses import asdict

from aiohttp import web

from ...bundle import fields
from ...bundle.jsonio import Json
from ...bundle.limits import MAX_TAGS
from ...client import RegistryClient
from ...client.download import fetch_thumbnail
from ...client.transport import transport_of
from ...local import find_update, install
from ...local.publishing import publish
from ...local.setup import missing
from ...local.store import shelf
from .handling import app_of, body_of, comfyui_of, guarded, id_of, picture, store_of
from .tab import APP, PREFIX

routes = web.RouteTableDef()


@routes.get(PREFIX + "/explore")
@guarded
async def explore(request: web.Request) -> Json:
    query = request.query
    async with RegistryClient() as client:
        return (
            await client.search(query.get("q", ""), sort=query.get("sort"), cursor=query.get("cursor"))
        ).model_dump()


@routes.get(PREFIX + "/explore/{id}")
@guarded
async def inspect_app(request: web.Request) -> Json:
    """What the question before installing shows."""
    async with RegistryClient() as client, comfyui_of(request) as comfyui:
        card = await client.get(id_of(request))
        app = await missing.on_registry(client, card)
        [lacks] = await missing.ask(comfyui, [app])
    installed = await asyncio.to_thread(shelf.has, store_of(request).root, card.id)
    needs = {"requirements": missing.needs_of(app).as_json(), "missing": lacks and lacks.as_json()}
    return {**card.model_dump(), **needs, "installed": installed}


@routes.get(PREFIX + "/explore/{id}/thumbnail")
@guarded
async def explore_thumbnail(request: web.Request) -> web.Response:
    async with RegistryClient() as client:
        return await picture(await fetch_thumbnail(transport_of(client), id_of(request)))


@routes.post(PREFIX + "/explore/{id}/install")
@guarded
async def install_app(request: web.Request) -> Json:
    """The version that the user was asked about, even if a newer one has come since."""
    version = (await body_of(request)).get("version")
    ref = id_of(request) + (f"@{fields.version(version, 'version')}" if version else "")
    async with RegistryClient() as client:
        return {"ok": True, "id": (await install(client, store_of(request), ref)).id}


@routes.post(APP + "/update")
@guarded
async def update_app(request: web.Request) -> Json:
    app = await app_of(request)
    async with RegistryClient() as client:
        download = await find_update(client, app)
    if download:
        app = await asyncio.to_thread(store_of(request).install, download, upgrade=True)
    return {"updated": bool(download), "version": app.version}


@routes.get(APP + "/publish")
@guarded
async def show_listing(request: web.Request) -> Json:
    """The app that publishing would update, so that the form can start from it."""
    app = await app_of(request)
    async with RegistryClient() as client:
        card = await publish.listing_of(client, app)
    return {"listing": card and card.model_dump()}


@routes.post(APP + "/publish")
@guarded
async def publish_app(request: web.Request) -> Json:
    """What the body leaves out stays as it is published."""
    app, body = await app_of(request), await body_of(request)
    async with RegistryClient() as client, comfyui_of(request) as comfyui:
        result = await publish.publish(
            client,
            app.path,
            creator_name=body.get("creator_name"),
            hide_workflow=fields.optional_flag(body.get("hide_workflow"), "hide_workflow"),
            tags=None if body.get("tags") is None else fields.sequence(body["tags"], "tags", MAX_TAGS),
            license=body.get("license"),
            changelog=body.get("changelog"),
            nsfw=body.get("nsfw"),
            comfyui=comfyui,
        )
    await asyncio.to_thread(publish.note_in_store, store_of(request), app, result)
    return {**asdict(result), "page": publish.page_of(client, result)}
