import asyncio
from contextlib import suppress

from ..services.catalogue import replies
from ..services.operations import metrics, upkeep
from ..storage.errors import Unavailable
from .http.requests import registry_of
from .http.responses import PRIVATE, private
from .routing import Request, Response, Routes

routes = Routes("Probes")
_READY_SECONDS = 3


@routes("GET", "/healthz", reply=replies.Ok)
async def health(request: Request) -> Response:
    """The process is alive."""
    return private({"ok": True})


@routes("GET", "/readyz", reply=replies.Ok)
async def readiness(request: Request) -> Response:
    """The database and the blob store answer."""
    try:
        await asyncio.wait_for(upkeep.check_ready(registry_of(request)), _READY_SECONDS)
    except TimeoutError:
        raise Unavailable("the registry's database or file storage did not answer in time") from None
    return private({"ok": True})


@routes("GET", "/metrics", reply="text/plain")
async def read_metrics(request: Request) -> Response:
    """Prometheus metrics, summed over this server's workers."""
    with suppress(Unavailable):  # the other metrics matter most during an outage
        metrics.SWEEP_LAG.set(await upkeep.sweep_lag(registry_of(request)))
    body = await asyncio.to_thread(metrics.render)
    return Response(body, media_type="text/plain; version=0.0.4", headers={"cache-control": PRIVATE})
