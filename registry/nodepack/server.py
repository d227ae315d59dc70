"""Puts our routes on ComfyUI's server."""

import re
from importlib import metadata

from aiohttp import web

from ..client.transport import certificates
from ..local import AppStore
from .routes import authoring, examples, explore, panel, publishing, runs, setup, tab, versions
from .routes.handlers import MCP_PROBLEM, STORE, guarded, log, reply

TAB_ROUTES = [part.routes for part in (tab, authoring, examples, explore, publishing, runs, setup, versions)]
_OLDEST_MCP = (2, 4)


def mount(app: web.Application, store: AppStore) -> None:
    app[STORE] = store
    certificates()  # slow the first time, and now there is no request to hold up
    _add(app, *TAB_ROUTES)
    app.on_startup.append(_stand_in_for_the_panel)
    if problem := _mount_mcp(app):
        app[MCP_PROBLEM] = problem
        log.error("[MCP] is off (%s)", problem)
        app.router.add_route("*", "/app-mcp", _mcp_is_off)


def _mount_mcp(app: web.Application) -> str | None:
    """Returns why it could not. The requirements leave an older `mcp` alone, since another pack may need it."""
    try:
        installed = metadata.version("mcp")
        if tuple(map(int, re.findall(r"\d+", installed)[:2])) < _OLDEST_MCP:
            needed = ".".join(map(str, _OLDEST_MCP))
            return (
                f"it needs mcp {needed} or later, and ComfyUI's Python has {installed}: upgrade that if no other pack "
                "needs it, or else run `comfy-apps mcp` outside ComfyUI"
            )
        from .routes import mcp

        mcp.mount(app)
    except Exception as error:
        return f"{error}: install the pack's requirements.txt with ComfyUI's Python"
    return None


@guarded
async def _mcp_is_off(request: web.Request) -> web.Response:
    return await reply({"error": f"MCP is off: {request.app[MCP_PROBLEM]}"}, 503)


async def _stand_in_for_the_panel(app: web.Application) -> None:
    """By now every pack has loaded, so it does not matter which came first."""
    try:
        if not any(resource.canonical == panel.PREFIX for resource in app.router.resources()):
            _add(app, panel.routes)
    except Exception:
        log.exception("[comfy-apps] The panel's routes could not be added")


def _add(app: web.Application, *tables: web.RouteTableDef) -> None:
    """Also under /api, as ComfyUI does with its own, since that is where its frontend looks."""
    routes = [route for table in tables for route in table if isinstance(route, web.RouteDef)]
    for prefix in ("", "/api"):
        app.add_routes(web.route(route.method, prefix + route.path, route.handler) for route in routes)
