"""Creators, their keys and their handles."""

from typing import NamedTuple

from ..protocol.access import KeyScope
from .database.connections import Connection, column, columns_of, execute, row, rows


class KeyHolder(NamedTuple):
    id: str
    ban_reason: str | None
    revoked_at: int | None  # this and the rest are the key's
    scope: KeyScope
    app_ids: list[str] | None


class KeyRow(NamedTuple):
    key_hash: str
    created_at: int
    revoked_at: int | None
    scope: KeyScope
    app_ids: list[str] | None
    name: str = ""


class Handle(NamedTuple):
    handle: str
    creator_id: str | None  # None when mirrored
    display_name: str
    profile: str


class Creator(NamedTuple):
    created_at: int
    ban_reason: str | None


async def by_key(connection: Connection, key_hash: str) -> KeyHolder | None:
    return await row(
        connection,
        KeyHolder,
        """SELECT c.id, c.ban_reason, k.revoked_at, k.scope, k.app_ids
           FROM creator_keys k JOIN creators c ON c.id = k.creator_id WHERE k.key_hash = :hash""",
        hash=key_hash,
    )


async def lock(transaction: Connection, creator_id: str) -> None:
    """Lock a creator. Whatever changes them or their apps does this before it locks any app."""
    await execute(transaction, "SELECT FROM creators WHERE id = :id FOR NO KEY UPDATE", id=creator_id)


async def enrol(transaction: Connection, key_hash: str, now: int) -> None:
    """Make a creator of a key that is nobody's yet."""
    await execute(
        transaction,
        """WITH key AS (
               INSERT INTO creator_keys (key_hash, creator_id, created_at) VALUES (:hash, :hash, :now)
               ON CONFLICT DO NOTHING RETURNING creator_id
           )
           INSERT INTO creators (id, created_at) SELECT creator_id, :now FROM key""",
        hash=key_hash,
        now=now,
    )


async def set_ban(transaction: Connection, creator_id: str, reason: str | None) -> None:
    await execute(transaction, "UPDATE creators SET ban_reason = :why WHERE id = :id", id=creator_id, why=reason)


async def keys(connection: Connection, creator_id: str) -> list[KeyRow]:
    sql = f"SELECT {columns_of(KeyRow)} FROM creator_keys WHERE creator_id = :id ORDER BY created_at, key_hash"
    return await rows(connection, KeyRow, sql, id=creator_id)


async def add_key(transaction: Connection, creator_id: str, key: KeyRow) -> bool:
    """Add a key, and return False if the registry has seen it before."""
    sql = f"""INSERT INTO creator_keys (creator_id, {columns_of(KeyRow)})
              VALUES (:id, :key_hash, :created_at, :revoked_at, :scope, :app_ids, :name) ON CONFLICT DO NOTHING"""
    return await execute(transaction, sql, id=creator_id, **key._asdict()) == 1


async def revoke_key(transaction: Connection, key_hash: str, now: int) -> None:
    sql = "UPDATE creator_keys SET revoked_at = :now WHERE key_hash = :hash"
    await execute(transaction, sql, hash=key_hash, now=now)


async def rename_key(transaction: Connection, key_hash: str, name: str) -> None:
    await execute(transaction, "UPDATE creator_keys SET name = :name WHERE key_hash = :hash", hash=key_hash, name=name)


async def claim_handle(transaction: Connection, handle: str, creator_id: str | None, display_name: str) -> bool:
    """Take a handle if it is free, and say whether it is this creator's."""
    sql = "INSERT INTO handles (handle, creator_id, display_name) VALUES (:handle, :id, :name) ON CONFLICT DO NOTHING"
    if await execute(transaction, sql, handle=handle, id=creator_id, name=display_name):
        return True
    owner = await handle_owner(transaction, handle)
    return owner is not None and owner.creator_id == creator_id


async def handle_owner(connection: Connection, handle: str) -> Handle | None:
    sql = f"SELECT {columns_of(Handle)} FROM handles WHERE handle = :handle"
    return await row(connection, Handle, sql, handle=handle)


async def handles(connection: Connection, creator_id: str) -> list[str]:
    return await column(connection, "SELECT handle FROM handles WHERE creator_id = :id ORDER BY 1", id=creator_id)


async def named(connection: Connection, creator_id: str) -> list[Handle]:
    """Return a creator's handles, each with its display name and profile."""
    sql = f"SELECT {columns_of(Handle)} FROM handles WHERE creator_id = :id ORDER BY handle"
    return await rows(connection, Handle, sql, id=creator_id)


async def set_profile(transaction: Connection, creator_id: str, handle: str, profile: str) -> bool:
    """Replace a handle's profile, and return False if the handle is not this creator's."""
    sql = "UPDATE handles SET profile = :profile WHERE handle = :handle AND creator_id = :id"
    return await execute(transaction, sql, id=creator_id, handle=handle, profile=profile) == 1


async def find(connection: Connection, creator_id: str) -> Creator | None:
    return await row(connection, Creator, f"SELECT {columns_of(Creator)} FROM creators WHERE id = :id", id=creator_id)
