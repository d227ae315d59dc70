"""Token buckets shared by all processes. A bucket is stored as the time at which it is full again."""

from .database.connections import Connection, execute


async def take(connection: Connection, bucket: bytes, now: float, interval: float, burst: int) -> bool:
    """Take a token if the bucket has one. It holds up to `burst`, and gains one every `interval` seconds."""
    taken = await execute(
        connection,
        """INSERT INTO rate_limits AS r (bucket, full_at) VALUES (:bucket, CAST(:now AS float8) + :interval)
           ON CONFLICT (bucket) DO UPDATE SET full_at = greatest(r.full_at, :now) + :interval
           WHERE r.full_at <= :last_chance""",
        bucket=bucket,
        now=now,
        interval=interval,
        # A millisecond absorbs the rounding in the sums.
        last_chance=now + (burst - 1) * interval + 0.001,
    )
    return taken == 1


async def prune(connection: Connection, now: float) -> None:
    """Delete the buckets that are full again."""
    await execute(
        connection,
        """DELETE FROM rate_limits WHERE bucket IN (
               SELECT bucket FROM rate_limits WHERE full_at < :now FOR UPDATE SKIP LOCKED)""",
        now=now,
    )
