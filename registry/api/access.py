"""This route tells a client what its access token may do."""

from litestar import Router, get

from ..protocol.replies import Granted
from .http.requests import Request


@get("/access")
async def get_access(request: Request) -> Granted:
    """Whether this registry needs access tokens, and what the one that you sent may do."""
    token = await request.token()
    access = request.registry.settings.access
    if token is None:
        return Granted(access=access, name=None, scope=None, expires_at=None)
    return Granted(access=access, name=token.name, scope=token.scope, expires_at=token.expires_at)


ROUTER = Router("/v1", tags=["Access"], route_handlers=[get_access])
