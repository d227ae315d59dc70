"""Sessions are Litestar's server-side ones, kept in Postgres so that every replica has them.

Its middleware is not used: that writes on every reply, and keeps an id that the browser brought.
"""

import hashlib
from datetime import timedelta
from functools import lru_cache
from typing import Any

from litestar.middleware.session.server_side import ServerSideSessionBackend, ServerSideSessionConfig
from litestar.stores.base import Store

from ..api.http.requests import Request
from ..services.accounts.access import hash_of
from ..services.context import Registry
from ..storage import sessions
from . import visitor

STORE = "sessions"
_SECONDS = 30 * 86_400


class DatabaseStore(Store):
    def __init__(self, registry: Registry) -> None:
        self._registry = registry

    async def set(self, key: str, value: str | bytes, expires_in: int | timedelta | None = None) -> None:
        assert isinstance(value, bytes) and isinstance(expires_in, int)
        self._registry.require_writable()
        async with self._registry.db.autocommit() as connection:
            await sessions.put(connection, hash_of(key), sessions.SessionRow(value, self._registry.now() + expires_in))

    async def get(self, key: str, renew_for: int | timedelta | None = None) -> bytes | None:
        session = await self._find(key)
        return session.data if session else None

    async def delete(self, key: str) -> None:
        self._registry.require_writable()
        async with self._registry.db.autocommit() as connection:
            await sessions.delete(connection, hash_of(key))

    async def delete_all(self) -> None:
        async with self._registry.write() as transaction:
            await sessions.prune(transaction, self._registry.now() + _SECONDS)

    async def exists(self, key: str) -> bool:
        return await self._find(key) is not None

    async def expires_in(self, key: str) -> int | None:
        session = await self._find(key)
        if session is None:
            return None
        return session.expires_at - self._registry.now()

    async def _find(self, key: str) -> sessions.SessionRow | None:
        async with self._registry.db.autocommit() as connection:
            return await sessions.find(connection, hash_of(key), self._registry.now())


@lru_cache(maxsize=8)
def _backend(address_key: bytes) -> ServerSideSessionBackend:
    """Return a backend with a cookie of its own. Registries on one host share cookies, whatever their ports."""
    name = visitor.SESSION_PREFIX + hashlib.sha256(b"cookie" + address_key).hexdigest()[:6]
    return ServerSideSessionBackend(ServerSideSessionConfig(key=name, max_age=_SECONDS, store=STORE))


async def read(request: Request) -> dict[str, Any]:
    return await _backend(request.registry.address_key).load_from_connection(request)


async def change(request: Request, **changes: str | None) -> dict[str, str]:
    """Change the session, and return the header with its cookie. A value of None removes its key.

    The session gets a new id, so that one planted before a sign-in is of no use.
    """
    backend = _backend(request.registry.address_key)
    store = request.app.stores.get(STORE)
    changed = await read(request) | changes
    data = {name: value for name, value in changed.items() if value is not None}
    new_id = ""
    if data:
        new_id = backend.generate_session_id()
        await backend.set(new_id, backend.serialize_data(data), store)
    old_id = request.cookies.get(backend.config.key)
    if old_id:
        await backend.delete(old_id, store)
    return visitor.cookie(request, backend.config.key, new_id, _SECONDS)
