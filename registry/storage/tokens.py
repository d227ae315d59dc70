"""Access tokens, known by their digests."""

from typing import NamedTuple

from ..protocol.access import TokenScope
from .database.connections import Connection, columns_of, execute, row, rows, scalar


class Token(NamedTuple):
    token_hash: str
    name: str
    scope: TokenScope
    unlimited: bool = False
    created_at: int = 0
    expires_at: int | None = None
    last_used_at: int | None = None
    revoked_at: int | None = None


async def add(transaction: Connection, token: Token) -> bool:
    """Add a token, and return False if its name is taken."""
    values = ", ".join(f":{name}" for name in Token._fields)
    sql = f"INSERT INTO access_tokens ({columns_of(Token)}) VALUES ({values}) ON CONFLICT DO NOTHING"
    return await execute(transaction, sql, **token._asdict()) == 1


async def find(connection: Connection, token_hash: str) -> Token | None:
    sql = f"SELECT {columns_of(Token)} FROM access_tokens WHERE token_hash = :hash"
    return await row(connection, Token, sql, hash=token_hash)


async def listed(connection: Connection) -> list[Token]:
    return await rows(connection, Token, f"SELECT {columns_of(Token)} FROM access_tokens ORDER BY name, created_at")


async def any_moderates(connection: Connection) -> bool:
    return bool(await scalar(connection, "SELECT EXISTS (SELECT FROM access_tokens WHERE scope = 'moderate')"))


async def note_use(connection: Connection, token_hash: str, now: int) -> None:
    sql = "UPDATE access_tokens SET last_used_at = :now WHERE token_hash = :hash"
    await execute(connection, sql, hash=token_hash, now=now)


async def revoke(transaction: Connection, name: str, now: int) -> bool:
    sql = "UPDATE access_tokens SET revoked_at = :now WHERE name = :name AND revoked_at IS NULL"
    return await execute(transaction, sql, name=name, now=now) == 1
