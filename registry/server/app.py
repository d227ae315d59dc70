"""The whole server as one ASGI application."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from litestar import Litestar, Response

from ..api import openapi
from ..api.http import errors
from ..api.http.bodies import AnyRequest, Uploads
from ..api.http.page_cache import PageCache
from ..api.http.requests import Request
from ..services.context import Registry, open_registry
from ..services.operations import metrics, upkeep
from ..services.settings import Settings
from ..web import app_pages, browse_pages, site_pages
from . import middleware

_ROUTERS = [openapi.ROUTER, browse_pages.ROUTER, app_pages.ROUTER, site_pages.ROUTER]
_FOR_PROGRAMS = re.compile(r"/(?:v1(?:/|$)|healthz|readyz|metrics|openapi\.json)")


def create_app(settings: Settings, on_open: Callable[[Registry], None] = lambda registry: None) -> middleware.AsgiApp:
    @asynccontextmanager
    async def lifespan(app: Litestar) -> AsyncIterator[None]:
        async with open_registry(settings, serving=True) as registry:
            on_open(registry)
            app.state.update(registry=registry, pages=PageCache(registry), uploads=Uploads())
            chores = [metrics.watch_pool] if settings.read_only else [metrics.watch_pool, upkeep.keep_up]
            tasks = [asyncio.create_task(chore(registry)) for chore in chores]
            try:
                yield
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)

    app = Litestar(
        route_handlers=_ROUTERS,
        request_class=Request,
        exception_handlers={Exception: _failed},
        lifespan=[lifespan],
        openapi_config=None,
        logging_config=None,
        debug=False,
    )
    return middleware.wrap(app, settings.access_log)


def _failed(request: AnyRequest, error: Exception) -> Response[bytes]:
    failure = errors.explain(request, error)
    return errors.as_response(failure) if _FOR_PROGRAMS.match(request.scope["path"]) else site_pages.error_page(failure)
