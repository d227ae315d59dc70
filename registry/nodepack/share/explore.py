"""The registry for the owner's phone: the tab's own routes to read it, a narrower install, and the desk's list."""

import asyncio
import functools
import inspect
from collections.abc import Awaitable, Callable

from aiohttp import web
from pydantic import BaseModel

from ...bundle.jsonio import Json
from ...client.permission import caller_is_user
from ...local.sharing import desk_list
from ..routes import examples, explore
from ..routes.bodies import InstallBody, Line
from ..routes.handlers import PREFIX, Handler, comfyui_of, parse_body, store_of
from .access import device_of, for_owner, sharing_of

routes = web.RouteTableDef()

_TAB_ROUTES = {
    "/explore": explore.explore,
    "/tasks": explore.list_tasks,
    "/suggestions": explore.suggest,
    "/link": explore.follow_link,
    "/explore/{id}/thumbnail": explore.explore_thumbnail,
    "/explore/{id}/examples/{example}": examples.show_example,
}


class DeskBody(BaseModel):
    ref: Line = ""


def _reads_registry(handler: Callable[[web.Request], Awaitable[Json | web.StreamResponse]]) -> Handler:
    """Wrap a route for the owner's phone alone, which reads a private registry with this machine's token."""

    @functools.wraps(handler)
    async def handle(request: web.Request) -> Json | web.StreamResponse:
        caller_is_user.set(True)
        return await handler(request)

    return for_owner(handle)


for path, tab_handler in _TAB_ROUTES.items():
    routes.get(PREFIX + path)(_reads_registry(inspect.unwrap(tab_handler)))  # without the tab's own guard


@routes.get(PREFIX + "/explore/{id}")
@_reads_registry
async def inspect_app(request: web.Request) -> Json:
    """Return what the tab is told of an app, and what the phone can do about it."""
    preview, description = await explore.preview_of(request)
    app_id = preview.card.id
    state = await asyncio.to_thread(sharing_of(request).read)
    waiting = await asyncio.to_thread(desk_list.waiting, store_of(request).root)
    return {
        **description,
        "needs_desk": desk_list.why_at_the_desk(preview.content, preview.lacks) is not None,
        "waiting": any(app.id == app_id for app in waiting),
        "shared": preview.is_installed and app_id in state.apps_of(device_of(request)),
    }


@routes.post(PREFIX + "/explore/{id}/install")
@_reads_registry
async def install_app(request: web.Request) -> Json:
    """Install an app and share it with the owner alone. A phone cannot allow reach, whatever it sends."""
    body = await parse_body(request, InstallBody)
    download = await explore.download_of(request, body.version)
    async with comfyui_of(request) as comfyui:
        app = await desk_list.install_from_phone(store_of(request), comfyui, download, body.pin)
    await asyncio.to_thread(sharing_of(request).add_for_owner, app.id)
    return {"ok": True, "id": app.id}


@routes.post(PREFIX + "/desk")
@_reads_registry
async def put_on_list(request: web.Request) -> Json:
    body = await parse_body(request, DeskBody)
    app = await desk_list.add(store_of(request).root, body.ref)
    return {"ok": True, "id": app.id}
