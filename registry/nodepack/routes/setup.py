"""The tab's routes for setting an app up. The work goes on when the page is left."""

import asyncio
import os
import sys
from ipaddress import ip_address

from aiohttp import web

from ...bundle.errors import Conflict, NotFound
from ...bundle.jsonio import Json
from ...client.permission import require_user
from ...comfyui.jobs import Progress
from ...local import AppStore, Plan, PlanItem, plan_setup
from ...local.setup import installer, missing
from ...local.store.folder import LocalApp, read_checked
from .background import BackgroundJobs
from .bodies import SetupBody
from .handlers import APP, app_of, comfyui_of, guarded, id_of, parse_body, reply, store_of

routes = web.RouteTableDef()
_SETUP_IS_OFF = (
    "this ComfyUI listens beyond this machine, so setting up from a browser is off: run `comfy-apps setup` "
    "on its machine, or start it with COMFY_APPS_REMOTE_SETUP=on"
)
_JOBS = BackgroundJobs("set up")
_DELETION_CHECK_SECONDS = 0.5


@routes.get(APP + "/setup")
@guarded
async def get_setup(request: web.Request) -> Json:
    """Return the plan as it is now."""
    app = await app_of(request)
    async with comfyui_of(request) as comfyui:
        plan = await plan_setup(app, comfyui=comfyui)
    return await asyncio.to_thread(_plan_reply, plan)


@routes.get(APP + "/setup/progress")
@guarded
async def get_progress(request: web.Request) -> Json:
    """Return the progress of the setup that is under way, or the outcome of the last."""
    return _JOBS.state(id_of(request))


@routes.post(APP + "/setup")
@guarded
async def start_setup(request: web.Request) -> Json | web.Response:
    if not _is_setup_allowed():
        return await reply({"error": _SETUP_IS_OFF}, 403)
    app = await app_of(request)
    plan, chosen = await _plan_and_choice(request, app)
    job_comfyui = comfyui_of(request)  # now, since the request's socket will be closed
    store = store_of(request)

    async def install(report: Progress) -> Json:
        watcher = asyncio.create_task(_cancel_when_deleted(store, app.id))
        try:
            async with job_comfyui:
                result = await installer.install_items(plan, chosen, job_comfyui, report)
        finally:
            watcher.cancel()
        return await asyncio.to_thread(_plan_reply, result)

    _JOBS.start(app.id, install)
    return {"ok": True}


@routes.post(APP + "/setup/own-files")
@guarded
async def accept_own_files(request: web.Request) -> Json | web.Response:
    """Take the user's own files for these models, and return the plan."""
    if not _is_setup_allowed():
        return await reply({"error": _SETUP_IS_OFF}, 403)
    require_user()
    plan, chosen = await _plan_and_choice(request, await app_of(request))
    plan = await installer.accept_own_files(plan, chosen)
    return await asyncio.to_thread(_plan_reply, plan)


@routes.delete(APP + "/setup")
@guarded
async def cancel_setup(request: web.Request) -> Json:
    await _JOBS.cancel(id_of(request))
    return {"ok": True}


async def _plan_and_choice(request: web.Request, app: LocalApp) -> tuple[Plan, list[PlanItem]]:
    """Return the plan as it is now, and those of its items that the request names."""
    body = await parse_body(request, SetupBody)
    async with comfyui_of(request) as comfyui:
        plan = await plan_setup(app, comfyui=comfyui)
    planned_ids = {item.id for item in plan.items}
    if not planned_ids.issuperset(body.items):
        raise Conflict("the plan has changed since it was shown: look at it again")
    return plan, [item for item in plan.items if item.id in body.items]


async def _cancel_when_deleted(store: AppStore, app_id: str) -> None:
    """Stop an app's setup once the app is gone. The command line and the panel delete one without telling us."""
    while True:
        await asyncio.sleep(_DELETION_CHECK_SECONDS)
        try:
            await asyncio.to_thread(store.get, app_id)
        except NotFound:
            _JOBS.stop(app_id)
            return


def _plan_reply(plan: Plan) -> Json:
    return {
        **plan.as_json(),
        "checked": missing.what_was_checked(read_checked(plan.app).needs),
        "closed": why_setup_is_closed(),
    }


def why_setup_is_closed() -> str | None:
    return None if _is_setup_allowed() else _SETUP_IS_OFF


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
