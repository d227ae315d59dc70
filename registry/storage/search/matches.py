"""The database checks the index's candidates, and gives their cards. So no index can show an app that is not listed."""

from typing import NamedTuple

from ..cards import CARD, CardRow, Position
from ..database.connections import Connection, rows
from . import queries
from .queries import ANYWHERE, EXACT_NAME, IN_NAME, NOT_EVERY_TERM


class Candidate(NamedTuple):
    tier: int
    position: Position

    @property
    def app(self) -> int:
        return self.position[1]


class Hit(NamedTuple):
    candidate: Candidate
    card: CardRow


class _Row(NamedTuple):
    place: int
    number: int
    card: bytes
    stars: int
    runs: int
    score: int


def _lacks_a_term(*places: str) -> str:
    return f"EXISTS (SELECT FROM terms WHERE ({' OR '.join(places)}) IS NOT TRUE)"


_IN_PROSE = "strpos(s.prose, written) > 0 OR strpos(s.prose, phrase) > 0"
_IN_PARTS = "strpos(s.parts, part) > 0"
_IN_NAME = "strpos(s.name, written) > 0 OR strpos(s.name, phrase) > 0"
_TIER = f"""CASE WHEN {_lacks_a_term(_IN_PROSE, _IN_PARTS)} THEN {NOT_EVERY_TERM}
                 WHEN NOT :by_relevance OR :exact_name = ANY(s.facets) THEN {EXACT_NAME}
                 WHEN {_lacks_a_term(_IN_NAME)} THEN {ANYWHERE}
                 ELSE {IN_NAME} END"""
# The arrays are in subqueries, which hides their sizes. Postgres then keeps one plan and makes no more.
_CHECK = f"""
    WITH terms (written, phrase, part) AS MATERIALIZED (
        SELECT * FROM unnest((SELECT CAST(:written AS text[])), (SELECT CAST(:phrases AS text[])),
                             (SELECT CAST(:parts AS text[])))
    )
    SELECT place, one.*
    FROM unnest((SELECT CAST(:apps AS bigint[])), (SELECT CAST(:tiers AS int[])))
         WITH ORDINALITY AS wanted (app, tier, place), LATERAL (
        SELECT r.app AS number, {CARD} FROM ranks r, cards c
        WHERE r.app = wanted.app AND c.app = wanted.app AND r.listed AND (:nsfw OR NOT r.nsfw) OFFSET 0
    ) one
    WHERE tier = (SELECT {_TIER} FROM search s WHERE s.app = wanted.app) LIMIT (SELECT CAST(:limit AS int))"""


async def check(
    connection: Connection, candidates: list[Candidate], query: str, by_relevance: bool, nsfw: bool, limit: int
) -> list[Hit]:
    """Return the first of the candidates that are listed, and are really in their tier for this query."""
    if not candidates:
        return []
    terms = queries.terms(query)
    found = await rows(
        connection,
        _Row,
        _CHECK,
        apps=[candidate.app for candidate in candidates],
        tiers=[candidate.tier for candidate in candidates],
        written=terms,
        phrases=list(map(queries.as_phrase, terms)),
        parts=list(map(queries.as_part, terms)),
        exact_name=queries.exact_name(query),
        by_relevance=by_relevance,
        nsfw=nsfw,
        limit=limit,
    )
    return [Hit(candidates[row.place - 1], CardRow._make(row[1:])) for row in found]
