"""The apps in which every word of a query occurs."""

from dataclasses import dataclass

from ...storage.cards import START, Order
from ...storage.search import conditions, matches
from ...storage.search.conditions import Filters, Match
from .cursors import Cursor


@dataclass(frozen=True)
class Search:
    order: Order
    by_relevance: bool
    filters: Filters
    nsfw: bool
    limit: int


@dataclass(frozen=True)
class Found:
    apps: list[int]
    resume: Cursor | None  # None if there are no more


async def find(session: matches.Session, search: Search, words: str, cursor: Cursor) -> Found:
    """A page that would be costly to fill may be short, but is empty only if there are no more."""
    terms, ranking = conditions.terms(words), matches.Ranking(search.order, search.nsfw)
    if not (search.by_relevance and terms):
        return await _in_turn(session, search, [conditions.anywhere(terms, search.filters)], cursor)
    if cursor == Cursor():
        match = conditions.by_relevance(words, terms, search.filters)
        if (found := await matches.find_in_tiers(session, match, ranking, search.limit + 1)) is not None:
            return _page([Cursor(tier, position) for tier, position in found], search.limit)
    return await _in_turn(session, search, conditions.relevance_tiers(words, terms, search.filters), cursor)


async def _in_turn(session: matches.Session, search: Search, tiers: list[Match], cursor: Cursor) -> Found:
    hits, ranking = list[Cursor](), matches.Ranking(search.order, search.nsfw)
    for tier, match in enumerate(tiers):
        if tier >= cursor.tier and len(hits) <= search.limit:
            after, wanted = cursor.after if tier == cursor.tier else START, search.limit + 1 - len(hits)
            found, paused_at = await matches.find(session, match, ranking, after, wanted, bool(hits))
            hits += [Cursor(tier, position) for position in found]
            if paused_at:
                return Found([hit.after[1] for hit in hits], Cursor(tier, paused_at))
    return _page(hits, search.limit)


def _page(hits: list[Cursor], limit: int) -> Found:
    return Found([hit.after[1] for hit in hits[:limit]], hits[-2] if len(hits) > limit else None)
