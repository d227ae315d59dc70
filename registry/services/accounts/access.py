"""Access tokens: who may read, publish and moderate."""

import hmac
import re
import secrets
import time
from typing import get_args

from ...bundle.errors import Conflict, InvalidApp, NotFound
from ...bundle.surrogates import to_utf8
from ...protocol.access import TOKEN_PREFIX, TokenScope
from ...storage import moderation, tokens
from ...storage.blobs.store import digest_of
from ...storage.tokens import Token
from ..context import Registry
from ..errors import Forbidden, NoAccess

ADMIN = "moderator"  # what the audit log calls the admin token
_NAME = re.compile(r"\w[\w.@-]{0,59}")
_TRUSTED_SECONDS = 1.0  # so a revocation reaches every process within this
_SECONDS_BETWEEN_NOTED_USES = 60
_SCOPES = get_args(TokenScope)  # each allows those before it


def hash_of(token: str) -> str:
    return digest_of(to_utf8(token))


def admin_hash(registry: Registry) -> str | None:
    """Return what stands for the admin token in a session. It is keyed, since the token may be a weak one."""
    token = registry.settings.admin_token
    if not token:
        return None
    return hmac.new(registry.address_key, hash_of(token).encode(), "sha256").hexdigest()


async def identify(registry: Registry, token: str) -> Token | None:
    """Return the token that a request has sent, or None unless it is valid now."""
    token_hash = hash_of(token)
    admin_token = registry.settings.admin_token
    # Digests are compared, so that not even the admin token's length shows in the timing.
    if admin_token and hmac.compare_digest(token_hash, hash_of(admin_token)):
        token_hash = str(admin_hash(registry))
    return await by_hash(registry, token_hash)


async def by_hash(registry: Registry, token_hash: str) -> Token | None:
    """Return the token of that digest, or None unless it is valid now."""
    if token_hash == admin_hash(registry):
        return Token(token_hash, ADMIN, "moderate")
    read_at, token = registry.tokens.get(token_hash, (0.0, None))
    if token is None or time.monotonic() - read_at > _TRUSTED_SECONDS:
        token = await _read_into_cache(registry, token_hash)
    if token is None or not _is_valid(token, registry.now()):
        return None
    return token


async def _read_into_cache(registry: Registry, token_hash: str) -> Token | None:
    read_at = time.monotonic()
    now = registry.now()
    async with registry.db.autocommit() as connection:
        token = await tokens.find(connection, token_hash)
        if token is None:
            return None
        registry.tokens[token_hash] = (read_at, token)
        is_note_due = now - (token.last_used_at or 0) >= _SECONDS_BETWEEN_NOTED_USES
        if is_note_due and _is_valid(token, now) and not registry.settings.read_only:
            await tokens.note_use(connection, token_hash, now)
    return token


def _is_valid(token: Token, now: int) -> bool:
    if token.revoked_at is not None:
        return False
    return token.expires_at is None or now < token.expires_at


def is_needed(registry: Registry, scope: TokenScope) -> bool:
    """Say whether this registry asks for a token to read, to publish or to moderate."""
    access = registry.settings.access
    if access == "private" or scope == "moderate":
        return True
    return access == "publish" and scope == "publish"


def require(registry: Registry, token: Token | None, scope: TokenScope) -> None:
    """Refuse a request that needs a token of this scope and has none."""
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
    """Make a token and return it. Only its digest is kept."""
    if not _NAME.fullmatch(name) or name in (ADMIN, "mirror"):
        raise InvalidApp(f'a token\'s name is up to 60 letters, digits and ._@-, and is not "{ADMIN}" or "mirror"')
    if expires_at is not None and expires_at <= registry.now():
        raise InvalidApp("that expiry is in the past")
    secret = TOKEN_PREFIX + secrets.token_hex(20)
    now = registry.now()
    token = Token(hash_of(secret), name, scope, unlimited, created_at=now, expires_at=expires_at)
    async with registry.write() as transaction:
        if not await tokens.add(transaction, token):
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
