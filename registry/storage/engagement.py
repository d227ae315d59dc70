"""Stars and runs. Each event is one statement that also moves the counters, the score and the chart.

Every statement here and in `trending` locks in the same order: event, points, ranks, daily.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from .database.connections import Connection, Record, row, rows, scalar

DAY = 86_400
WINDOW_DAYS = 7
STAR_POINTS, RUN_POINTS = 3, 1


@dataclass(frozen=True)
class Cap:
    """The most that the events from one address may add to one app's score."""

    address: bytes
    points: int


_LIVE = "SELECT number FROM apps WHERE id = :id AND status = 'live'"


def _event_statement(insert: str, stars: int, runs: int) -> str:
    points = stars * STAR_POINTS + runs * RUN_POINTS
    return f"""
        WITH live AS ({_LIVE}),
        added AS ({insert} FROM live ON CONFLICT DO NOTHING RETURNING app),
        scored AS (
            INSERT INTO points SELECT app, :event, :address, {points}, :expires_at FROM added
            WHERE CAST(:address AS bytea) IS NULL OR :cap >= {points} + (
                SELECT coalesce(sum(points), 0) FROM points WHERE app = added.app AND address = :address)
            RETURNING points
        ),
        counted AS (
            UPDATE ranks SET stars = stars + {stars}, runs = runs + {runs},
                             score = score + coalesce((SELECT points FROM scored), 0)
            WHERE app = (SELECT app FROM added) RETURNING app
        ),
        charted AS (
            INSERT INTO daily SELECT app, :day, {stars}, {runs} FROM counted
            ON CONFLICT (app, day) DO UPDATE SET stars = daily.stars + {stars}, runs = daily.runs + {runs}
        )
        SELECT number FROM live"""


_STAR = _event_statement("INSERT INTO stars SELECT number, :event, :now", stars=1, runs=0)
_RUN = _event_statement("INSERT INTO run_marks SELECT :day, number, :marker", stars=0, runs=1)
_UNSTAR = f"""
    WITH live AS ({_LIVE}),
    removed AS (
        DELETE FROM stars WHERE app = (SELECT number FROM live) AND key_hash = :key RETURNING app, created_at
    ),
    unscored AS (DELETE FROM points WHERE app = (SELECT app FROM removed) AND event = :key RETURNING points),
    counted AS (
        UPDATE ranks SET stars = stars - 1, score = score - coalesce((SELECT points FROM unscored), 0)
        WHERE app = (SELECT app FROM removed) RETURNING app
    ),
    charted AS (
        UPDATE daily SET stars = stars - 1
        WHERE app = (SELECT app FROM counted) AND day = (SELECT created_at / {DAY} FROM removed)
    )
    SELECT number FROM live"""


async def star(connection: Connection, app_id: str, key_hash: bytes, now: int, cap: Cap | None) -> bool:
    """False if there is no such live app, as for `unstar` and `run`."""
    values = {"event": key_hash, "now": now, "expires_at": now + WINDOW_DAYS * DAY}
    return await scalar(connection, _STAR, **_common(app_id, now, cap), **values) is not None


async def unstar(connection: Connection, app_id: str, key_hash: bytes) -> bool:
    return await scalar(connection, _UNSTAR, id=app_id, key=key_hash) is not None


async def run(connection: Connection, app_id: str, marker: bytes, now: int, cap: Cap | None) -> bool:
    values = {"event": os.urandom(12), "marker": marker, "expires_at": (now // DAY + WINDOW_DAYS) * DAY}
    return await scalar(connection, _RUN, **_common(app_id, now, cap), **values) is not None


def _common(app_id: str, now: int, cap: Cap | None) -> dict[str, object]:
    return {"id": app_id, "day": now // DAY, "address": cap and cap.address, "cap": cap.points if cap else 0}


async def starred(connection: Connection, app_id: str, key_hash: bytes) -> bool | None:
    sql = f"SELECT EXISTS (SELECT FROM stars WHERE app = number AND key_hash = :key) FROM ({_LIVE}) live"
    found = await row(connection, sql, id=app_id, key=key_hash)
    return found[0] if found else None


async def daily_totals(connection: Connection, app: int, first_day: int) -> Sequence[Record]:
    sql = "SELECT day, stars, runs FROM daily WHERE app = :app AND day >= :day"
    return await rows(connection, sql, app=app, day=first_day)
