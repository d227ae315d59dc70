"""Who may call a route. A guard runs before the body is read."""

from typing import Any

from litestar.connection import ASGIConnection
from litestar.handlers import BaseRouteHandler

from ...bundle.errors import NotFound
from ...bundle.request import BadKey, creator_key
from ...services import throttle
from ...services.accounts import owners
from ...services.moderation import actions
from .requests import Request

_Connection = ASGIConnection[Any, Any, Any, Any]


async def owner(request: _Connection, _: BaseRouteHandler) -> None:
    """A well-formed creator key. The service checks its rights, under the locks of the change."""
    assert isinstance(request, Request)
    request.scope["auth"] = owners.hash_of(creator_key(_bearer(request, "creator key")))
    await throttle.admit(request.registry, "manage", request.address)


async def known_owner(request: _Connection, _: BaseRouteHandler) -> None:
    """After `owner`, on a route with a body: a stranger is refused before the body is judged."""
    assert isinstance(request, Request)
    await owners.require_known(request.registry, request.auth)


async def moderator(request: _Connection, _: BaseRouteHandler) -> None:
    assert isinstance(request, Request)
    if not request.registry.settings.admin_token:
        raise NotFound("moderator routes are off on this registry")
    actions.check_token(request.registry, _bearer(request, "admin token"))
    request.scope["auth"] = "moderator"


def _bearer(request: Request, what: str) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise BadKey(f"this route needs the header Authorization: Bearer <{what}>")
    return token.strip()
