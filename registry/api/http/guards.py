"""Guards say who may call a route. They run before the body is read."""

from typing import Any

from litestar.connection import ASGIConnection
from litestar.handlers import BaseRouteHandler

from ...bundle.errors import NotFound
from ...protocol.publish_request import BadKey, check_creator_key
from ...services import throttle
from ...services.accounts import access, owners
from ...services.catalogue import details
from ...services.errors import Forbidden
from ...storage.tokens import Token
from .requests import Request

_Connection = ASGIConnection[Any, Any, Any, Any]


async def owner(request: _Connection, _: BaseRouteHandler) -> None:
    """Require a well-formed creator key. The service checks its rights, under the locks of the change."""
    assert isinstance(request, Request)
    request.scope["auth"] = owners.hash_of(check_creator_key(_require_bearer(request, "creator key")))
    if request.method == "GET":
        await throttle.admit(request.registry, "manage", request.address, await request.token())
    else:
        await admit_publisher(request, await request.token(), "manage")


async def admit_publisher(request: Request, token: Token | None, action: throttle.Action) -> None:
    """Require the right to publish on this registry, and count the action against the rate limits."""
    access.require(request.registry, token, "publish")
    await throttle.admit(request.registry, action, request.address, token)


async def known_owner(request: _Connection, _: BaseRouteHandler) -> None:
    """After `owner`, refuse a stranger before their body is judged."""
    assert isinstance(request, Request)
    await owners.require_known(request.registry, request.auth)


async def owner_of_app(request: _Connection, _: BaseRouteHandler) -> None:
    """After `owner`, require the app's own creator, so that nobody else can make a worker decode anything."""
    assert isinstance(request, Request)
    await owners.require_owner_of(request.registry, request.auth, details.app_id(request.path_params["id"]))


async def moderator(request: _Connection, _: BaseRouteHandler) -> None:
    """Require the admin token, or an access token that may moderate."""
    assert isinstance(request, Request)
    registry = request.registry
    if request.bearer:
        token = await access.identify(registry, request.bearer)
    else:
        token = await request.token()
    if token is None and not await access.has_moderators(registry):
        raise NotFound("moderator routes are off on this registry")
    if token is None:
        _require_bearer(request, "admin token")  # which says what is missing, if nothing was sent
        raise Forbidden("that is not the admin token, nor a moderator's")
    access.require(registry, token, "moderate")
    request.scope["auth"] = token.name


def _require_bearer(request: Request, what: str) -> str:
    if not request.bearer:
        raise BadKey(f"this route needs the header Authorization: Bearer <{what}>")
    return request.bearer
