"""Puts our routes on ComfyUI's server."""

from aiohttp import web

from ..client.transport import certificates
from ..local import AppStore
from . import explore_routes, panel_routes, tab_routes
from .loading import log
from .plumbing import MCP_PROBLEM, STORE


def attach(app: web.Application, store: AppStore) -> None:
    app[STORE] = store
    certificates()  # slow the first time, and now there is no request to hold up
    _add(app, tab_routes.routes, explore_routes.routes)
    app.on_startup.append(_stand_in_for_the_panel)
    try:
        from . import mcp_route

        mcp_route.attach(app)
    except Exception as error:
        app[MCP_PROBLEM] = f"{error}: install the pack's requirements.txt with ComfyUI's Python"
        log.error("[MCP] is off (%s)", app[MCP_PROBLEM])


async def _stand_in_for_the_panel(app: web.Application) -> None:
    """By now every pack has loaded, so it does not matter which came first."""
    try:
        if not any(resource.canonical == panel_routes.PREFIX for resource in app.router.resources()):
            _add(app, panel_routes.routes)
    except Exception:
        log.exception("[comfy-apps] The panel's routes could not be added")


def _add(app: web.Application, *tables: web.RouteTableDef) -> None:
    """Also under /api, as ComfyUI does with its own, since that is where its frontend looks."""
    routes = [route for table in tables for route in table if isinstance(route, web.RouteDef)]
    for prefix in ("", "/api"):
        app.add_routes(web.route(route.method, prefix + route.path, route.handler) for route in routes)
