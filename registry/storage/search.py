"""Finds the best-ranked matches.

Walking the ranks in order fills a page at once when matches are common, and the index does when they are
rare. A short walk tells which it is.
"""

from .cards import Order, Position, ranked
from .database import Connection, execute, rows
from .search_query import Match

_FIRST_WALK = 300
_LONGEST_WALK = 5_000


async def prepare(snapshot: Connection) -> None:
    # A generic plan cannot know how rare a term is, and a sequential scan would unpack every row's terms.
    await execute(
        snapshot,
        """SELECT set_config('plan_cache_mode', 'force_custom_plan', true), set_config('jit', 'off', true),
                  set_config('enable_seqscan', 'off', true), set_config('work_mem', '64MB', true),
                  set_config('max_parallel_workers_per_gather', '0', true)""",
    )


async def find(
    snapshot: Connection, match: Match, order: Order, nsfw: bool, after: Position, limit: int, rare: bool = False
) -> list[Position]:
    found: list[Position] = []
    steps, walked = 0 if rare else _FIRST_WALK, 0
    while 0 < steps <= _LONGEST_WALK - walked:
        hits, stopped_at = await _walk(snapshot, match, order, nsfw, after, limit - len(found), steps)
        found += hits
        if stopped_at is None:
            return found
        after, walked = stopped_at, walked + steps
        # Twice what the rate so far says is needed.
        steps = max(_FIRST_WALK, 2 * walked * (limit - len(found)) // len(found)) if found else 0
    return found + await _look_up(snapshot, match, order, nsfw, after, limit - len(found))


async def _walk(
    snapshot: Connection, match: Match, order: Order, nsfw: bool, after: Position, limit: int, steps: int
) -> tuple[list[Position], Position | None]:
    """The matches among the next `steps` apps, and where to go on if more are wanted and there may be more."""
    seen = await rows(
        snapshot,
        f"""SELECT key, app, hit, step FROM (
                SELECT {order} AS key, app, row_number() OVER (ORDER BY {order} DESC, app DESC) AS step,
                       (SELECT {" AND ".join(match.checks)} FROM search s WHERE s.app = ranks.app) AS hit
                FROM ranks WHERE {ranked(order, nsfw)} ORDER BY {order} DESC, app DESC LIMIT :steps
            ) walk WHERE hit OR step = :steps LIMIT :limit""",
        key=after[0],
        app=after[1],
        steps=steps,
        limit=limit,
        **match.params,
    )
    hits = [(record.key, record.app) for record in seen if record.hit]
    more = len(hits) < limit and seen and seen[-1].step == steps
    return hits, (seen[-1].key, seen[-1].app) if more else None


async def _look_up(
    snapshot: Connection, match: Match, order: Order, nsfw: bool, after: Position, limit: int
) -> list[Position]:
    found = await rows(
        snapshot,
        f"""WITH hits AS MATERIALIZED (
                SELECT app FROM search s
                WHERE terms @@ CAST(CAST(:lexemes AS text) AS tsquery) AND {" AND ".join(match.checks)}
            )
            SELECT {order}, app FROM ranks WHERE app = ANY(ARRAY(SELECT app FROM hits)) AND {ranked(order, nsfw)}
            ORDER BY {order} + 0 DESC, app DESC LIMIT :limit""",
        lexemes=" & ".join(match.lexemes),
        key=after[0],
        app=after[1],
        limit=limit,
        **match.params,
    )
    return [(key, app) for key, app in found]
