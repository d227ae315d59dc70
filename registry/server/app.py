"""The whole server as one ASGI application."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from litestar import Litestar

from ..api import openapi
from ..api.http import errors
from ..api.http.page_cache import PageCache
from ..api.routing import Request, Response
from ..services.context import Registry, open_registry
from ..services.operations import metrics, upkeep
from ..services.settings import Settings
from ..web import app_pages, browse_pages, site_pages
from . import middleware

_GROUPS = [*openapi.GROUPS, browse_pages.routes, app_pages.routes, site_pages.routes]
_FOR_PROGRAMS = re.compile(r"/(?:v1(?:/|$)|healthz|readyz|metrics|openapi\.json)")


def create_app(settings: Settings, on_open: Callable[[Registry], None] = lambda registry: None) -> middleware.AsgiApp:
    @asynccontextmanager
    async def lifespan(app: Litestar) -> AsyncIterator[None]:
        async with open_registry(settings, serving=True) as registry:
            on_open(registry)
            app.state.update(registry=registry, pages=PageCache(registry), uploads=0)
            chores = [metrics.watch_pool] if settings.read_only else [metrics.watch_pool, upkeep.keep_up]
            tasks = [asyncio.create_task(chore(registry)) for chore in chores]
            try:
                yield
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)

    app = Litestar(
        route_handlers=[route.for_litestar() for group in _GROUPS for route in group.all],
        exception_handlers={Exception: _failed},
        lifespan=[lifespan],
        openapi_config=None,
        logging_config=None,
        debug=False,
    )
    return middleware.wrap(app, settings.access_log)


def _failed(request: Request, error: Exception) -> Response:
    failure = errors.explain(request, error)
    return errors.as_response(failure) if _FOR_PROGRAMS.match(request.scope["path"]) else site_pages.error_page(failure)
