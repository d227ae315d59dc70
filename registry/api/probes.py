"""These routes are for orchestrators and monitoring."""

import asyncio
from contextlib import suppress

from litestar import Response, Router, get

from ..protocol.replies import Ok
from ..services.accounts import access
from ..services.errors import Forbidden
from ..services.moderation import reports
from ..services.operations import metrics, upkeep
from ..storage.errors import Unavailable
from .http.declarations import statuses
from .http.requests import Request
from .http.responses import PRIVATE

OPEN_TO_ALL = ("/healthz", "/readyz")  # on a private registry too
_READY_SECONDS = 3


@get("/healthz", responses=statuses(503))
async def health() -> Ok:
    """The process is alive, and its version is the schema's."""
    return Ok()


@get("/readyz", responses=statuses(503))
async def readiness(request: Request) -> Ok:
    """The database and the blob store answer."""
    try:
        await asyncio.wait_for(upkeep.check_ready(request.registry), _READY_SECONDS)
    except TimeoutError:
        raise Unavailable("the registry's database or file storage did not answer in time") from None
    return Ok()


@get("/metrics", media_type="text/plain", responses=statuses(403))
async def read_metrics(request: Request) -> Response[bytes]:
    """Prometheus metrics, summed over this server's workers. For private addresses and moderators only."""
    if not request.is_from_private_network and not await _is_moderator(request):
        raise Forbidden("the metrics are only for private addresses, and for moderators with their token")
    with suppress(Unavailable):  # the other metrics matter most during an outage
        metrics.SWEEP_LAG.set(await upkeep.sweep_lag(request.registry))
        total, waited = await reports.backlog(request.registry)
        metrics.OPEN_REPORTS.set(total)
        metrics.OLDEST_REPORT.set(waited)
    body = await asyncio.to_thread(metrics.render)
    return Response(body, media_type="text/plain; version=0.0.4", headers={"cache-control": PRIVATE})


async def _is_moderator(request: Request) -> bool:
    sent = request.bearer or request.sent_token
    if not sent:
        return False
    token = await access.identify(request.registry, sent)
    return token is not None and token.scope == "moderate"


ROUTER = Router("/", tags=["Probes"], route_handlers=[health, readiness, read_metrics])
