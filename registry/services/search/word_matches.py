"""This module finds the apps in which every word of a query occurs."""

from dataclasses import dataclass

from ...storage.cards import START, Order
from ...storage.search import conditions, matches
from ...storage.search.conditions import Filters, Match
from .cursors import Cursor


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
    apps: list[int]
    resume: Cursor | None  # None if there are no more


async def find(session: matches.SearchSession, search: Search, words: str, cursor: Cursor) -> SearchHits:
    """Return a page of matches. One that would be costly to fill may be short, but is empty only at the end."""
    terms = conditions.terms(words)
    if not search.by_relevance or not terms:
        return await _tier_by_tier(session, search, [conditions.anywhere(terms, search.filters)], cursor)
    if cursor == Cursor():
        match = conditions.by_relevance(words, terms, search.filters)
        ranking = matches.Ranking(search.order, search.nsfw)
        tiered = await matches.find_in_tiers(session, match, ranking, search.limit + 1)
        if tiered is not None:
            return _page([Cursor(tier, position) for tier, position in tiered], search.limit)
    return await _tier_by_tier(session, search, conditions.relevance_tiers(words, terms, search.filters), cursor)


async def _tier_by_tier(
    session: matches.SearchSession, search: Search, tiers: list[Match], cursor: Cursor
) -> SearchHits:
    ranking = matches.Ranking(search.order, search.nsfw)
    hits: list[Cursor] = []
    for tier in range(cursor.tier, len(tiers)):
        wanted = search.limit + 1 - len(hits)
        if wanted <= 0:
            break
        after = cursor.after if tier == cursor.tier else START
        positions, paused_at = await matches.find(session, tiers[tier], ranking, after, wanted, may_pause=bool(hits))
        hits += [Cursor(tier, position) for position in positions]
        if paused_at:
            return SearchHits(_app_numbers(hits), Cursor(tier, paused_at))
    return _page(hits, search.limit)


def _page(hits: list[Cursor], limit: int) -> SearchHits:
    """Make a page of hits, of which one past the limit shows that more follow."""
    resume = hits[-2] if len(hits) > limit else None
    return SearchHits(_app_numbers(hits[:limit]), resume)


def _app_numbers(hits: list[Cursor]) -> list[int]:
    return [hit.after[1] for hit in hits]
