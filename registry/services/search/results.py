"""A page of a search has what matches every word, and failing that or after it, what meets the wish."""

from dataclasses import dataclass, replace

from ...protocol.replies import Understood
from ...storage import apps, cards
from ...storage.cards import CardRow
from ...storage.search import conditions, matches, wish_terms
from ...storage.search.matches import SearchSession
from ..context import Registry
from ..slugs import SLUG
from . import corrections, wish_matches, wishes, word_matches
from .cursors import WISHES, Cursor
from .word_matches import Search, SearchHits


@dataclass(frozen=True)
class SearchResults:
    rows: list[CardRow]
    resume: Cursor | None  # None if there are no more
    corrected_query: str = ""
    understood: Understood | None = None


async def page(registry: Registry, search: Search, query: str, cursor: Cursor) -> SearchResults:
    words = query
    if conditions.terms(cursor.corrected_query):
        words = cursor.corrected_query
    is_past_word_matches = cursor.tier == WISHES
    is_first_page = cursor == Cursor()

    async with matches.session(registry.db, registry.search_sample) as session:
        hits = SearchHits([], None)
        if not is_past_word_matches:
            hits = await word_matches.find(session, search, words, cursor)
        if is_first_page and query and not hits.apps:
            words, hits = await _try_again(session, search, query)

        matches_nothing = is_first_page and not hits.apps
        understood = None
        if not hits.resume and (search.by_relevance or is_past_word_matches or matches_nothing):
            skip = cursor.after[0] if is_past_word_matches else 0
            hits, understood = await _add_wish_matches(session, search, words, hits, skip, matches_nothing)
        by_number = {}
        if hits.apps:
            by_number = await cards.by_numbers(session.snapshot, hits.apps)

    rows = [by_number[number] for number in hits.apps if number in by_number]
    resume = hits.resume
    if resume and words != query:
        resume = replace(resume, corrected_query=words)
    corrected_query = ""
    if words not in (query, corrections.without_marks(query)):
        corrected_query = corrections.with_accents(words, rows)
    return SearchResults(rows, resume, corrected_query, understood)


async def _add_wish_matches(
    session: SearchSession, search: Search, words: str, hits: SearchHits, skip: int, matches_nothing: bool
) -> tuple[SearchHits, Understood | None]:
    """Fill the page with apps that meet the words as a wish. If any were added, also say how it was understood."""
    wish = wishes.understand(words)
    # Apps that match every word have been shown. If there are none, the cost of leaving them out is spared.
    except_matching = "" if matches_nothing else words
    end = skip + search.limit - len(hits.apps)
    ranked = await wish_matches.rank(session, search, wish, except_matching, end + 1)
    added = [number for number in ranked[skip:end] if number not in hits.apps]
    resume = Cursor(WISHES, (end, 0)) if len(ranked) > end else None
    understood = None
    if added:
        understood = wish.understood.model_copy(update={"first": len(hits.apps)})
    return SearchHits(hits.apps + added, resume), understood


async def _try_again(session: SearchSession, search: Search, query: str) -> tuple[str, SearchHits]:
    """Read a query that matched nothing as a slug, and then with corrections. Return the reading and its hits."""
    by_slug = await _find_by_slug(session, search, query.lower())
    if by_slug:
        return query, SearchHits(by_slug, None)
    async for words in corrections.readings(session.snapshot, query, is_unfiltered=search.filters.is_empty):
        hits = await word_matches.find(session, search, words, Cursor())
        if hits.apps:
            return words, hits
    return query, SearchHits([], None)


async def _find_by_slug(session: SearchSession, search: Search, slug: str) -> list[int]:
    if not SLUG.fullmatch(slug):
        return []
    number = await apps.number_for_slug(session.snapshot.connection, slug)
    if not number:
        return []
    scope = wish_terms.WishScope(search.order, search.nsfw, search.filters, [])
    return await wish_terms.first_allowed(session, scope, [number], 1)
