"""Browsers' sessions, known by the digests of their ids."""

from typing import NamedTuple

from .database.connections import Connection, execute, row


class SessionRow(NamedTuple):
    data: bytes
    expires_at: int


async def find(connection: Connection, id_hash: str, now: int) -> SessionRow | None:
    sql = "SELECT data, expires_at FROM sessions WHERE id_hash = :hash AND expires_at > :now"
    return await row(connection, SessionRow, sql, hash=id_hash, now=now)


async def put(connection: Connection, id_hash: str, session: SessionRow) -> None:
    sql = """INSERT INTO sessions (id_hash, data, expires_at) VALUES (:hash, :data, :expires_at)
             ON CONFLICT (id_hash) DO UPDATE SET data = excluded.data, expires_at = excluded.expires_at"""
    await execute(connection, sql, hash=id_hash, **session._asdict())


async def delete(connection: Connection, id_hash: str) -> None:
    await execute(connection, "DELETE FROM sessions WHERE id_hash = :hash", hash=id_hash)


async def prune(connection: Connection, ended_by: int) -> None:
    await execute(connection, "DELETE FROM sessions WHERE expires_at <= :time", time=ended_by)
