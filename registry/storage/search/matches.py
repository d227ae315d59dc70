"""Finds the best-ranked matches.

Walking the ranks in order fills a page at once when matches are common, and the index does when they are
rare. A short walk tells which it is. Each statement is written so that it has one possible plan, which is then
kept: the planner cannot know how rare a term is, and planning took longer than most searches.
"""

from dataclasses import dataclass
from typing import NamedTuple

from ..cards import Order, Position, ranked
from ..database.connections import Connection, rows, scalar
from .conditions import Match

_FIRST_WALK = 200
_STEPS_PER_CANDIDATE = 0.8  # what an index hit costs, measured in steps of a walk


@dataclass(frozen=True)
class Session:
    snapshot: Connection
    apps: int


class _Step(NamedTuple):
    key: int
    app: int
    hit: bool | None
    step: int


class _Hit(NamedTuple):
    key: int
    app: int


async def begin(snapshot: Connection) -> Session:
    apps = await scalar(
        snapshot,
        """SELECT (SELECT max(app) FROM ranks), set_config('plan_cache_mode', 'force_generic_plan', true),
                  set_config('enable_seqscan', 'off', true), set_config('enable_sort', 'off', true),
                  set_config('jit', 'off', true),
                  set_config('work_mem', '64MB', true), set_config('max_parallel_workers_per_gather', '0', true)""",
    )
    return Session(snapshot, apps or 0)


async def find(
    session: Session, match: Match, order: Order, nsfw: bool, after: Position, limit: int, rare: bool = False
) -> list[Position]:
    found: list[Position] = []
    steps, walked = 0 if rare else _FIRST_WALK, 0
    while steps:
        hits, stopped_at = await _walk(session.snapshot, match, order, nsfw, after, limit - len(found), steps)
        found += hits
        if stopped_at is None:
            return found
        after, walked = stopped_at, walked + steps
        steps = _next_walk(walked, len(found), limit - len(found), session.apps)
    return found + await _look_up(session.snapshot, match, order, nsfw, after, limit - len(found))


def _next_walk(walked: int, found: int, wanted: int, apps: int) -> int:
    """How many more steps to take, or 0 if at the rate so far the index is the cheaper way."""
    if not found:
        return 0
    needed, index_cost = wanted * walked / found, _STEPS_PER_CANDIDATE * apps * found / walked
    return int(max(_FIRST_WALK, min(2 * needed, 4 * walked))) if needed < index_cost else 0


async def _walk(
    snapshot: Connection, match: Match, order: Order, nsfw: bool, after: Position, limit: int, steps: int
) -> tuple[list[Position], Position | None]:
    """The matches among the next `steps` apps, and where to go on if more are wanted and there may be more."""
    seen = await rows(
        snapshot,
        _Step,
        f"""SELECT key, app, hit, step FROM (
                SELECT {order} AS key, app,
                       row_number() OVER (ORDER BY {order} DESC, app DESC ROWS UNBOUNDED PRECEDING) AS step,
                       (SELECT {" AND ".join(match.checks)} FROM search s WHERE s.app = ranks.app) AS hit
                FROM ranks WHERE {ranked(order, nsfw)} ORDER BY {order} DESC, app DESC LIMIT :steps
            ) walk WHERE hit OR step = :steps LIMIT :limit""",
        key=after[0],
        app=after[1],
        steps=steps,
        limit=limit,
        **match.params,
    )
    hits = [(key, app) for key, app, hit, _ in seen if hit]
    more = len(hits) < limit and seen and seen[-1].step == steps
    return hits, (seen[-1].key, seen[-1].app) if more else None


async def _look_up(
    snapshot: Connection, match: Match, order: Order, nsfw: bool, after: Position, limit: int
) -> list[Position]:
    # As one expression, the checks keep their order. Apart, the planner would run the likeliest to fail last.
    found = await rows(
        snapshot,
        _Hit,
        f"""SELECT {order} AS key, app FROM (
                SELECT * FROM ranks WHERE app = ANY(ARRAY(
                    SELECT app FROM search s
                    WHERE terms @@ CAST(CAST(:lexemes AS text) AS tsquery) AND ({" AND ".join(match.checks)}) IS TRUE
                )) OFFSET 0
            ) hits WHERE {ranked(order, nsfw)} ORDER BY {order} DESC, app DESC LIMIT :limit""",
        lexemes=" & ".join(match.lexemes),
        key=after[0],
        app=after[1],
        limit=limit,
        **match.params,
    )
    return list(found)
