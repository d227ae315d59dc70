"""This module finds the best-ranked matches.

Walking the ranks in order fills a page at once when matches are common, and the index does when they are
rare. The plan tells which it is. Each statement is written so that Postgres has one way to run it, which it then
keeps: its planning took longer than most searches.

Work is counted in rows and not in time, so that a busy server gives the same pages as an idle one.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import NamedTuple

from ..cards import START, Order, Position, ranked
from ..database.connections import Database, Direct, rows
from . import entries, planner
from .conditions import Match
from .planner import SearchPlan
from .sample import LexemeSample

_STEPS_PER_CANDIDATE = 0.8  # what an index hit costs, measured in steps of a walk
_PATIENCE = 1_500  # steps, after which a page that has a hit goes out short
_MOST_CANDIDATES = 2_500  # that are read while a walk may still do instead
_FEW = 400  # candidates, which cost less to read at once than in tiers
_WORTH_REFINING = 0.75  # of the cost without long grams
_HOPE = 0.05  # steps for each candidate, in search of one hit that spares reading them all
_SETTINGS = """SET LOCAL plan_cache_mode = force_generic_plan; SET LOCAL enable_seqscan = off;
               SET LOCAL enable_sort = off; SET LOCAL jit = off; SET LOCAL work_mem = '64MB';
               SET LOCAL max_parallel_workers_per_gather = 0"""


@dataclass(frozen=True)
class SearchSession:
    snapshot: Direct
    sample: LexemeSample


@dataclass(frozen=True)
class Ranking:
    """A Ranking is the order of a list, and whether NSFW apps are in it."""

    order: Order
    nsfw: bool


class RankedHits(NamedTuple):
    positions: list[Position]
    paused_at: Position | None = None  # how far it looked, if it gave up on the rest of the page


class _Step(NamedTuple):
    key: int
    app: int
    hit: bool | None
    step: int


class _Candidates(NamedTuple):
    read: int
    first: list[list[int]]  # the tier, key and number of each, in order

    def best(self) -> list[tuple[int, Position]]:
        return [(tier, (key, app)) for tier, key, app in self.first]

    def positions(self) -> list[Position]:
        return [position for _, position in self.best()]


@asynccontextmanager
async def session(db: Database, sample: LexemeSample) -> AsyncIterator[SearchSession]:
    async with db.direct(_SETTINGS) as snapshot:
        yield SearchSession(snapshot, sample)


async def find(
    session: SearchSession, match: Match, ranking: Ranking, after: Position, limit: int, may_pause: bool
) -> RankedHits:
    """Find up to `limit` matches. It may pause before the page is full: with a hit, or if `may_pause` without one."""
    plan = await _plan(session, match)
    is_index_affordable = plan.cost < _MOST_CANDIDATES
    hits_of_a_walk = plan.share * min(plan.cost * _STEPS_PER_CANDIDATE, _PATIENCE)
    if is_index_affordable and limit > hits_of_a_walk:
        candidates = await _look_up(session, match, plan, ranking, after, limit, _MOST_CANDIDATES)
        if candidates.read < _MOST_CANDIDATES:
            return RankedHits(candidates.positions())
        is_index_affordable = False

    hits, paused_at = await _walk(session, match, ranking, after, limit, _PATIENCE)
    further_steps = int(plan.candidates * _HOPE)
    if paused_at and not hits and not may_pause and further_steps > _PATIENCE:
        hits, paused_at = await _walk(session, match, ranking, paused_at, 1, further_steps)
        if hits:
            paused_at = hits[0]
    if not paused_at:
        return RankedHits(hits)

    can_pause = bool(hits) or may_pause
    is_half_full = 2 * len(hits) >= limit
    if can_pause and (is_half_full or not is_index_affordable):
        return RankedHits(hits, paused_at)
    most = _MOST_CANDIDATES if can_pause else None
    candidates = await _look_up(session, match, plan, ranking, paused_at, limit - len(hits), most)
    if candidates.read == most:
        return RankedHits(hits, paused_at)
    return RankedHits(hits + candidates.positions())


async def find_in_tiers(
    session: SearchSession, match: Match, ranking: Ranking, limit: int
) -> list[tuple[int, Position]] | None:
    """Return the first matches of all tiers from one statement, or None if they are too many for that."""
    plan = await _plan(session, match)
    if plan.candidates > _FEW:
        return None
    candidates = await _look_up(session, match, plan, ranking, START, limit, _MOST_CANDIDATES)
    if candidates.read >= _MOST_CANDIDATES:
        return None
    return candidates.best()


async def _plan(session: SearchSession, match: Match) -> SearchPlan:
    coarse = planner.plan(match.needs, session.sample)
    if coarse.cost <= _FEW or not match.finer:
        return coarse
    fine = planner.plan([*match.finer, *match.needs], session.sample)
    is_better = fine.cost <= _WORTH_REFINING * coarse.cost
    if is_better and await entries.all_have_long_grams(session.snapshot):
        return fine
    return coarse


async def _walk(
    session: SearchSession, match: Match, ranking: Ranking, after: Position, limit: int, steps: int
) -> RankedHits:
    """Check apps in rank order. Pause after so many steps, if the page is not full and the ranks have not ended."""
    order = ranking.order
    seen = await rows(
        session.snapshot,
        _Step,
        f"""SELECT key, app, hit, step FROM (
                SELECT {order} AS key, app,
                       row_number() OVER (ORDER BY {order} DESC, app DESC ROWS UNBOUNDED PRECEDING) AS step,
                       (SELECT {" AND ".join(match.checks)} FROM search s WHERE s.app = ranks.app) AS hit
                FROM ranks WHERE {ranked(order, ranking.nsfw)} ORDER BY {order} DESC, app DESC LIMIT :steps
            ) walk WHERE hit OR step = :steps LIMIT :limit""",
        key=after[0],
        app=after[1],
        steps=steps,
        limit=limit,
        **match.params,
    )
    hits = [(step.key, step.app) for step in seen if step.hit]
    is_cut_short = len(hits) < limit and seen and seen[-1].step == steps
    if is_cut_short:
        return RankedHits(hits, paused_at=(seen[-1].key, seen[-1].app))
    return RankedHits(hits)


async def _look_up(
    session: SearchSession,
    match: Match,
    plan: SearchPlan,
    ranking: Ranking,
    after: Position,
    limit: int,
    most: int | None,
) -> _Candidates:
    """Ask the index. If it gives `most` candidates there may be better ones, so none is returned."""
    order = ranking.order
    [candidates] = await rows(
        session.snapshot,
        _Candidates,
        f"""SELECT read, ARRAY(
                SELECT ARRAY[tier, key, app] FROM unnest(hits, tiers) AS hit (number, tier), LATERAL (
                    SELECT {order} AS key, app FROM (SELECT * FROM ranks WHERE app = number OFFSET 0) one
                    WHERE {ranked(order, ranking.nsfw)}
                ) r WHERE read IS DISTINCT FROM :most ORDER BY tier, key DESC, app DESC LIMIT :limit
            ) AS first FROM (
                SELECT count(*) AS read, array_agg(app) FILTER (WHERE tier IS NOT NULL) AS hits,
                       array_agg(tier) FILTER (WHERE tier IS NOT NULL) AS tiers
                FROM (SELECT app, CASE WHEN {" AND ".join(match.checks)} THEN {match.tier} END AS tier FROM search s
                      WHERE terms @@ CAST(CAST(:lexemes AS text) AS tsquery) LIMIT :most) checked
            ) found""",
        lexemes=plan.tsquery,
        key=after[0],
        app=after[1],
        limit=limit,
        most=most,
        **match.params,
    )
    return candidates
