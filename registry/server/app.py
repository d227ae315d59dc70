"""This module makes the whole server one ASGI application."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from litestar import Litestar

from ..api import openapi
from ..api.http.bodies import Uploads
from ..api.http.page_cache import PageCache
from ..api.http.requests import Request
from ..services.context import Registry, open_registry
from ..services.operations import metrics, upkeep
from ..services.search.session import refresh_index
from ..services.settings import Settings
from ..web import about_pages, routes, sessions
from . import client_download, failures, gate, middleware, node_pack

ROUTERS = [openapi.ROUTER, node_pack.ROUTER, client_download.ROUTER, routes.ROUTER]


def create_app(settings: Settings, on_open: Callable[[Registry], None] = lambda registry: None) -> middleware.AsgiApp:
    @asynccontextmanager
    async def lifespan(app: Litestar) -> AsyncIterator[None]:
        async with open_registry(settings, serving=True) as registry:
            await refresh_index(registry)
            on_open(registry)
            app.stores.register(sessions.STORE, sessions.DatabaseStore(registry), allow_override=True)
            app.state.update(registry=registry, pages=PageCache(registry), uploads=Uploads())
            chores = [metrics.watch_pool, upkeep.watch_schema, upkeep.keep_index]
            if not settings.read_only:
                chores.append(upkeep.keep_up)
            tasks = [asyncio.create_task(chore(registry)) for chore in chores]
            tasks += [asyncio.create_task(replica.watch()) for replica in registry.replicas]
            try:
                yield
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)

    app = Litestar(
        route_handlers=ROUTERS,
        request_class=Request,
        exception_handlers={Exception: failures.failed},
        lifespan=[lifespan],
        openapi_config=None,
        logging_config=None,
        debug=False,
    )
    about = about_pages.read_pages(settings.pages_dir)
    app.state.update(about=about, about_links=tuple((page.name, page.title) for page in about.values()))
    gated = gate.wrap(app, is_private=settings.access == "private")
    return middleware.wrap(gated, settings.access_log)
