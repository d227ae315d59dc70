"""The tab's routes to the registry. A request can name only one that was allowed where ComfyUI was started."""

import asyncio

from aiohttp import web

from ...bundle import fields
from ...bundle.dependencies.requirements import Needs
from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp
from ...bundle.public import checked
from ...client import App, RegistryClient, catalogue, identity, links
from ...client.allowlist import base_url, own_registry, require_allowed
from ...client.client import other_registry
from ...client.download import fetch_thumbnail
from ...client.refs import split_version
from ...client.transport import transport_of
from ...local.publishing.publish import page_of
from ...local.setup import missing, readiness
from ...local.store import app_folders
from ...protocol.requests import version_number
from .handlers import body_of, comfyui_of, guarded, id_of, picture, store_of
from .tab import PREFIX

routes = web.RouteTableDef()


@routes.get(PREFIX + "/explore")
@guarded
async def explore(request: web.Request) -> Json:
    query, words = request.query, request.query.get("q", "")
    filters: Json = {name: query.get(name) for name in ("sort", "cursor", "task")}
    filters["credits"] = query.get("credits") != "0"
    filters["max_gb"] = int(limit) if (limit := query.get("max_gb", "")[:6]).isdecimal() else None
    async with RegistryClient() as client, comfyui_of(request) as comfyui:
        found = (
            readiness.search(client, comfyui, words, **filters)
            if query.get("ready")
            else client.search(words, **filters)
        )
        return (await found).model_dump()


@routes.get(PREFIX + "/tasks")
@guarded
async def list_tasks(request: web.Request) -> Json:
    async with RegistryClient() as client:
        return (await catalogue.fetch_tasks(client)).model_dump()


@routes.get(PREFIX + "/suggestions")
@guarded
async def suggest(request: web.Request) -> Json:
    async with RegistryClient() as client:
        return (await catalogue.fetch_suggestions(client, request.query.get("q", ""))).model_dump()


@routes.get(PREFIX + "/link")
@guarded
async def follow_link(request: web.Request) -> Json:
    """Which app and version a pasted address names. It leads to the question, and installs nothing."""
    registry, ref = links.locate(request.query.get("url", ""))
    async with other_registry(registry) as client:
        return {"id": (await client.get(ref)).id, "registry": client.url, "version": split_version(ref)[1]}


def named_client(request: web.Request) -> RegistryClient:
    named = request.query.get("registry")
    return other_registry(named and require_allowed(named, base_url(own_registry())))


@routes.get(PREFIX + "/explore/{id}")
@guarded
async def inspect_app(request: web.Request) -> Json:
    """What the question before installing shows, of `?version=` or else of the latest."""
    wanted = version_number(request.query.get("version"))
    async with named_client(request) as client, comfyui_of(request) as comfyui:
        card = await client.get(id_of(request))
        app: CheckedApp | Needs
        if wanted in (None, card.version):
            app = await missing.on_registry(client, card)
        else:
            download = await client.download(f"{card.id}@{wanted}")
            app = await asyncio.to_thread(checked, download.bundle)
            card = _card_of_version(card, app, download.version)
        [lacks] = await missing.ask(comfyui, [app])
        unused = await missing.unused_models(comfyui, app) if lacks else []
        starred = await client.starred(card.id, await asyncio.to_thread(identity.star_key))
    installed = await asyncio.to_thread(app_folders.has, store_of(request).root, card.id)
    facts: Json = {"requirements": missing.needs_of(app).as_json(), "missing": lacks and lacks.as_json()}
    facts |= {"installed": installed, "starred": starred, "spends_credits": missing.needs_of(app).credits}
    facts["unused_models"] = [model.path for model in unused]
    return {**card.model_dump(), **facts, "page": page_of(client, card)}


def _card_of_version(latest: App, app: CheckedApp, version: int) -> App:
    """The registry describes only the latest version, so an earlier one speaks for itself."""
    own_facts = {
        "version": version,
        "name": app.manifest.name,
        "description": app.manifest.description,
        "translations": app.manifest.translations,
        "vram_gb": app.deps.vram_gb,
        "download_size": app.deps.download_size,
        "license": None,
    }
    return latest.model_copy(update=own_facts)


@routes.get(PREFIX + "/explore/{id}/thumbnail")
@guarded
async def explore_thumbnail(request: web.Request) -> web.Response:
    async with named_client(request) as client:
        return await picture(await fetch_thumbnail(transport_of(client), id_of(request)), lasting=True)


@routes.post(PREFIX + "/explore/{id}/install")
@guarded
async def install_app(request: web.Request) -> Json:
    """The version that the user was asked about, even if a newer one has come since. `pin` keeps it there."""
    body = await body_of(request)
    version = body.get("version")
    pin = fields.flag(body.get("pin"), "pin")
    ref = id_of(request) + (f"@{fields.version(version, 'version')}" if version else "")
    async with named_client(request) as client:
        download = await client.download(ref)
    app = await asyncio.to_thread(store_of(request).install, download, pin=pin)
    return {"ok": True, "id": app.id}


@routes.post(PREFIX + "/explore/{id}/star")
@guarded
async def star_app(request: web.Request) -> Json:
    starred = fields.flag((await body_of(request)).get("starred"), "starred")
    async with named_client(request) as client:
        await (client.star if starred else client.unstar)(id_of(request), await asyncio.to_thread(identity.star_key))
    return {"starred": starred}
