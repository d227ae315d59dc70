"""What a handler reads from a request."""

import re
from ipaddress import IPv6Address, ip_address, ip_network

from ...bundle.errors import InvalidApp, NotFound
from ...bundle.request import BadKey, creator_key
from ...services.catalogue import details
from ...services.context import Registry
from ...services.moderation import actions
from ...storage.blobs.store import digest_of
from ..routing import Request

_NUMBER = re.compile("[0-9]{1,18}")


def registry_of(request: Request) -> Registry:
    registry: Registry = request.app.state.registry
    return registry


def app_id(request: Request) -> str:
    return details.app_id(request.path_params["id"])


def address(request: Request) -> str:
    """The client's IPv4 address or IPv6 /64, since one subscriber holds a whole /64."""
    host = request.client.host if request.client else ""
    if ":" not in host:
        return host
    try:
        parsed = ip_address(host)
    except ValueError:  # only a trusted proxy can have sent this
        return host
    assert isinstance(parsed, IPv6Address)
    return str(parsed.ipv4_mapped or ip_network((int(parsed) >> 64 << 64, 64)))


def number(text: str | None, name: str) -> int | None:
    if text and not _NUMBER.fullmatch(text):
        raise InvalidApp(f"{name} must be a whole number")
    return int(text) if text else None


def version(text: str | None) -> int | None:
    if (value := number(text, "version")) is not None and value >= 2**31:
        raise NotFound("this app has no such version")
    return value


def owner_key_hash(request: Request) -> str:
    return digest_of(creator_key(_bearer(request, "creator key")).encode())


def moderator(request: Request) -> str:
    """Checks the admin token, and returns the actor's name for the audit log."""
    registry = registry_of(request)
    if not registry.settings.admin_token:
        raise NotFound("moderator routes are off on this registry")
    actions.check_token(registry, _bearer(request, "admin token"))
    return "moderator"


def _bearer(request: Request, what: str) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise BadKey(f"this route needs the header Authorization: Bearer <{what}>")
    return token.strip()
