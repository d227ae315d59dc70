"""These routes let moderators verify creators, decide on look-alike names and feature apps."""

from litestar import Router, get
from litestar.params import FromPath

from ..protocol.marks import Names, Vouched
from ..protocol.replies import Counted, Ok
from ..services.moderation import marks
from .http import guards
from .http.declarations import AppId, post, statuses
from .http.requests import Request


@post("/creators/{creator:str}/vouch", responses=statuses(400, 409))
async def vouch(request: Request, creator: FromPath[str]) -> Vouched:
    """Verify one name of a creator, who is given by handle, by creator id or by the id of an app with that name."""
    return await marks.vouch(request.registry, request.auth, creator)


@post("/creators/{creator:str}/unvouch", responses=statuses(400, 409))
async def unvouch(request: Request, creator: FromPath[str]) -> Vouched:
    """Take the verified mark from a name."""
    return await marks.vouch(request.registry, request.auth, creator, verified=False)


@post("/apps/{id:str}/feature", responses=statuses(409))
async def feature(request: Request, app_id: AppId) -> Ok:
    """Feature a listed app."""
    await marks.feature(request.registry, request.auth, app_id)
    return Ok()


@post("/apps/{id:str}/unfeature", responses=statuses(409))
async def unfeature(request: Request, app_id: AppId) -> Ok:
    """Stop featuring an app."""
    await marks.feature(request.registry, request.auth, app_id, featured=False)
    return Ok()


@get("/names")
async def list_names(request: Request) -> Names:
    """The verified names, and the names in use that look like them."""
    return await marks.list_names(request.registry)


@post("/apps/{id:str}/allow-name", responses=statuses(409))
async def allow_name(request: Request, app_id: AppId) -> Counted:
    """Let this app's creator keep its look-alike creator name, and count their apps that have it."""
    return Counted(count=await marks.allow_name(request.registry, request.auth, app_id))


@post("/apps/{id:str}/remove-name", responses=statuses(409))
async def remove_name(request: Request, app_id: AppId) -> Counted:
    """Make anonymous all apps of this app's creator that have its creator name, and count them."""
    return Counted(count=await marks.remove_name(request.registry, request.auth, app_id))


ROUTER = Router(
    "/v1/admin",
    tags=["Verified and featured"],
    guards=[guards.moderator],
    route_handlers=[vouch, unvouch, feature, unfeature, list_names, allow_name, remove_name],
)
