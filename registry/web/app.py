"""The whole server as one ASGI application."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from litestar import Litestar

from ..api import edge, errors, metrics, openapi
from ..api.page_cache import PageCache
from ..api.routing import Request, Response
from ..services import upkeep
from ..services.context import Registry, open_registry
from ..services.settings import Settings


def create_app(settings: Settings, on_open: Callable[[Registry], None] = lambda registry: None) -> edge.AsgiApp:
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
        route_handlers=[route.for_litestar() for group in openapi.GROUPS for route in group.all],
        exception_handlers={Exception: _failed},
        lifespan=[lifespan],
        openapi_config=None,
        logging_config=None,
        debug=False,
    )
    return edge.wrap(app, settings.access_log)


def _failed(request: Request, error: Exception) -> Response:
    return errors.as_response(errors.explain(request, error))
