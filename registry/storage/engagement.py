"""These queries record stars and runs. Each event is one statement that also moves the counters, score and chart.

Every statement here and in `trending` locks in the same order: event, points, ranks, daily.
"""

import os
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from .database.connections import Connection, execute, execute_many, insertion, row, rows, scalar

DAY = 86_400
WINDOW_DAYS = 7
STAR_POINTS, RUN_POINTS = 3, 1
# These are an address's budgets for the points that stand at one time.
POINTS_PER_APP = 40
POINTS_IN_ALL = 200


@dataclass(frozen=True)
class Cap:
    """A Cap holds an address to its budgets. Events beyond them add to an app's totals, but not to its score.

    With `origin`, that also goes for events on what the address has published, and such events count in no order.
    """

    address: bytes
    origin: bytes | None = None


class DayTotals(NamedTuple):
    day: int
    stars: int
    runs: int


class Recount(NamedTuple):
    """A Recount is what an app is ranked by after an event. Its counters are 0 if the event changed nothing."""

    number: int
    counted_stars: int
    score: int
    popularity: int


class WrongCounter(NamedTuple):
    slug: str
    name: str
    stored: int | None
    counted: int


_LIVE = "SELECT number FROM apps WHERE id = :id AND status = 'live'"
_RECOUNT = """SELECT number, coalesce(counted_stars, 0) AS counted_stars, coalesce(score, 0) AS score,
                     coalesce(popularity, 0) AS popularity FROM live LEFT JOIN counted ON true"""


def _event_statement(insert: str, stars: int, runs: int) -> str:
    """Return SQL for an event. `insert` selects from `judged`, which says whether it `scores` and is `counted`."""
    points = stars * STAR_POINTS + runs * RUN_POINTS
    return f"""
        WITH live AS ({_LIVE}),
        judged AS (
            SELECT number, scores, scores OR NOT :strict AS counted FROM live, LATERAL (
                SELECT coalesce(sum(points) FILTER (WHERE app = number), 0) + {points} <= :per_app
                       AND coalesce(sum(points), 0) + {points} <= :in_all
                       AND NOT EXISTS (SELECT FROM origins WHERE app = number AND address = :origin) AS scores
                FROM points WHERE address = :address
            ) budget
        ),
        added AS ({insert} FROM judged ON CONFLICT DO NOTHING RETURNING app),
        verdict AS (SELECT app, scores, CAST(NOT counted AS int) AS uncounted FROM added, judged),
        scored AS (
            INSERT INTO points (app, event, address, points, expires_at)
            SELECT app, :event, :address, {points}, :expires_at FROM verdict WHERE scores
            RETURNING points
        ),
        counted AS (
            UPDATE ranks SET stars = stars + {stars}, runs = runs + {runs},
                             uncounted_stars = uncounted_stars + {stars} * (SELECT uncounted FROM verdict),
                             uncounted_runs = uncounted_runs + {runs} * (SELECT uncounted FROM verdict),
                             score = score + coalesce((SELECT points FROM scored), 0)
            WHERE app = (SELECT app FROM added) RETURNING app, counted_stars, score, popularity
        ),
        charted AS (
            INSERT INTO daily (app, day, stars, runs, uncounted_runs)
            SELECT app, :day, {stars}, {runs}, {runs} * (SELECT uncounted FROM verdict) FROM counted
            ON CONFLICT (app, day) DO UPDATE SET stars = daily.stars + {stars}, runs = daily.runs + {runs},
                                                 uncounted_runs = daily.uncounted_runs + excluded.uncounted_runs
        )
        {_RECOUNT}"""


_STAR = _event_statement(
    "INSERT INTO stars (app, key_hash, created_at, counted) SELECT number, :event, :now, counted", stars=1, runs=0
)
_RUN = _event_statement("INSERT INTO run_marks (day, app, marker) SELECT :day, number, :marker", stars=0, runs=1)
_UNSTAR = f"""
    WITH live AS ({_LIVE}),
    removed AS (
        DELETE FROM stars WHERE app = (SELECT number FROM live) AND key_hash = :key
        RETURNING app, created_at, CAST(NOT counted AS int) AS uncounted
    ),
    unscored AS (DELETE FROM points WHERE app = (SELECT app FROM removed) AND event = :key RETURNING points),
    counted AS (
        UPDATE ranks SET stars = stars - 1, uncounted_stars = uncounted_stars - (SELECT uncounted FROM removed),
                         score = score - coalesce((SELECT points FROM unscored), 0)
        WHERE app = (SELECT app FROM removed) RETURNING app, counted_stars, score, popularity
    ),
    charted AS (
        UPDATE daily SET stars = stars - 1
        WHERE app = (SELECT app FROM counted) AND day = (SELECT created_at / {DAY} FROM removed)
    )
    {_RECOUNT}"""


async def star(connection: Connection, app_id: str, key_hash: bytes, now: int, cap: Cap | None) -> Recount | None:
    """Record a star. Like `unstar` and `run`, it returns None if there is no such live app."""
    values = {"event": key_hash, "now": now, "expires_at": now + WINDOW_DAYS * DAY}
    return await row(connection, Recount, _STAR, **_event_parameters(app_id, now, cap), **values)


async def unstar(connection: Connection, app_id: str, key_hash: bytes) -> Recount | None:
    return await row(connection, Recount, _UNSTAR, id=app_id, key=key_hash)


async def run(connection: Connection, app_id: str, marker: bytes, now: int, cap: Cap | None) -> Recount | None:
    values = {"event": os.urandom(12), "marker": marker, "expires_at": (now // DAY + WINDOW_DAYS) * DAY}
    return await row(connection, Recount, _RUN, **_event_parameters(app_id, now, cap), **values)


def _event_parameters(app_id: str, now: int, cap: Cap | None) -> dict[str, object]:
    return {
        "id": app_id,
        "day": now // DAY,
        "address": cap.address if cap else None,
        "origin": cap.origin if cap else None,
        "strict": cap is not None and cap.origin is not None,
        "per_app": POINTS_PER_APP,
        "in_all": POINTS_IN_ALL,
    }


async def starred(connection: Connection, app_id: str, key_hash: bytes) -> bool | None:
    """Return whether this key has starred the app, or None if there is no such live app."""
    sql = f"SELECT EXISTS (SELECT FROM stars WHERE app = number AND key_hash = :key) FROM ({_LIVE}) live"
    is_starred: bool | None = await scalar(connection, sql, id=app_id, key=key_hash)
    return is_starred


async def daily_totals(connection: Connection, app: int, first_day: int) -> list[DayTotals]:
    sql = "SELECT day, stars, runs FROM daily WHERE app = :app AND day >= :day"
    return await rows(connection, DayTotals, sql, app=app, day=first_day)


async def import_events(
    transaction: Connection, app: int, stars: dict[bytes, int], runs: set[tuple[int, bytes]], more_runs: int, now: int
) -> None:
    """Write a new app's stars and runs from elsewhere as if they had been given here.

    `stars` maps key hashes to times, `runs` holds days and markers, and `more_runs` have no known day.
    """
    events = [(key_hash, STAR_POINTS, given_at + WINDOW_DAYS * DAY) for key_hash, given_at in stars.items()]
    events += [(os.urandom(12), RUN_POINTS, (day + WINDOW_DAYS) * DAY) for day, _ in runs]
    unexpired = [(event, points, expires_at) for event, points, expires_at in events if expires_at > now]
    stars_by_day = Counter(given_at // DAY for given_at in stars.values())
    runs_by_day = Counter(day for day, _ in runs) + Counter({0: more_runs})

    async def add_rows(table: str, new_rows: list[dict[str, object]]) -> None:
        if new_rows:
            sql = insertion(table, ["app", *new_rows[0]])
            await execute_many(transaction, sql, [{"app": app, **values} for values in new_rows])

    today = now // DAY
    days = stars_by_day | runs_by_day
    await add_rows("stars", [{"key_hash": key_hash, "created_at": at} for key_hash, at in stars.items()])
    await add_rows("run_marks", [{"day": day, "marker": marker} for day, marker in runs if day >= today])
    await add_rows("points", [{"event": event, "points": points, "expires_at": at} for event, points, at in unexpired])
    await add_rows("daily", [{"day": day, "stars": stars_by_day[day], "runs": runs_by_day[day]} for day in days])
    await execute(
        transaction,
        "UPDATE ranks SET stars = :stars, runs = :runs, score = :score WHERE app = :app",
        app=app,
        stars=len(stars),
        runs=runs_by_day.total(),
        score=sum(points for _, points, _ in unexpired),
    )


async def wrong_counters(connection: Connection) -> list[WrongCounter]:
    """Return every counter that differs from a fresh count of its events."""
    return await rows(
        connection,
        WrongCounter,
        """SELECT a.slug, c.name, c.stored, c.counted FROM apps a
           LEFT JOIN ranks r ON r.app = a.number
           LEFT JOIN (SELECT app, count(*) AS n, count(*) FILTER (WHERE NOT counted) AS uncounted
                      FROM stars GROUP BY app) s ON s.app = a.number
           LEFT JOIN (SELECT app, sum(stars) AS stars, sum(runs) AS runs, sum(uncounted_runs) AS uncounted
                      FROM daily GROUP BY app) d ON d.app = a.number
           LEFT JOIN (SELECT app, sum(points) AS n FROM points GROUP BY app) p ON p.app = a.number,
           LATERAL (VALUES
               ('star count', r.stars, coalesce(s.n, 0)),
               ('charted star count', coalesce(d.stars, 0), coalesce(s.n, 0)),
               ('run count', r.runs, coalesce(d.runs, 0)),
               ('number of uncounted stars', r.uncounted_stars, coalesce(s.uncounted, 0)),
               ('number of uncounted runs', r.uncounted_runs, coalesce(d.uncounted, 0)),
               ('score', r.score, coalesce(p.n, 0)),
               ('listed flag', CAST(r.listed AS int), CAST(a.status = 'live' AS int))
           ) c (name, stored, counted)
           WHERE c.stored IS DISTINCT FROM c.counted ORDER BY a.number""",
    )
