"""This route tells those who have installed apps what has become of them."""

from litestar import Router

from ..bundle import jsonio
from ..protocol.advisories import MAX_ASKED, Advisories, AdvisoriesBody
from ..services import throttle
from ..services.moderation import advisories
from .http.declarations import post, statuses
from .http.requests import Request

_MAX_JSON_VALUES = 10 * MAX_ASKED


# It reads its own body, which has more values than a small body may.
@post("/advisories", opt={"data": AdvisoriesBody}, responses=statuses(429))
async def find_advisories(request: Request) -> Advisories:
    """Which of up to 1,000 versions are yanked, unpublished, taken down or erased, or use something blocked."""
    await throttle.admit(request.registry, "search", request.address)
    sent = jsonio.loads_object(await request.body(), "the request body", _MAX_JSON_VALUES)
    return await advisories.answer(request.registry, AdvisoriesBody.model_validate(sent))


ROUTER = Router("/v1", tags=["Advisories"], route_handlers=[find_advisories])
