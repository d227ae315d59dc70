"""Puts our routes on ComfyUI's server."""

import re
from importlib import metadata

from aiohttp import web

from ..client.transport import certificates
from ..local import AppStore
from .routes import (
    authoring,
    consent,
    disk_use,
    examples,
    explore,
    locks,
    panel,
    publishing,
    runs,
    setup,
    tab,
    versions,
)
from .routes.handlers import MCP_PROBLEM, STORE, guarded, log, reply
from .share import tab_routes as share_routes

TAB_ROUTES = [
    part.routes
    for part in (tab, authoring, consent, disk_use, examples, explore, locks, publishing, runs, setup, versions)
]
TAB_ROUTES.append(share_routes.routes)
_OLDEST_MCP = (2, 4)


def mount(app: web.Application, store: AppStore) -> None:
    """Add the tab's routes and MCP to ComfyUI's server, and the panel's routes unless the panel is installed."""
    app[STORE] = store
    certificates()  # slow the first time, and now there is no request to hold up
    _add_routes(app, *TAB_ROUTES)
    share_routes.prepare(app)
    app.on_startup.append(_add_panel_routes)
    problem = _mount_mcp(app)
    if problem:
        app[MCP_PROBLEM] = problem
        log.error("[MCP] is off (%s)", problem)
        app.router.add_route("*", "/app-mcp", _mcp_is_off)


def _mount_mcp(app: web.Application) -> str | None:
    """Mount MCP, or return why that failed.

    The pack's requirements leave an older `mcp` alone, since another pack may need it.
    """
    try:
        installed = metadata.version("mcp")
        major_and_minor = tuple(int(number) for number in re.findall(r"\d+", installed)[:2])
        if major_and_minor < _OLDEST_MCP:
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


async def _add_panel_routes(app: web.Application) -> None:
    """Add the panel's routes unless the panel has. By now every pack has loaded, whichever came first."""
    try:
        panel_is_installed = any(resource.canonical == panel.PREFIX for resource in app.router.resources())
        if not panel_is_installed:
            _add_routes(app, panel.routes)
    except Exception:
        log.exception("[comfy-apps] The panel's routes could not be added")


def _add_routes(app: web.Application, *tables: web.RouteTableDef) -> None:
    """Add the routes, also under /api as ComfyUI does with its own, since that is where its frontend looks."""
    routes: list[web.RouteDef] = []
    for table in tables:
        routes.extend(route for route in table if isinstance(route, web.RouteDef))
    for prefix in ("", "/api"):
        app.add_routes(web.route(route.method, prefix + route.path, route.handler) for route in routes)
