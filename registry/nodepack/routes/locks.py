"""The tab's routes for exporting a lock file, and for making this machine match one."""

import asyncio

from aiohttp import web

from ...bundle.errors import Conflict
from ...bundle.jsonio import Json
from ...client.permission import require_user
from ...comfyui.jobs import Progress
from ...local.locks.lock_file import FILE_NAME, LockFile
from ...local.locks.resolve import make_lock
from ...local.locks.sync import SyncPlan, plan_sync, run_sync
from .background import BackgroundJobs
from .bodies import SyncBody
from .handlers import PREFIX, comfyui_of, describe_reach, guarded, parse_body, reply, store_of
from .setup import why_setup_is_closed

routes = web.RouteTableDef()
_JOBS = BackgroundJobs("synced")
_THE_SYNC = "sync"  # there is one at a time


@routes.get(PREFIX + "/lock")
@guarded
async def export_lock(request: web.Request) -> Json:
    require_user()
    async with comfyui_of(request) as comfyui:
        locked = await make_lock(store_of(request), comfyui)
    return {**locked.as_json(), "name": FILE_NAME, "text": locked.file.as_bytes().decode()}


@routes.post(PREFIX + "/sync/plan")
@guarded
async def get_plan(request: web.Request) -> Json:
    return _plan_reply(await _plan(request, await parse_body(request, SyncBody)))


@routes.post(PREFIX + "/sync")
@guarded
async def start_sync(request: web.Request) -> Json | web.Response:
    body = await parse_body(request, SyncBody)
    closed = why_setup_is_closed()
    if closed and (body.items or body.own_files):
        return await reply({"error": closed}, 403)
    plan = await _plan(request, body)
    planned = {item.id: item for item in plan.setup.items}
    if not planned.keys() >= {*body.items, *body.own_files}:
        raise Conflict("the plan has changed since it was shown: look at it again")
    comfyui = comfyui_of(request)  # now, since the request's socket will be closed
    store = store_of(request)

    async def sync(report: Progress) -> Json:
        async with comfyui:
            result = await run_sync(
                plan,
                store,
                comfyui,
                apps=body.apps,
                items=[item for item in plan.setup.items if item.id in body.items],
                own_files=[item for item in plan.setup.items if item.id in body.own_files],
                allow_reach=body.allow_reach,
                progress=report,
            )
        return _plan_reply(result)

    _JOBS.start(_THE_SYNC, sync)
    return {"ok": True}


@routes.get(PREFIX + "/sync/progress")
@guarded
async def get_progress(request: web.Request) -> Json:
    """Return the progress of the sync that is under way, or the outcome of the last."""
    require_user()
    return _JOBS.state(_THE_SYNC)


@routes.delete(PREFIX + "/sync")
@guarded
async def cancel_sync(request: web.Request) -> Json:
    await _JOBS.cancel(_THE_SYNC)
    return {"ok": True}


async def _plan(request: web.Request, body: SyncBody) -> SyncPlan:
    require_user()
    lock = await asyncio.to_thread(LockFile.from_bytes, body.lock_b64)
    async with comfyui_of(request) as comfyui:
        return await plan_sync(lock, store_of(request), comfyui)


def _plan_reply(plan: SyncPlan) -> Json:
    apps = [{**step.as_json(), "reach": describe_reach(step.reach)} for step in plan.apps]
    return {**plan.as_json(), "apps": apps, "closed": why_setup_is_closed()}
