"""This module finds the apps that meet a wish."""

from ...storage.search import conditions, matches, wish_terms
from .wishes import Scoring, Wish
from .word_matches import Search

MAX_RESULTS = 120


async def rank(
    session: matches.SearchSession, search: Search, wish: Wish, except_matching: str, limit: int
) -> list[int]:
    """Return the numbers of the apps that meet a wish, the best first. Equals are in the search's order."""
    if not wish.parts:
        return []
    except_terms = conditions.terms(except_matching)
    scope = wish_terms.WishScope(search.order, search.nsfw, search.filters, except_terms)
    task_probe = 1 if wish.parts[0].is_task else None
    candidates, shares = await wish_terms.candidates(session, scope, wish.probes, wish.text_probes, task_probe)
    scoring = Scoring(wish, shares)
    scores = {met: scoring.score(met) for met in {candidate.met for candidate in candidates}}

    ranked = [candidate for candidate in candidates if scores[candidate.met]]
    ranked.sort(key=lambda candidate: (scores[candidate.met], candidate.key, candidate.app), reverse=True)
    apps = [candidate.app for candidate in ranked]
    limit = min(limit, MAX_RESULTS)
    if search.filters.is_empty and not except_terms:
        return apps[:limit]
    return await wish_terms.first_allowed(session, scope, apps, limit)
