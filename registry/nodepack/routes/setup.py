"""The tab's routes for setting an app up. The work goes on when the page is left."""

import asyncio
import os
import sys
from ipaddress import ip_address

from aiohttp import web

from ...bundle import fields
from ...bundle.errors import Conflict
from ...bundle.jsonio import Json
from ...bundle.limits import MAX_DEPENDENCIES
from ...comfyui.jobs import Progress
from ...local import Plan, plan_setup
from ...local.setup import installer, missing
from ...local.store.folder import read_checked
from .background import Jobs
from .handlers import app_of, body_of, comfyui_of, guarded, id_of, reply
from .tab import APP

routes = web.RouteTableDef()
_CLOSED = (
    "this ComfyUI listens beyond this machine, so setting up from a browser is off: run `comfy-apps setup` "
    "on its machine, or start it with COMFY_APPS_REMOTE_SETUP=on"
)
_JOBS = Jobs("set up")


def _is_open() -> bool:
    if os.environ.get("COMFY_APPS_REMOTE_SETUP", "").lower() in ("on", "1", "true", "yes"):
        return True
    listen = getattr(getattr(sys.modules.get("comfy.cli_args"), "args", None), "listen", "127.0.0.1")
    try:
        return all(host == "localhost" or ip_address(host).is_loopback for host in map(str.strip, listen.split(",")))
    except ValueError:
        return False


def _shown(plan: Plan) -> Json:
    checked = missing.what_was_checked(read_checked(plan.app).needs)
    return plan.as_json() | {"checked": checked, "closed": None if _is_open() else _CLOSED}


@routes.get(APP + "/setup")
@guarded
async def get_setup(request: web.Request) -> Json:
    """The progress of a setup that is under way; its outcome, once; or else the plan."""
    app = await app_of(request)
    if "progress" in (state := _JOBS.state(app.id)):
        return state
    _JOBS.forget(app.id)
    if "items" in state:
        return state
    async with comfyui_of(request) as comfyui:
        return await asyncio.to_thread(_shown, await plan_setup(app, comfyui=comfyui)) | state


@routes.post(APP + "/setup")
@guarded
async def start_setup(request: web.Request) -> Json | web.Response:
    """`items` are the ids of those that the user ticked."""
    if not _is_open():
        return await reply({"error": _CLOSED}, 403)
    app, wanted = (
        await app_of(request),
        fields.sequence((await body_of(request)).get("items"), "items", 3 * MAX_DEPENDENCIES),
    )
    async with comfyui_of(request) as comfyui:
        plan = await plan_setup(app, comfyui=comfyui)
    if any(item_id not in [item.id for item in plan.items] for item_id in wanted):
        raise Conflict("the plan has changed since it was shown: look at it again")
    chosen, later = [item for item in plan.items if item.id in wanted], comfyui_of(request)

    async def bring(report: Progress) -> Json:
        async with later:
            return await asyncio.to_thread(_shown, await installer.bring(plan, chosen, later, report))

    _JOBS.start(app.id, bring)
    return {"ok": True}


@routes.delete(APP + "/setup")
@guarded
async def cancel_setup(request: web.Request) -> Json:
    await _JOBS.cancel(id_of(request))
    return {"ok": True}
