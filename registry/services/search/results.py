"""A page of a search has what matches every word, and failing that or after it, what meets the wish."""

from dataclasses import dataclass, replace

from ...bundle.fields import UUID
from ...protocol.replies import Understood
from ...storage import apps
from ...storage.cards import CardRow
from ...storage.search import queries
from ...storage.search.matches import Candidate
from ...storage.search.text import facet
from ..context import Registry
from ..slugs import SLUG
from . import corrections, pasted, wish_matches, wishes, word_matches
from .cursors import WISHES, Cursor
from .session import SearchSession, in_session
from .word_matches import Search, SearchHits


@dataclass(frozen=True)
class SearchResults:
    rows: list[CardRow]
    resume: Cursor | None  # None if there are no more
    corrected_query: str = ""
    understood: Understood | None = None


async def page(registry: Registry, search: Search, query: str, cursor: Cursor) -> SearchResults:
    return await in_session(registry, lambda session: _find(session, search, query, cursor))


async def _find(session: SearchSession, search: Search, query: str, cursor: Cursor) -> SearchResults:
    ref = pasted.app_in_address(query)
    if ref:
        return SearchResults(await _find_by_ref(session, search, ref), None)
    model = pasted.model_file(query)
    if model:
        hits = await _find_by_model(session, search, query, model, cursor)
        return SearchResults(hits.rows, hits.resume)
    return await _find_by_words(session, search, query, cursor)


async def _find_by_model(session: SearchSession, search: Search, query: str, model: str, cursor: Cursor) -> SearchHits:
    """Find a file's users. If it has none, the query may be a part of its name, or have other words too."""
    uses_it = replace(search.filters, facets=(*search.filters.facets, [facet("model", model)]))
    if session.index.listed(search.nsfw, uses_it):
        return await word_matches.find(session, replace(search, filters=uses_it), "", cursor)
    return await word_matches.find(session, search, query, cursor)


async def _find_by_words(session: SearchSession, search: Search, query: str, cursor: Cursor) -> SearchResults:
    words = query
    if queries.terms(cursor.corrected_query):
        words = cursor.corrected_query
    is_past_word_matches = cursor.tier == WISHES
    is_first_page = cursor == Cursor()

    hits = SearchHits([])
    if not is_past_word_matches:
        hits = await word_matches.find(session, search, words, cursor)
    if is_first_page and query and not hits.rows:
        words, hits = await _try_again(session, search, query)

    matches_nothing = is_first_page and not hits.rows
    understood = None
    if not hits.resume and (search.by_relevance or is_past_word_matches or matches_nothing):
        skip = cursor.after[0] if is_past_word_matches else 0
        hits, understood = await _add_wish_matches(session, search, words, hits, skip)

    resume = hits.resume
    if resume and words != query:
        resume = replace(resume, corrected_query=words)
    corrected_query = ""
    if words not in (query, corrections.without_marks(query)):
        corrected_query = corrections.with_accents(words, hits.rows)
    return SearchResults(hits.rows, resume, corrected_query, understood)


async def _add_wish_matches(
    session: SearchSession, search: Search, words: str, hits: SearchHits, skip: int
) -> tuple[SearchHits, Understood | None]:
    """Fill the page with apps that meet the words as a wish. If any were added, also say how it was understood."""
    wish = wishes.understand(words)
    end = skip + search.limit - len(hits.rows)
    ranked = await wish_matches.rank(session, search, wish, words, end + 1)
    shown = {row.number for row in hits.rows}
    added = [row for row in ranked[skip:end] if row.number not in shown]
    resume = Cursor(WISHES, (end, 0)) if len(ranked) > end else None
    understood = None
    if added:
        understood = wish.understood.model_copy(update={"first": len(hits.rows)})
    return SearchHits(hits.rows + added, resume), understood


async def _try_again(session: SearchSession, search: Search, query: str) -> tuple[str, SearchHits]:
    """Read a query that matched nothing as an id or slug, then with corrections. Return the reading and its hits."""
    by_ref = await _find_by_ref(session, search, query.lower())
    if by_ref:
        return query, SearchHits(by_ref)
    async for words in corrections.readings(session.connection, query, is_unfiltered=search.filters.is_empty):
        hits = await word_matches.find(session, search, words, Cursor())
        if hits.rows:
            return words, hits
    return query, SearchHits([])


async def _find_by_ref(session: SearchSession, search: Search, ref: str) -> list[CardRow]:
    number = None
    if SLUG.fullmatch(ref):
        number = await apps.number_for_slug(session.connection, ref)
    elif UUID.fullmatch(ref):
        app = await apps.find_live(session.connection, ref)
        number = app.number if app else None
    if number is None:
        return []
    slots = session.index.only(number, among=session.index.listed(search.nsfw, search.filters))
    positions = session.index.ranked(slots, search.order)
    candidates = (Candidate(queries.EXACT_NAME, position) for position in positions)
    hits, _ = await word_matches.check(session, search, "", candidates, wanted=1)
    return [hit.card for hit in hits]
