"""Puts our routes on ComfyUI's server."""

from aiohttp import web

from ..client.transport import certificates
from ..local import AppStore
from .routes import explore, panel, tab
from .routes.handling import MCP_PROBLEM, STORE, log


def mount(app: web.Application, store: AppStore) -> None:
    app[STORE] = store
    certificates()  # slow the first time, and now there is no request to hold up
    _add(app, tab.routes, explore.routes)
    app.on_startup.append(_stand_in_for_the_panel)
    try:
        from .routes import mcp

        mcp.mount(app)
    except Exception as error:
        app[MCP_PROBLEM] = f"{error}: install the pack's requirements.txt with ComfyUI's Python"
        log.error("[MCP] is off (%s)", app[MCP_PROBLEM])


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
