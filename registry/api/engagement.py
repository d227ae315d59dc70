"""These routes take stars, runs and reports."""

from litestar import Router, get
from litestar.params import JSONBody

from ..protocol.replies import Ok, Starred, StarState
from ..protocol.requests import RanBody, ReportBody, StarBody, StarQuery
from ..services.catalogue import details, engagement
from .http.declarations import AppId, IdInPath, post, statuses
from .http.requests import Request


@post("/star", responses=statuses(429))
async def star(request: Request, app_id: AppId, data: JSONBody[StarBody]) -> Starred:
    """Star an app. Repeating it with the same key changes nothing."""
    await engagement.set_star(request.registry, app_id, data, request.address, starred=True)
    return Starred(starred=True)


@post("/unstar", responses=statuses(429))
async def unstar(request: Request, app_id: AppId, data: JSONBody[StarBody]) -> Starred:
    """Take a star back."""
    await engagement.set_star(request.registry, app_id, data, request.address, starred=False)
    return Starred(starred=False)


# It reads its own query, so that a bad id is refused before a bad key.
@get("/starred", opt={"asked": StarQuery}, responses=statuses(400))
async def is_starred(request: Request, id: IdInPath) -> StarState:
    """Whether a key has starred the app."""
    app_id = details.app_id(id)
    query = StarQuery.model_validate(request.query_params)
    return StarState(starred=await engagement.is_starred(request.registry, app_id, query.key))


@post("/ran", responses=statuses(429))
async def count_run(request: Request, app_id: AppId, data: JSONBody[RanBody]) -> Ok:
    """Report a run. It counts once a UTC day for each key or, without a key, each address."""
    await engagement.count_run(request.registry, app_id, data, request.address)
    return Ok()


@post("/report", responses=statuses(429))
async def report(request: Request, app_id: AppId, data: JSONBody[ReportBody]) -> Ok:
    """Report an app to the moderators."""
    await engagement.report(request.registry, app_id, data, request.address)
    return Ok()


ROUTER = Router(
    "/v1/apps/{id:str}", tags=["Stars, runs and reports"], route_handlers=[star, unstar, is_starred, count_run, report]
)
