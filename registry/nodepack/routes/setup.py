"""The tab's routes for setting an app up. The work goes on when the page is left."""

import asyncio
import os
import sys
from ipaddress import ip_address

from aiohttp import web

from ...bundle.errors import Conflict
from ...bundle.jsonio import Json
from ...comfyui.jobs import Progress
from ...local import Plan, plan_setup
from ...local.setup import installer, missing
from ...local.store.folder import read_checked
from .background import BackgroundJobs
from .bodies import SetupBody
from .handlers import APP, app_of, comfyui_of, guarded, id_of, parse_body, reply

routes = web.RouteTableDef()
_SETUP_IS_OFF = (
    "this ComfyUI listens beyond this machine, so setting up from a browser is off: run `comfy-apps setup` "
    "on its machine, or start it with COMFY_APPS_REMOTE_SETUP=on"
)
_JOBS = BackgroundJobs("set up")


@routes.get(APP + "/setup")
@guarded
async def get_setup(request: web.Request) -> Json:
    """Return the progress of a setup that is under way; its outcome, once; or else the plan."""
    app = await app_of(request)
    state = _JOBS.state(app.id)
    if "progress" in state:
        return state
    _JOBS.forget(app.id)
    if "items" in state:
        return state
    async with comfyui_of(request) as comfyui:
        plan = await plan_setup(app, comfyui=comfyui)
    plan_reply = await asyncio.to_thread(_plan_reply, plan)
    return plan_reply | state  # with the failure of the last setup, if it had one


@routes.post(APP + "/setup")
@guarded
async def start_setup(request: web.Request) -> Json | web.Response:
    if not _is_setup_allowed():
        return await reply({"error": _SETUP_IS_OFF}, 403)
    app = await app_of(request)
    body = await parse_body(request, SetupBody)
    async with comfyui_of(request) as comfyui:
        plan = await plan_setup(app, comfyui=comfyui)
    planned_ids = {item.id for item in plan.items}
    if not planned_ids.issuperset(body.items):
        raise Conflict("the plan has changed since it was shown: look at it again")
    chosen = [item for item in plan.items if item.id in body.items]
    job_comfyui = comfyui_of(request)  # now, since the request's socket will be closed

    async def install(report: Progress) -> Json:
        async with job_comfyui:
            result = await installer.install_items(plan, chosen, job_comfyui, report)
        return await asyncio.to_thread(_plan_reply, result)

    _JOBS.start(app.id, install)
    return {"ok": True}


@routes.delete(APP + "/setup")
@guarded
async def cancel_setup(request: web.Request) -> Json:
    await _JOBS.cancel(id_of(request))
    return {"ok": True}


def _plan_reply(plan: Plan) -> Json:
    return {
        **plan.as_json(),
        "checked": missing.what_was_checked(read_checked(plan.app).needs),
        "closed": None if _is_setup_allowed() else _SETUP_IS_OFF,
    }


def _is_setup_allowed() -> bool:
    if os.environ.get("COMFY_APPS_REMOTE_SETUP", "").lower() in ("on", "1", "true", "yes"):
        return True
    comfyui_arguments = getattr(sys.modules.get("comfy.cli_args"), "args", None)
    hosts = getattr(comfyui_arguments, "listen", "127.0.0.1").split(",")
    return all(_is_loopback(host.strip()) for host in hosts)


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
