"""This module chooses the apps to look at next: those for the same task, the most alike first."""

import json
import time
from dataclasses import dataclass, field
from typing import NamedTuple

from ...protocol.requests import ListQuery
from ...storage.pages import AppPageRow
from ...storage.search.text import fold, tokens
from ..context import Registry
from ..errors import RateLimited
from . import lists

SHOWN = 8
_CANDIDATES = 60
_CACHE_SECONDS = 60
_MAX_CACHED_SEARCHES = 200


class _Candidate(NamedTuple):
    id: str
    traits: frozenset[str]


class _CachedSearch(NamedTuple):
    candidates: list[_Candidate]
    writes: int
    expires: float


@dataclass
class CandidateCache:
    """A CandidateCache keeps the latest searches, each of which costs several pages. It may name apps that are gone."""

    searches: dict[ListQuery, _CachedSearch] = field(default_factory=dict)


async def ids(registry: Registry, cache: CandidateCache, app: AppPageRow, address: str) -> list[str]:
    """Return the ids of related apps, or for an app without a task of its creator's others.

    Whoever shows them checks that they are still listed.
    """
    if app.tasks:
        query = ListQuery(sort="relevance", limit=str(_CANDIDATES), task=app.tasks[0])
    else:
        query = ListQuery(sort="relevance", limit=str(_CANDIDATES), handle=app.handle)
    try:
        candidates = await _candidates(registry, cache, query, address)
    except RateLimited:  # the app's own page is no search
        return []
    traits = _traits(app.name, app.tasks, app.tags)
    others = [other for other in candidates if other.id != app.id]
    others.sort(key=lambda other: len(other.traits & traits), reverse=True)
    return [other.id for other in others[:SHOWN]]


async def _candidates(registry: Registry, cache: CandidateCache, query: ListQuery, address: str) -> list[_Candidate]:
    now = time.monotonic()
    writes = registry.writes
    cached = cache.searches.get(query)
    if cached and now < cached.expires:
        has_plenty = len(cached.candidates) > SHOWN  # a new app is missed at once only where there are few
        if has_plenty or cached.writes == writes:
            return cached.candidates
    listing = await lists.listing(registry, query, address)
    cards = json.loads(listing.body)["apps"]
    candidates = [_Candidate(card["id"], _traits(card["name"], card["tasks"], card["tags"])) for card in cards]
    if len(cache.searches) >= _MAX_CACHED_SEARCHES:
        cache.searches.clear()
    cache.searches[query] = _CachedSearch(candidates, writes, now + _CACHE_SECONDS)
    return candidates


def _traits(name: str, tasks: list[str], tags: list[str]) -> frozenset[str]:
    return frozenset([*tokens(fold(name))[:8], *tasks, *tags])
