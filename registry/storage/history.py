"""Stars and runs that were given elsewhere, written for one new app as if they had been given here."""

import os
from collections import Counter

from sqlalchemy import insert

from .database import tables
from .database.connections import Connection, execute
from .engagement import DAY, RUN_POINTS, STAR_POINTS, WINDOW_DAYS


async def load(
    transaction: Connection, app: int, stars: dict[bytes, int], runs: set[tuple[int, bytes]], more_runs: int, now: int
) -> None:
    """`stars` maps key hashes to times, `runs` holds days and markers, and `more_runs` have no known day."""
    events = [(key, STAR_POINTS, at + WINDOW_DAYS * DAY) for key, at in stars.items()]
    events += [(os.urandom(12), RUN_POINTS, (day + WINDOW_DAYS) * DAY) for day, _ in runs]
    scored = [event for event in events if event[2] > now]
    star_days = Counter(at // DAY for at in stars.values())
    run_days = Counter(day for day, _ in runs) + Counter({0: more_runs})
    for table, rows in (
        (tables.stars, [{"key_hash": key, "created_at": at} for key, at in stars.items()]),
        (tables.run_marks, [{"day": day, "marker": marker} for day, marker in runs if day >= now // DAY]),
        (tables.points, [{"event": event, "points": points, "expires_at": at} for event, points, at in scored]),
        (tables.daily, [{"day": day, "stars": star_days[day], "runs": run_days[day]} for day in star_days | run_days]),
    ):
        if rows:
            await transaction.execute(insert(table), [{"app": app, **row} for row in rows])
    await execute(
        transaction,
        "UPDATE ranks SET stars = :stars, runs = :runs, score = :score WHERE app = :app",
        app=app,
        stars=len(stars),
        runs=run_days.total(),
        score=sum(points for _, points, _ in scored),
    )
