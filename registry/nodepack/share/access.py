"""Each route of the share server says here who may call it. Errors lose what they would tell a guest of the host."""

import asyncio
import functools
from collections.abc import Awaitable, Callable
from contextvars import ContextVar

from aiohttp import web

from ...bundle.errors import AppError, Conflict, InvalidApp, NotFound, TooLarge
from ...bundle.jsonio import Json
from ...client.permission import CodeNeeded, caller_is_user
from ...comfyui.connection import ComfyUIError, Unreachable
from ...local.sharing.limits import OverLimit
from ...local.sharing.state import Device, Refused, Sharing, Unpaired
from ...local.sharing.visit import Visit
from ..routes.handlers import Handler, comfyui_of, log, reply

SHARING = web.AppKey("comfy_apps_sharing", Sharing)
_visit: ContextVar[Visit | None] = ContextVar("visit", default=None)
# These errors speak only of the form and of what the device sent. Their subclasses are not meant.
_PLAIN_STATUS: dict[type, int] = {
    InvalidApp: 400,
    Refused: 403,
    NotFound: 404,
    Conflict: 409,
    TooLarge: 413,
    OverLimit: 429,
}

_Route = Callable[[web.Request], Awaitable[Json | web.StreamResponse]]


def sharing_of(request: web.Request) -> Sharing:
    return request.app[SHARING]


def visit_of(request: web.Request) -> Visit:
    visit = _visit.get()
    assert visit, f"{request.path} is not wrapped in for_device"
    return visit


def device_of(request: web.Request) -> Device:
    return visit_of(request).device


def cookie_name(request: web.Request) -> str:
    """Browsers share cookies between a host's ports, so each folder of apps has its own."""
    return f"comfy_apps_device_{sharing_of(request).id}"


def token_of(request: web.Request) -> str:
    return request.cookies.get(cookie_name(request), "")


def for_anyone(route: _Route) -> Handler:
    """Wrap a route, so that its result or error goes out as JSON."""

    @functools.wraps(route)
    async def handle(request: web.Request) -> web.StreamResponse:
        caller_is_user.set(False)
        _visit.set(None)
        try:
            result = await route(request)
        except web.HTTPException:
            raise
        except Exception as error:
            return await _refusal(error)
        if isinstance(result, web.StreamResponse):
            return result
        return await reply(result)

    return handle


def for_device(route: _Route) -> Handler:
    """Wrap a route that any paired device may call."""

    @functools.wraps(route)
    async def handle(request: web.Request) -> Json | web.StreamResponse:
        sharing = sharing_of(request)
        state = await asyncio.to_thread(sharing.read)
        if state.url is None:
            return await reply({"error": "sharing has been stopped"}, 503)
        device = state.device_with(token_of(request))
        if device is None:
            raise Unpaired
        async with comfyui_of(request) as comfyui:
            _visit.set(Visit(sharing, state, device, comfyui))
            return await route(request)

    return for_anyone(handle)


def for_owner(route: _Route) -> Handler:
    """Wrap a route that only the owner's devices may call."""

    @functools.wraps(route)
    async def handle(request: web.Request) -> Json | web.StreamResponse:
        if device_of(request).is_guest:
            raise Refused("only the owner's own phone may do that")
        return await route(request)

    return for_device(handle)


async def _refusal(error: Exception) -> web.Response:
    if isinstance(error, Unpaired):
        return await reply({"error": str(error), "unpaired": True}, 401)
    if type(error) in _PLAIN_STATUS:
        return await reply({"error": str(error)}, _PLAIN_STATUS[type(error)])
    if isinstance(error, CodeNeeded):
        return await reply({"error": "that reaches beyond what is shared, and can be done only at the computer"}, 403)
    if isinstance(error, Unreachable):
        return await reply({"error": "ComfyUI is not running on the computer that shares this app"}, 502)
    if not isinstance(error, AppError):
        log.error("[comfy-apps] A shared app's request failed", exc_info=error)
        return await reply({"error": "that failed on the computer that shares this app: its log has the cause"}, 500)

    status = 502 if isinstance(error, ComfyUIError) else 409
    visit = _visit.get()
    if visit and not visit.device.is_guest:
        return await reply({"error": str(error)}, status)
    log.warning("[comfy-apps] A guest's request failed: %s", error)
    return await reply({"error": "the computer that shares this app could not do that: its owner can see why"}, status)
