"""The routes of the tab's Share view. They open a door to this machine, so each needs the user's code."""

import asyncio
import functools
from collections.abc import Awaitable, Callable
from typing import Annotated

from aiohttp import web
from pydantic import BaseModel, BeforeValidator, Field

from ...bundle.errors import AppError
from ...bundle.jsonio import Json
from ...comfyui.connection import OwnComfyUI
from ...local.sharing.state import DeviceKind, Sharing
from ...local.store.consent import require_user_in_person
from ..routes.bodies import Line, ValuesBody, whole_number
from ..routes.handlers import PREFIX, Handler, comfyui_of, guarded, parse_body, store_of
from . import server

routes = web.RouteTableDef()

_SHARING = PREFIX + "/sharing"
# The server that this ComfyUI started last, if any. It is a list since an application that runs takes no new values.
_STARTED = web.AppKey("comfy_apps_share_servers", list[server.Server])


class StartBody(ValuesBody):
    """A StartBody says where to listen. Its login pays for the runs that spend credits."""

    host: Annotated[Line, Field(min_length=1)]  # it has no default, so that nothing listens by an oversight
    port: Annotated[int, Field(ge=0, le=65535)] = server.DEFAULT_PORT
    url: Line = ""


class AppsBody(BaseModel):
    apps: list[str]


class InvitationBody(BaseModel):
    kind: DeviceKind


class PaidRunsBody(BaseModel):
    runs: Annotated[int, BeforeValidator(lambda value: whole_number(value, "the number of runs"))]


def prepare(app: web.Application) -> None:
    """Have sharing end with ComfyUI. Only a request starts it."""
    app[_STARTED] = []
    app.on_cleanup.append(_stop_started)


async def _stop_started(app: web.Application) -> None:
    for started in app[_STARTED]:
        await started.stop()


def _for_user(handler: Callable[[web.Request, Sharing], Awaitable[Json]]) -> Handler:
    """Wrap a route that only this machine's user may call, and give it the state of sharing."""

    @functools.wraps(handler)
    async def handle(request: web.Request) -> Json:
        require_user_in_person()
        return await handler(request, Sharing(store_of(request)))

    return guarded(handle)


async def _status(sharing: Sharing) -> Json:
    status = await asyncio.to_thread(sharing.status)
    return {**status, "default_port": server.DEFAULT_PORT}


@routes.get(_SHARING)
@_for_user
async def show_sharing(_request: web.Request, sharing: Sharing) -> Json:
    return await _status(sharing)


@routes.post(_SHARING + "/start")
@_for_user
async def start_sharing(request: web.Request, sharing: Sharing) -> Json:
    body = await parse_body(request, StartBody)
    async with comfyui_of(request) as comfyui:  # the request's socket, which names ComfyUI, does not last
        connect = functools.partial(OwnComfyUI, comfyui.url, request.headers.get("comfy-user"))
    started = await server.start(sharing.store, connect, body.host, body.port, body.url or None, body.account())
    request.app[_STARTED][:] = [started]
    return await _status(sharing)


@routes.post(_SHARING + "/stop")
@_for_user
async def stop_sharing(_request: web.Request, sharing: Sharing) -> Json:
    await asyncio.to_thread(sharing.stop)
    return await _status(sharing)


@routes.post(_SHARING + "/apps")
@_for_user
async def choose_apps(request: web.Request, sharing: Sharing) -> Json:
    body = await parse_body(request, AppsBody)
    apps = [await asyncio.to_thread(sharing.store.get, ref) for ref in body.apps]
    await asyncio.to_thread(sharing.choose, [app.id for app in apps])
    return await _status(sharing)


@routes.post(_SHARING + "/invitations")
@_for_user
async def invite(request: web.Request, sharing: Sharing) -> Json:
    try:  # only here, so that a pack that was updated without its requirements loses nothing else
        from .qr import svg_data_uri
    except ImportError:
        raise AppError("QR codes need segno: install the pack's requirements.txt with ComfyUI's Python") from None
    body = await parse_body(request, InvitationBody)
    link = await asyncio.to_thread(sharing.invite, body.kind)
    qr_code = await asyncio.to_thread(svg_data_uri, link.url)
    return {"url": link.url, "expires_at": link.expires_at, "qr": qr_code}


@routes.post(_SHARING + "/paid_runs")
@_for_user
async def allow_paid_runs(request: web.Request, sharing: Sharing) -> Json:
    body = await parse_body(request, PaidRunsBody)
    await asyncio.to_thread(sharing.allow_paid_runs, body.runs)
    return await _status(sharing)


@routes.delete(_SHARING + "/devices/{device}")
@_for_user
async def revoke_device(request: web.Request, sharing: Sharing) -> Json:
    await asyncio.to_thread(sharing.revoke, request.match_info["device"])
    return await _status(sharing)
