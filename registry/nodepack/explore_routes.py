"""The Apps tab's routes to the registry. No request can name one: it is set where ComfyUI is started."""

import asyncio

from aiohttp import web

from ..bundle import fields
from ..bundle.jsonio import Json
from ..bundle.limits import MAX_CREATOR_NAME, MAX_TAGS
from ..client import RegistryClient
from ..client.download import fetch_thumbnail
from ..client.transport import transport_of
from ..local import _publish, find_update, install
from ..local._missing import ask_missing
from .plumbing import OwnComfyUI, app_of, body_of, guarded, id_of, picture, store_of
from .tab_routes import APP, PREFIX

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
    async with RegistryClient() as client, OwnComfyUI(request) as comfyui:
        app = await client.get(id_of(request))
        needs = app.requirements or (await client.download(app.id)).bundle.requirements
        [lacking] = await ask_missing(comfyui, [needs])
    installed = await asyncio.to_thread(store_of(request)._has, app.id)
    return {**app.model_dump(), "requirements": needs, "missing": lacking, "installed": installed}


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


@routes.post(APP + "/publish")
@guarded
async def publish_app(request: web.Request) -> Json:
    app, body = await app_of(request), await body_of(request)
    async with RegistryClient() as client:
        published = await _publish.publish(
            client,
            await asyncio.to_thread(app.bundle),
            fields.line(body.get("creator_name"), "creator_name", MAX_CREATOR_NAME) or "anonymous",
            nsfw=body.get("nsfw") or None,
            thumbnail=await asyncio.to_thread(app.thumbnail),
            tags=fields.sequence(body.get("tags"), "tags", MAX_TAGS) or None,
            license=body.get("license") or None,
            changelog=body.get("changelog"),
        )
    record = {"registryId": published.id, "slug": published.slug, "publishedVersion": published.version}
    await asyncio.to_thread(store_of(request)._change, app.id, local={"published": record})
    return {**published.model_dump(), "page": f"{client.url}/apps/{published.slug}" if published.sha256 else None}
