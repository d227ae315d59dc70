"""The tab's routes to the registry. A request can name only one that was allowed where ComfyUI was started."""

import asyncio

from aiohttp import web

from ...bundle.fields import split_version
from ...bundle.jsonio import Json
from ...bundle.reach.findings import verdict
from ...client import Download, RegistryClient, catalogue, identity, refs
from ...client.allowlist import base_url, own_registry, require_allowed
from ...client.client import other_registry
from ...client.download import fetch_thumbnail
from ...client.transport import transport_of
from ...local.install_preview import InstallPreview, preview_install
from ...local.publishing.publish import page_of
from ...local.setup import readiness
from ...local.sharing import desk_list
from ...protocol.requests import version_number
from .bodies import InstallBody, TabStarBody
from .handlers import PREFIX, comfyui_of, describe_reach, guarded, id_of, parse_body, picture, store_of

routes = web.RouteTableDef()


@routes.get(PREFIX + "/explore")
@guarded
async def explore(request: web.Request) -> Json:
    query = request.query
    words = query.get("q", "")
    max_gb = query.get("max_gb", "")[:6]
    filters: Json = {
        "sort": query.get("sort"),
        "cursor": query.get("cursor"),
        "task": query.get("task"),
        "credits": query.get("credits") != "0",
        "reach": query.get("reach") != "0",
        "max_gb": int(max_gb) if max_gb.isdecimal() else None,
    }
    async with RegistryClient() as client, comfyui_of(request) as comfyui:
        if query.get("ready"):
            page = await readiness.search(client, comfyui, words, **filters)
        else:
            page = await client.search(words, **filters)
    return page.model_dump()


@routes.get(PREFIX + "/tasks")
@guarded
async def list_tasks(request: web.Request) -> Json:
    async with RegistryClient() as client:
        tasks = await catalogue.fetch_tasks(client)
    return tasks.model_dump()


@routes.get(PREFIX + "/suggestions")
@guarded
async def suggest(request: web.Request) -> Json:
    async with RegistryClient() as client:
        suggestions = await catalogue.fetch_suggestions(client, request.query.get("q", ""))
    return suggestions.model_dump()


@routes.get(PREFIX + "/link")
@guarded
async def follow_link(request: web.Request) -> Json:
    """Return which app and version a pasted address names. This installs nothing."""
    registry, ref = refs.locate(request.query.get("url", ""))
    async with other_registry(registry) as client:
        card = await client.get(ref)
    _, version = split_version(ref)
    return {"id": card.id, "registry": client.url, "version": version}


def named_client(request: web.Request) -> RegistryClient:
    """Return a client of the registry that `?registry=` names, if that is allowed, or else of our own."""
    url = request.query.get("registry")
    if url:
        url = require_allowed(url, base_url(own_registry()))
    return other_registry(url)


@routes.get(PREFIX + "/explore/{id}")
@guarded
async def inspect_app(request: web.Request) -> Json:
    """Return what the question before installing shows, of `?version=` or else of the latest."""
    _, description = await preview_of(request)
    return description


async def preview_of(request: web.Request) -> tuple[InstallPreview, Json]:
    """Return the preview of the app that a request names, and the same as JSON."""
    version = version_number(request.query.get("version"))
    async with named_client(request) as client, comfyui_of(request) as comfyui:
        preview = await preview_install(client, store_of(request), comfyui, id_of(request), version)
    content = preview.content
    return preview, {
        **preview.card.model_dump(),
        "reach": await asyncio.to_thread(describe_reach, content.reach),  # the bundle's, whatever the card says
        "verdict": verdict(content.prompt, content.reach),
        "requirements": preview.needs.as_json(),
        "missing": preview.lacks.as_json() if preview.lacks else None,
        "installed": preview.is_installed,
        "starred": preview.is_starred,
        "spends_credits": preview.needs.credits,
        "unused_models": preview.unused_models,
        "page": page_of(client, preview.card),
    }


@routes.get(PREFIX + "/explore/{id}/thumbnail")
@guarded
async def explore_thumbnail(request: web.Request) -> web.Response:
    async with named_client(request) as client:
        thumbnail = await fetch_thumbnail(transport_of(client), id_of(request))
    return await picture(thumbnail, lasting=True)


async def download_of(request: web.Request, version: int | None) -> Download:
    """Download the app that a request names, in that version or else the latest."""
    ref = id_of(request)
    if version:
        ref += f"@{version}"
    async with named_client(request) as client:
        return await client.download(ref)


@routes.post(PREFIX + "/explore/{id}/install")
@guarded
async def install_app(request: web.Request) -> Json:
    """Install the version that the user was asked about, even if a newer one has come since."""
    body = await parse_body(request, InstallBody)
    download = await download_of(request, body.version)
    app = await asyncio.to_thread(store_of(request).install, download, pin=body.pin, allow_reach=body.allow_reach)
    await asyncio.to_thread(desk_list.drop, store_of(request).root, app.id)
    return {"ok": True, "id": app.id}


@routes.post(PREFIX + "/explore/{id}/star")
@guarded
async def star_app(request: web.Request) -> Json:
    body = await parse_body(request, TabStarBody)
    app_id = id_of(request)
    async with named_client(request) as client:
        star_key = await asyncio.to_thread(identity.star_key)
        if body.starred:
            await client.star(app_id, star_key)
        else:
            await client.unstar(app_id, star_key)
    return {"starred": body.starred}


@routes.get(PREFIX + "/desk")
@guarded
async def list_waiting(request: web.Request) -> Json:
    """Return the apps that the owner's phone has put on the list for the desk."""
    apps = await asyncio.to_thread(desk_list.waiting, store_of(request).root)
    return {"apps": [app.model_dump() for app in apps]}


@routes.delete(PREFIX + "/desk/{id}")
@guarded
async def drop_waiting(request: web.Request) -> Json:
    await asyncio.to_thread(desk_list.drop, store_of(request).root, id_of(request))
    return {"ok": True}
