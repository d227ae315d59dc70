"""One page of a search: what matches every word, and failing that or after it, what meets the wish."""

from dataclasses import dataclass, replace

from ...protocol.replies import Understood
from ...storage import apps, cards
from ...storage.cards import CardRow
from ...storage.search import conditions, matches, wish_terms
from ..context import Registry
from ..slugs import SLUG
from . import retries, wishes, word_matches
from .cursors import WISHES, Cursor
from .word_matches import Found, Search


@dataclass(frozen=True)
class Results:
    rows: list[CardRow]
    resume: Cursor | None
    corrected_query: str = ""
    understood: Understood | None = None


async def page(registry: Registry, search: Search, query: str, cursor: Cursor) -> Results:
    words = cursor.corrected_query if conditions.terms(cursor.corrected_query) else query
    async with matches.session(registry.db, registry.search_sample) as session:
        found = Found([], None) if cursor.tier == WISHES else await word_matches.find(session, search, words, cursor)
        is_in_vain = not found.apps and cursor == Cursor()
        if is_in_vain and query:
            words, found = await _try_again(session, search, query)
        numbers, resume, understood = found.apps, found.resume, None
        if not resume and (search.by_relevance or cursor.tier == WISHES or (is_in_vain and not numbers)):
            wish, skip = wishes.understand(words), cursor.after[0] if cursor.tier == WISHES else 0
            # Under another sort, or after a search in vain, nothing matches every word.
            shown, end = "" if is_in_vain and not numbers else words, skip + search.limit - len(numbers)
            ranked = await wishes.rank(session, search, wish, shown, end + 1)
            if more := [number for number in ranked[skip:end] if number not in numbers]:
                understood = wish.understood.model_copy(update={"first": len(numbers)})
            numbers, resume = numbers + more, Cursor(WISHES, (end, 0)) if len(ranked) > end else None
        by_number = await cards.by_numbers(session.snapshot, numbers) if numbers else {}
    rows = [by_number[number] for number in numbers if number in by_number]
    corrected = "" if words in (query, retries.without_marks(query)) else retries.as_spelt(words, rows)
    return Results(rows, resume and replace(resume, corrected_query=words * (words != query)), corrected, understood)


async def _try_again(session: matches.Session, search: Search, query: str) -> tuple[str, Found]:
    if SLUG.fullmatch(slug := query.lower()) and (
        number := await apps.number_for_slug(session.snapshot.connection, slug)
    ):
        scope = wish_terms.Scope(search.order, search.nsfw, search.filters, [])
        if allowed := await wish_terms.first_allowed(session, scope, [number], 1):
            return query, Found(allowed, None)
    async for words in retries.readings(session.snapshot, query, nothing_else=search.filters.is_empty):
        if (found := await word_matches.find(session, search, words, Cursor())).apps:
            return words, found
    return query, Found([], None)
