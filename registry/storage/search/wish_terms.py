"""Each app's terms for wishes, in a narrow row. However large the catalogue, a wish reads a bounded number of them."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..cards import Order
from ..database.connections import Connection, column, execute, rows
from . import conditions
from .conditions import Filters
from .matches import Session
from .sample import count_apps

_WALK = 400  # the first apps in the search's order, which also show how common each term is
_FROM_INDEX = 150  # for each rare term, and for the common ones together
_SOME = 40  # for a lesser term of the wish that the walk has met: it has more apps than could be read
_COMMON = 0.05
_PLENTY = 24  # a page


@dataclass(frozen=True)
class Scope:
    order: Order
    nsfw: bool
    filters: Filters
    except_terms: list[str]  # apps that match all of these have been shown already

    @property
    def listed(self) -> str:
        """The condition on `ranks`."""
        return "listed" if self.nsfw else "listed AND NOT nsfw"


class Candidate(NamedTuple):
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
    await execute(transaction, sql, app=app, tasks=tasks, terms=sorted(terms))  # for `_probing`


async def candidates(
    session: Session, scope: Scope, probes: list[list[int]], main: list[int], doing: int | None
) -> tuple[list[Candidate], list[float]]:
    """Apps that have a term of the `main` probes, and for each of those the share of all apps that has one.

    If the first of them is met by apps that speak of a task, `doing` is the probe for those that have it.
    """
    if len(main) == 1:  # mostly a rare word, whose every app the index gives for less than a walk
        found, is_all = await _look_up(session, scope, probes, [_Group(main)])
        if is_all:
            return found, [1]
    steps, first = await _walk(session, scope, probes)
    shares = [count / max(steps, 1) for count in _counts(first, main)]
    groups = _groups(main, doing, shares, first) if steps == _WALK else []
    further = (await _look_up(session, scope, probes, groups))[0] if groups else []
    found = list({row.app: row for row in (*first, *further)}.values())
    apps, seen = max(await count_apps(session.snapshot) if steps == _WALK else steps, 1), _counts(found, main)
    return found, [max(share, max(count, 1) / apps) for share, count in zip(shares, seen, strict=True)]


def _groups(main: list[int], doing: int | None, shares: list[float], walked: list[Candidate]) -> list[_Group]:
    """What to ask the index for."""
    rare = [bit for bit, share in zip(main, shares, strict=True) if share < _COMMON]
    common = [bit for share, bit in sorted(zip(shares, main, strict=True)) if share >= _COMMON][:3]
    # A term that is merely uncommon has more apps than are read, so it is also sought beside the wish's first.
    pairs = [[main[0], bit] for bit in rare if bit != main[0]]
    # The more apps have the common terms, the longer the index takes, and the less it has to add.
    together = sum(1 << bit for bit in common)
    is_met = sum(row.met & together == together for row in walked) >= _PLENTY
    lesser = {bit for bit, share in zip(main[1:], shares[1:], strict=True) if share > 1 / _WALK}
    alone = [_Group([bit], _SOME if bit in lesser else _FROM_INDEX) for bit in rare]
    # Many may speak of a task, and fill the walk, while few of them do it.
    if doing is not None and shares[0] >= _COMMON and _counts(walked, [doing])[0] < _PLENTY:
        alone.append(_Group([doing]))
    return [*alone, *map(_Group, pairs[:3]), *([_Group(common)] if common and not is_met else [])]


async def _walk(session: Session, scope: Scope, probes: list[list[int]]) -> tuple[int, list[Candidate]]:
    """How many apps it has read, and those that meet a probe."""
    met, params = _probing(probes)
    sql = f"""SELECT count(*) AS steps, array_agg(ARRAY[app, key, met]) FILTER (WHERE met > 0) AS found FROM (
                  SELECT r.app, r.{scope.order} AS key, (SELECT {met} FROM wish_terms w WHERE w.app = r.app) AS met
                  FROM ranks r WHERE {scope.listed} ORDER BY {scope.order} DESC, app DESC LIMIT {_WALK}) walk"""
    [(steps, found)] = await rows(session.snapshot, _Walk, sql, **params)
    return steps, list(map(Candidate._make, found or []))


async def _look_up(
    session: Session, scope: Scope, probes: list[list[int]], groups: list[_Group]
) -> tuple[list[Candidate], bool]:
    """The listed apps that the index gives, and whether it had surely no more."""
    met, params = _probing(probes)
    params |= {f"p{bit}": probes[bit] for group in groups for bit in group.bits}
    looks = " UNION ALL ".join(
        f"(SELECT app, terms FROM wish_terms WHERE {' AND '.join(f'terms && :p{bit}' for bit in bits)} LIMIT {most})"
        for bits, most in groups
    )
    key = f"coalesce((SELECT {scope.order} FROM ranks r WHERE r.app = w.app AND {scope.listed}), -1)"
    sql = f"""SELECT app, {key} AS key, {met} AS met FROM (SELECT DISTINCT ON (app) * FROM ({looks}) found) w"""
    found = await rows(session.snapshot, Candidate, sql, **params)
    return [row for row in found if row.key >= 0], len(found) < _FROM_INDEX


def _probing(probes: list[list[int]]) -> tuple[str, dict[str, Any]]:
    """SQL for a bit for each probe that the row `w` meets. `width_bucket` is a binary search, where && is a scan."""
    wanted = [(term, 1 << bit) for bit, probe in enumerate(probes) for term in probe]
    tests = (
        f"CASE WHEN w.terms[width_bucket(CAST(:t{n} AS int), w.terms)] = :t{n} THEN CAST(:b{n} AS bigint) ELSE 0 END"
        for n in range(len(wanted))
    )
    params = {f"{name}{n}": value for n, pair in enumerate(wanted) for name, value in zip("tb", pair, strict=True)}
    return " | ".join(tests), params


def _counts(found: list[Candidate], bits: list[int]) -> list[int]:
    alike = Counter(row.met for row in found)
    return [sum(count for met, count in alike.items() if met >> bit & 1) for bit in bits]


async def first_allowed(session: Session, scope: Scope, apps: list[int], limit: int) -> list[int]:
    """Of these, in their order, the listed ones that pass the filters and have not been shown."""
    match = conditions.passing(scope.filters, scope.except_terms)
    if not apps:
        return []
    sql = f"""SELECT wanted FROM unnest(CAST(:apps AS bigint[])) AS wanted
              WHERE (SELECT {scope.listed} FROM ranks WHERE app = wanted)
                AND (SELECT {" AND ".join(match.checks) or "true"} FROM search s WHERE s.app = wanted)
              LIMIT :limit"""
    return await column(session.snapshot, sql, apps=apps, limit=limit, **match.params)


async def popular_tasks(connection: Connection) -> tuple[dict[str, int], bool]:
    """How many of the most popular apps have each task, and whether those are all the apps that there are."""
    sql = f"""WITH top AS (SELECT (SELECT tasks FROM wish_terms w WHERE w.app = r.app) FROM ranks r
                           WHERE listed AND NOT nsfw ORDER BY popularity DESC, app DESC LIMIT {_WALK})
              SELECT task, count(*) AS apps FROM top, unnest(tasks) AS task GROUP BY task
              UNION ALL SELECT NULL, count(*) FROM top"""
    counts = dict(await rows(connection, _Count, sql))
    is_everything = counts.pop(None) < _WALK
    return {str(task): count for task, count in counts.items()}, is_everything
