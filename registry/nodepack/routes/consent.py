"""The tab's routes by which the user allows an app's reach, or lets a harmful app run."""

import asyncio

from aiohttp import web

from ...bundle.jsonio import Json
from ...local.store import advisory_records, consent
from .bodies import AllowBody
from .handlers import APP, app_of, guarded, parse_body

routes = web.RouteTableDef()


@routes.post(APP + "/allow")
@guarded
async def allow_reach(request: web.Request) -> Json:
    app = await app_of(request)
    body = await parse_body(request, AllowBody)
    await asyncio.to_thread(consent.allow, app, body.allow_reach)
    return {"ok": True}


@routes.post(APP + "/run_anyway")
@guarded
async def override_advisory(request: web.Request) -> Json:
    app = await app_of(request)
    await asyncio.to_thread(advisory_records.override, app)
    return {"ok": True}
