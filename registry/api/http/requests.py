"""Every handler gets this request, which knows the registry, the client's address and its credentials."""

from ipaddress import IPv6Address, ip_address, ip_network
from typing import Any

import litestar

from ...bundle import jsonio
from ...protocol.access import TOKEN_HEADER
from ...services.accounts import access
from ...services.context import Registry
from ...storage.tokens import Token
from . import bodies
from .page_cache import PageCache

_PRIVATE_NETWORKS = [
    ip_network(network)
    for network in ("127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "::1", "fc00::/7")
]
_PROXY_HEADERS = ("x-forwarded-for", "x-forwarded-proto", "x-forwarded-host", "x-real-ip", "forwarded", "via")


class Request(litestar.Request[Any, str, Any]):
    """A guard sets a Request's `auth`: an owner's key hash, or a moderator's name for the audit log."""

    _sent: bytes | None = None

    @property
    def registry(self) -> Registry:
        registry: Registry = self.app.state["registry"]
        return registry

    @property
    def pages(self) -> PageCache:
        pages: PageCache = self.app.state["pages"]
        return pages

    @property
    def uploads(self) -> bodies.Uploads:
        uploads: bodies.Uploads = self.app.state["uploads"]
        return uploads

    @property
    def address(self) -> str:
        """Return the client's IPv4 address or IPv6 /64, since one subscriber holds a whole /64."""
        host = self.client.host if self.client else ""
        if ":" not in host:
            return host
        try:
            parsed = ip_address(host)
        except ValueError:  # only a trusted proxy can have sent this
            return host
        assert isinstance(parsed, IPv6Address)
        return str(parsed.ipv4_mapped or ip_network((int(parsed) >> 64 << 64, 64)))

    @property
    def is_from_private_network(self) -> bool:
        """Say whether the client is on a private network.

        A proxy that is not trusted has a private address too, but may speak for anyone.
        """
        if self.client is None:
            return False
        is_proxied = any(name in self.headers for name in _PROXY_HEADERS)
        is_named_by_trusted_proxy = self.client.port == 0  # as uvicorn marks an address that it took from the header
        if is_proxied and not is_named_by_trusted_proxy:
            return False
        try:
            address = ip_address(self.client.host.removeprefix("::ffff:"))
        except ValueError:
            return False
        return any(address in network for network in _PRIVATE_NETWORKS)

    @property
    def bearer(self) -> str:
        scheme, _, token = self.headers.get("authorization", "").partition(" ")
        return token.strip() if scheme.lower() == "bearer" else ""

    @property
    def sent_token(self) -> str:
        """Return the access token in the path or the header. A cookie never counts here."""
        return str(self.scope.get("path_token") or self.headers.get(TOKEN_HEADER, "")).strip()

    async def token(self) -> Token | None:
        sent = self.sent_token
        if not sent:
            return None
        return await access.identify(self.registry, sent)

    async def body(self) -> bytes:
        """Read a small body. The Worker's clients send nothing, or `null`, for an empty object."""
        if self._sent is None:
            raw = await bodies.small(self, self.registry)
            self._sent = b"{}" if raw.strip() in (b"", b"null") else raw
        return self._sent

    async def json(self) -> jsonio.Json:
        """Parse the body whatever its content type says. Litestar checks the result against a handler's `data`."""
        return jsonio.loads_object(await self.body(), "the request body", bodies.SMALL_VALUES)
