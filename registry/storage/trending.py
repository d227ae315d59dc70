"""The sweep takes aged events out of the scores. Any number of processes may sweep at once."""

from .database.connections import Connection, execute, scalar

BATCH = 1_000


async def expire(connection: Connection, now: int) -> int:
    """Expire one batch, and say how many events were in it."""
    expired = await scalar(
        connection,
        f"""WITH due AS MATERIALIZED (
                SELECT ctid FROM points WHERE expires_at <= :now
                ORDER BY expires_at LIMIT {BATCH} FOR UPDATE SKIP LOCKED
            ),
            gone AS (DELETE FROM points WHERE ctid = ANY(ARRAY(SELECT ctid FROM due)) RETURNING app, points),
            lost AS (SELECT app, sum(points) AS points FROM gone GROUP BY app),
            -- In order, or two sweeps could each hold an app that the other wants.
            held AS MATERIALIZED (
                SELECT app FROM ranks WHERE app = ANY(ARRAY(SELECT app FROM lost)) ORDER BY app FOR NO KEY UPDATE
            ),
            lowered AS (
                UPDATE ranks SET score = score - lost.points FROM lost
                WHERE ranks.app = lost.app AND ranks.app = ANY(ARRAY(SELECT app FROM held))
            )
            SELECT count(*) FROM gone""",
        now=now,
    )
    return int(expired)


async def prune_run_marks(connection: Connection, before_day: int) -> int:
    """Delete one batch of the marks by which a run counts once a day, and say how many were in it."""
    return await execute(
        connection,
        f"""DELETE FROM run_marks WHERE ctid = ANY(ARRAY(
                SELECT ctid FROM run_marks WHERE day < :day ORDER BY day LIMIT {BATCH} FOR UPDATE SKIP LOCKED))""",
        day=before_day,
    )


async def oldest_expiry(connection: Connection) -> int | None:
    expires_at: int | None = await scalar(connection, "SELECT min(expires_at) FROM points")
    return expires_at
