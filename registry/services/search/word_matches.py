"""This module finds the apps in which every word of a query occurs."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from pyroaring import AbstractBitMap

from ...storage.cards import START, CardRow, Order
from ...storage.search import matches, queries
from ...storage.search.index import SearchIndex
from ...storage.search.matches import Candidate, Hit
from ...storage.search.queries import ANYWHERE, EXACT_NAME, IN_NAME, Filters
from .cursors import Cursor
from .session import SearchSession

_SECOND_ROUND = 300  # candidates
_LATER_ROUNDS = 2_000


@dataclass(frozen=True)
class Search:
    """A Search is all that was asked for but the words."""

    order: Order
    by_relevance: bool
    filters: Filters
    nsfw: bool
    limit: int


@dataclass(frozen=True)
class SearchHits:
    rows: list[CardRow]
    resume: Cursor | None = None  # None if there are no more


async def find(session: SearchSession, search: Search, words: str, cursor: Cursor) -> SearchHits:
    """Return a page of matches.

    A term that is in many words is slow to look up, but most candidates have it. So the index is asked to be thorough
    only when two rounds have not filled the page.
    """
    wanted = search.limit + 1  # one more shows that a page follows
    candidates = _candidates(session.index, search, words, cursor, is_thorough=False)
    hits, last = await check(session, search, words, candidates, wanted, rounds=2)
    if last is not None:
        candidates = _candidates(session.index, search, words, Cursor(last.tier, last.position), is_thorough=True)
        more, _ = await check(session, search, words, candidates, wanted - len(hits))
        hits += more

    shown = hits[: search.limit]
    resume = None
    if len(hits) > len(shown):
        resume = Cursor(shown[-1].candidate.tier, shown[-1].candidate.position)
    return SearchHits([hit.card for hit in shown], resume)


async def check(
    session: SearchSession,
    search: Search,
    words: str,
    candidates: Iterator[Candidate],
    wanted: int,
    rounds: int | None = None,
) -> tuple[list[Hit], Candidate | None]:
    """Check candidates until there are enough hits. If the rounds run out first, also return the last one checked."""
    by_relevance = _has_tiers(search, words)
    hits: list[Hit] = []
    size = wanted + wanted // 2
    rounds_done = 0
    while True:
        lot = list(islice(candidates, size))
        hits += await matches.check(session.connection, lot, words, by_relevance, search.nsfw, wanted - len(hits))
        if len(hits) == wanted or len(lot) < size:
            return hits, None
        rounds_done += 1
        if rounds_done == rounds:
            return hits, lot[-1]
        size = _SECOND_ROUND if rounds_done == 1 else _LATER_ROUNDS


def _has_tiers(search: Search, words: str) -> bool:
    return search.by_relevance and bool(queries.terms(words))


def _candidates(
    index: SearchIndex, search: Search, words: str, cursor: Cursor, is_thorough: bool
) -> Iterator[Candidate]:
    """Yield the apps that may match, in order. One may come in several tiers, and passes the check in one at most."""
    terms = queries.terms(words)
    listed = index.listed(search.nsfw, search.filters)
    has_tiers = _has_tiers(search, words)
    tiers = (EXACT_NAME, IN_NAME, ANYWHERE) if has_tiers else (EXACT_NAME,)
    for tier in tiers[cursor.tier :]:
        if has_tiers and tier == EXACT_NAME:
            slots: AbstractBitMap = listed & index.facets.having(queries.exact_name(words))
        elif tier == IN_NAME:
            slots = index.in_name(terms, listed, is_thorough)
        else:
            slots = index.anywhere(terms, listed, is_thorough)
        after = cursor.after if tier == cursor.tier else START
        for position in index.ranked(slots, search.order, after):
            yield Candidate(tier, position)
