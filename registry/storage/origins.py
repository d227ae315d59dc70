"""An origin is the keyed hash of an address that an app was published from. It is kept for a while only."""

from .database.connections import Connection, execute


async def add(transaction: Connection, app: int, address: bytes, loopback: bool, expires_at: int) -> None:
    await execute(
        transaction,
        """INSERT INTO origins (app, address, loopback, expires_at) VALUES (:app, :address, :loopback, :expires_at)
           ON CONFLICT (app, address) DO UPDATE SET expires_at = excluded.expires_at""",
        app=app,
        address=address,
        loopback=loopback,
        expires_at=expires_at,
    )


async def prune(connection: Connection, now: int) -> None:
    """Delete the origins that have expired."""
    await execute(
        connection,
        """DELETE FROM origins WHERE (app, address) IN (
               SELECT app, address FROM origins WHERE expires_at <= :now FOR UPDATE SKIP LOCKED)""",
        now=now,
    )
