"""Access tokens: who may read, publish and moderate."""

import hmac
import re
import secrets
import time
from typing import get_args

from ...bundle.errors import Conflict, InvalidApp, NotFound
from ...protocol.access import TOKEN_PREFIX, TokenScope
from ...storage import moderation, tokens
from ...storage.blobs.store import digest_of
from ...storage.tokens import Token
from ..context import Registry
from ..errors import Forbidden, NoAccess

ADMIN = "moderator"  # what the audit log calls the admin token
_NAME = re.compile(r"\w[\w.@-]{0,59}")
_TRUSTED_SECONDS = 1.0  # so a revocation reaches every process within this
_USE_NOTED_EVERY = 60
_SCOPES = get_args(TokenScope)


def hash_of(token: str) -> str:
    return digest_of(token.encode(errors="replace"))


def admin_hash(registry: Registry) -> str | None:
    """What stands for the admin token in a session. It is keyed, since an operator may have chosen a weak one."""
    token = registry.settings.admin_token
    return hmac.new(registry.address_key, hash_of(token).encode(), "sha256").hexdigest() if token else None


async def identify(registry: Registry, token: str) -> Token | None:
    # Digests are compared, so that not even the admin token's length shows in the timing.
    admin = registry.settings.admin_token
    is_admin = admin and hmac.compare_digest(hash_of(token), hash_of(admin))
    return await by_hash(registry, str(admin_hash(registry)) if is_admin else hash_of(token))


async def by_hash(registry: Registry, token_hash: str) -> Token | None:
    """None unless it is valid now."""
    if token_hash == admin_hash(registry):
        return Token(token_hash, ADMIN, "moderate")
    read_at, token = registry.tokens.get(token_hash, (0.0, None))
    if token is None or time.monotonic() - read_at > _TRUSTED_SECONDS:
        token = await _read(registry, token_hash)
    return token if token and _is_valid(token, registry.now()) else None


async def _read(registry: Registry, token_hash: str) -> Token | None:
    started, now = time.monotonic(), registry.now()
    async with registry.db.autocommit() as connection:
        if (token := await tokens.find(connection, token_hash)) is None:
            return None
        registry.tokens[token_hash] = started, token
        is_due = now - (token.last_used_at or 0) >= _USE_NOTED_EVERY
        if is_due and _is_valid(token, now) and not registry.settings.read_only:
            await tokens.note_use(connection, token_hash, now)
    return token


def _is_valid(token: Token, now: int) -> bool:
    return token.revoked_at is None and (token.expires_at is None or now < token.expires_at)


def is_needed(registry: Registry, scope: TokenScope) -> bool:
    access = registry.settings.access
    return access == "private" or scope == "moderate" or (access, scope) == ("publish", "publish")


def require(registry: Registry, token: Token | None, scope: TokenScope) -> None:
    if not is_needed(registry, scope):
        return
    if token is None:
        raise NoAccess(f"a valid access token is needed to {scope} here: ask the registry's operator for one")
    if _SCOPES.index(token.scope) < _SCOPES.index(scope):
        raise Forbidden(f"this access token may {token.scope}, but not {scope}")


async def has_moderators(registry: Registry) -> bool:
    if registry.settings.admin_token:
        return True
    async with registry.db.autocommit() as connection:
        return await tokens.any_moderates(connection)


async def add(
    registry: Registry, actor: str, name: str, scope: TokenScope, expires_at: int | None = None, unlimited: bool = False
) -> str:
    """Returns the token, which is not kept."""
    if not _NAME.fullmatch(name) or name in (ADMIN, "mirror"):
        raise InvalidApp(f'a token\'s name is up to 60 letters, digits and ._@-, and is not "{ADMIN}" or "mirror"')
    if expires_at is not None and expires_at <= registry.now():
        raise InvalidApp("that expiry is in the past")
    secret, now = TOKEN_PREFIX + secrets.token_hex(20), registry.now()
    async with registry.write() as transaction:
        if not await tokens.add(transaction, Token(hash_of(secret), name, scope, unlimited, now, expires_at)):
            raise Conflict(f'there is a token called "{name}": revoke it first, or choose another name')
        await moderation.audit(transaction, now, actor, "add-token", name, scope)
    return secret


async def listed(registry: Registry) -> list[Token]:
    async with registry.db.autocommit() as connection:
        return await tokens.listed(connection)


async def revoke(registry: Registry, actor: str, name: str) -> None:
    async with registry.write() as transaction:
        if not _NAME.fullmatch(name) or not await tokens.revoke(transaction, name, registry.now()):
            raise NotFound("no token that is still in force has that name")
        await moderation.audit(transaction, registry.now(), actor, "revoke-token", name, "")
