"""Who may call a route. A guard runs before the body is read."""

from typing import Any

from litestar.connection import ASGIConnection
from litestar.handlers import BaseRouteHandler

from ...bundle.errors import NotFound
from ...protocol.publish_request import BadKey, creator_key
from ...services import throttle
from ...services.accounts import access, owners
from ...services.catalogue import details
from ...services.errors import Forbidden
from ...storage.tokens import Token
from .requests import Request

_Connection = ASGIConnection[Any, Any, Any, Any]


async def owner(request: _Connection, _: BaseRouteHandler) -> None:
    """A well-formed creator key. The service checks its rights, under the locks of the change."""
    assert isinstance(request, Request)
    request.scope["auth"] = owners.hash_of(creator_key(_bearer(request, "creator key")))
    if request.method == "GET":
        await throttle.admit(request.registry, "manage", request.address, await request.token())
    else:
        await admit_publisher(request, await request.token(), "manage")


async def admit_publisher(request: Request, token: Token | None, action: throttle.Action) -> None:
    access.require(request.registry, token, "publish")
    await throttle.admit(request.registry, action, request.address, token)


async def known_owner(request: _Connection, _: BaseRouteHandler) -> None:
    """After `owner`, on a route with a body: a stranger is refused before the body is judged."""
    assert isinstance(request, Request)
    await owners.require_known(request.registry, request.auth)


async def owner_of_app(request: _Connection, _: BaseRouteHandler) -> None:
    """After `owner`: only an app's own creator can make a helper decode anything for it."""
    assert isinstance(request, Request)
    await owners.require_owner_of(request.registry, request.auth, details.app_id(request.path_params["id"]))


async def moderator(request: _Connection, _: BaseRouteHandler) -> None:
    assert isinstance(request, Request)
    registry = request.registry
    token = await (access.identify(registry, request.bearer) if request.bearer else request.token())
    if token is None and not await access.has_moderators(registry):
        raise NotFound("moderator routes are off on this registry")
    if token is None:
        _bearer(request, "admin token")
        raise Forbidden("that is not the admin token, nor a moderator's")
    access.require(registry, token, "moderate")
    request.scope["auth"] = token.name


def _bearer(request: Request, what: str) -> str:
    if not request.bearer:
        raise BadKey(f"this route needs the header Authorization: Bearer <{what}>")
    return request.bearer
