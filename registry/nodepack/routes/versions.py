"""The tab's routes for the versions of installed apps."""

import asyncio
from dataclasses import asdict

from aiohttp import web

from ...bundle import fields
from ...bundle.jsonio import Json
from ...client import RegistryClient
from ...local import find_update
from ...local.store import versions
from ...local.store.installs import origin_of
from ...protocol.requests import version_number
from .handlers import app_of, body_of, guarded, store_of
from .tab import APP, PREFIX

routes = web.RouteTableDef()


@routes.get(PREFIX + "/standings")
@guarded
async def list_standings(request: web.Request) -> Json:
    async with RegistryClient() as client:
        found = await versions.standings(client, await asyncio.to_thread(store_of(request).apps))
    return {"standings": {app_id: asdict(standing) for app_id, standing in found.items()}}


@routes.get(APP + "/versions")
@guarded
async def show_version(request: web.Request) -> Json:
    """What `?version=`, or else the latest, would change; and the versions that there are."""
    app, wanted = await app_of(request), version_number(request.query.get("version"))
    async with RegistryClient() as client, origin_of(client, app) as origin:
        download = await origin.download(f"{app.id}@{wanted}" if wanted else app.id)
    news = await versions.news(app, download)
    listed = [one.model_dump() for one in news.versions if not one.withdrawn]
    told = {"changelogs": news.changelogs, "inputs": news.inputs, "needs": news.needs.as_json()}
    return {"version": download.version, "versions": listed, "spends_credits": news.needs.credits, **told}


@routes.post(APP + "/update")
@guarded
async def update_app(request: web.Request) -> Json:
    """To the `version` that the user was asked about, or else to the latest."""
    app, body = await app_of(request), await body_of(request)
    async with RegistryClient() as client, origin_of(client, app) as origin:
        chosen = body.get("version") and fields.version(body["version"], "version")
        download = await (origin.download(f"{app.id}@{chosen}") if chosen else find_update(client, app))
    if download:
        pin = fields.flag(body.get("pin"), "pin")
        app = await asyncio.to_thread(store_of(request).install, download, upgrade=True, pin=pin)
    return {"updated": bool(download), "version": app.version}
