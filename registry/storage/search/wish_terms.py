"""Each app's terms for wishes are in a narrow row, of which a wish reads a bounded number however many there are.

A probe is a list of terms, and an app meets it if it has any of them. Probes are named by their index, or bit.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..cards import Order
from ..database.connections import Connection, column, execute, rows
from . import conditions
from .conditions import Filters
from .matches import SearchSession
from .sample import count_apps

_WALK = 400  # the first apps in the search's order, which also show how common each term is
_FROM_INDEX = 150  # for each rare term, and for the common ones together
_SOME = 40  # for a lesser term of the wish that the walk has met: it has more apps than could be read
_COMMON = 0.05
_PLENTY = 24  # a page


@dataclass(frozen=True)
class WishScope:
    """A WishScope says which apps may answer a wish, and in which order equals come."""

    order: Order
    nsfw: bool
    filters: Filters
    except_terms: list[str]  # apps that match all of these have been shown already

    @property
    def listed(self) -> str:
        """Return the SQL condition on `ranks`."""
        return "listed" if self.nsfw else "listed AND NOT nsfw"


class WishCandidate(NamedTuple):
    app: int
    key: int
    met: int  # a bit for each probe


class _Group(NamedTuple):
    bits: list[int]  # the probes that an app must all meet
    most: int = _FROM_INDEX


class _Walk(NamedTuple):
    steps: int
    found: list[list[int]] | None  # candidates


class _Count(NamedTuple):
    task: str | None
    apps: int


async def store(transaction: Connection, app: int, tasks: list[str], terms: list[int]) -> None:
    sql = """INSERT INTO wish_terms AS w (app, tasks, terms) VALUES (:app, :tasks, :terms) ON CONFLICT (app)
             DO UPDATE SET tasks = excluded.tasks, terms = excluded.terms
             WHERE (w.tasks, w.terms) <> (excluded.tasks, excluded.terms)"""
    await execute(transaction, sql, app=app, tasks=tasks, terms=sorted(terms))  # for `_probe_sql`


async def candidates(
    session: SearchSession, scope: WishScope, probes: list[list[int]], main: list[int], task_probe: int | None
) -> tuple[list[WishCandidate], list[float]]:
    """Return apps that meet any of the `main` probes, and for each of those probes the share of all apps that do.

    If the first of them is met by apps that speak of a task, `task_probe` is the probe for those that have it.
    """
    if len(main) == 1:  # mostly a rare word, whose every app the index gives for less than a walk
        from_index, is_complete = await _look_up(session, scope, probes, [_Group(main)])
        if is_complete:
            return from_index, [1]

    steps, walked = await _walk(session, scope, probes)
    walked_shares = [count / max(steps, 1) for count in _counts(walked, main)]
    from_index = []
    app_count = steps
    if steps == _WALK:  # there are more apps than were walked
        groups = _groups(main, task_probe, walked_shares, walked)
        if groups:
            from_index, _ = await _look_up(session, scope, probes, groups)
        app_count = await count_apps(session.snapshot)

    distinct = list({candidate.app: candidate for candidate in walked + from_index}.values())
    shares = []
    for walked_share, count in zip(walked_shares, _counts(distinct, main), strict=True):
        shares.append(max(walked_share, max(count, 1) / max(app_count, 1)))
    return distinct, shares


def _groups(main: list[int], task_probe: int | None, shares: list[float], walked: list[WishCandidate]) -> list[_Group]:
    """Decide what to ask the index for."""
    share_of = dict(zip(main, shares, strict=True))
    first = main[0]
    rare = [bit for bit in main if share_of[bit] < _COMMON]
    groups = []
    for bit in rare:
        is_lesser = bit != first and share_of[bit] > 1 / _WALK
        groups.append(_Group([bit], _SOME if is_lesser else _FROM_INDEX))

    # Many may speak of a task, and fill the walk, while few of them do it.
    if task_probe is not None and share_of[first] >= _COMMON and _counts(walked, [task_probe])[0] < _PLENTY:
        groups.append(_Group([task_probe]))

    # A term that is merely uncommon has more apps than are read, so it is also sought beside the wish's first.
    beside_first = [_Group([first, bit]) for bit in rare if bit != first]
    groups += beside_first[:3]

    # The more apps have the common terms, the longer the index takes, and the less it has to add.
    common = sorted((bit for bit in main if bit not in rare), key=lambda bit: share_of[bit])[:3]
    all_common = sum(1 << bit for bit in common)
    walked_with_all = sum(candidate.met & all_common == all_common for candidate in walked)
    if common and walked_with_all < _PLENTY:
        groups.append(_Group(common))
    return groups


async def _walk(session: SearchSession, scope: WishScope, probes: list[list[int]]) -> tuple[int, list[WishCandidate]]:
    """Read the first apps in rank order. Return how many were read, and those that meet a probe."""
    met, params = _probe_sql(probes)
    sql = f"""SELECT count(*) AS steps, array_agg(ARRAY[app, key, met]) FILTER (WHERE met > 0) AS found FROM (
                  SELECT r.app, r.{scope.order} AS key, (SELECT {met} FROM wish_terms w WHERE w.app = r.app) AS met
                  FROM ranks r WHERE {scope.listed} ORDER BY {scope.order} DESC, app DESC LIMIT {_WALK}) walk"""
    [walk] = await rows(session.snapshot, _Walk, sql, **params)
    return walk.steps, [WishCandidate._make(row) for row in walk.found or []]


async def _look_up(
    session: SearchSession, scope: WishScope, probes: list[list[int]], groups: list[_Group]
) -> tuple[list[WishCandidate], bool]:
    """Return the listed apps that the index gives, and whether it had surely no more."""
    met, params = _probe_sql(probes)
    selects = []
    for group in groups:
        params.update({f"p{bit}": probes[bit] for bit in group.bits})
        condition = " AND ".join(f"terms && :p{bit}" for bit in group.bits)
        selects.append(f"(SELECT app, terms FROM wish_terms WHERE {condition} LIMIT {group.most})")
    union = " UNION ALL ".join(selects)
    key = f"coalesce((SELECT {scope.order} FROM ranks r WHERE r.app = w.app AND {scope.listed}), -1)"
    sql = f"""SELECT app, {key} AS key, {met} AS met FROM (SELECT DISTINCT ON (app) * FROM ({union}) found) w"""
    from_index = await rows(session.snapshot, WishCandidate, sql, **params)
    listed = [candidate for candidate in from_index if candidate.key >= 0]
    return listed, len(from_index) < _FROM_INDEX


def _probe_sql(probes: list[list[int]]) -> tuple[str, dict[str, Any]]:
    """Return SQL, with its parameters, that gives a bit for each probe that the row `w` meets."""
    tests: list[str] = []
    params = {}
    for bit, probe in enumerate(probes):
        for term in probe:
            n = len(tests)
            params[f"t{n}"] = term
            params[f"b{n}"] = 1 << bit
            has_term = f"w.terms[width_bucket(CAST(:t{n} AS int), w.terms)] = :t{n}"  # a binary search; && is a scan
            tests.append(f"CASE WHEN {has_term} THEN CAST(:b{n} AS bigint) ELSE 0 END")
    return " | ".join(tests), params


def _counts(apps: list[WishCandidate], bits: list[int]) -> list[int]:
    """Count the apps that meet each of these probes."""
    alike = Counter(candidate.met for candidate in apps)
    counts = []
    for bit in bits:
        counts.append(sum(count for met, count in alike.items() if met >> bit & 1))
    return counts


async def first_allowed(session: SearchSession, scope: WishScope, apps: list[int], limit: int) -> list[int]:
    """Return the first of these apps that are listed, pass the filters and have not been shown."""
    match = conditions.passing(scope.filters, scope.except_terms)
    if not apps:
        return []
    sql = f"""SELECT wanted FROM unnest(CAST(:apps AS bigint[])) AS wanted
              WHERE (SELECT {scope.listed} FROM ranks WHERE app = wanted)
                AND (SELECT {" AND ".join(match.checks) or "true"} FROM search s WHERE s.app = wanted)
              LIMIT :limit"""
    return await column(session.snapshot, sql, apps=apps, limit=limit, **match.params)


async def popular_tasks(connection: Connection) -> tuple[dict[str, int], bool]:
    """Return how many of the most popular apps have each task, and whether those are all the apps."""
    sql = f"""WITH top AS (SELECT (SELECT tasks FROM wish_terms w WHERE w.app = r.app) FROM ranks r
                           WHERE listed AND NOT nsfw ORDER BY popularity DESC, app DESC LIMIT {_WALK})
              SELECT task, count(*) AS apps FROM top, unnest(tasks) AS task GROUP BY task
              UNION ALL SELECT NULL, count(*) FROM top"""
    counts = dict(await rows(connection, _Count, sql))
    is_everything = counts.pop(None) < _WALK
    return {str(task): count for task, count in counts.items()}, is_everything
