"""Apps to look at next: those for the same task, the most alike first."""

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
_CANDIDATES, _SECONDS, _MOST_KEPT = 60, 60, 200


class _Candidate(NamedTuple):
    id: str
    traits: frozenset[str]


class _Found(NamedTuple):
    candidates: list[_Candidate]
    writes: int
    expires: float


@dataclass
class Memory:
    """The latest searches for candidates, each of which costs several pages. It may name apps that are gone."""

    found: dict[ListQuery, _Found] = field(default_factory=dict)


async def ids(registry: Registry, memory: Memory, app: AppPageRow, address: str) -> list[str]:
    """Whoever shows them checks that they are still listed. An app without a task gets its creator's others."""
    among = {"task": app.tasks[0]} if app.tasks else {"handle": app.handle}
    try:
        found = await _search(registry, memory, ListQuery(sort="relevance", limit=str(_CANDIDATES), **among), address)
    except RateLimited:  # the app's own page is no search
        return []
    traits = _traits(app.name, app.tasks, app.tags)
    others = (other for other in found.candidates if other.id != app.id)
    return [other.id for other in sorted(others, key=lambda other: -len(other.traits & traits))[:SHOWN]]


async def _search(registry: Registry, memory: Memory, query: ListQuery, address: str) -> _Found:
    found, now, writes = memory.found.get(query), time.monotonic(), registry.writes
    # A new app is missed at once only where there are few.
    if found and now < found.expires and (found.writes == writes or len(found.candidates) > SHOWN):
        return found
    cards = json.loads((await lists.listing(registry, query, address)).body)["apps"]
    candidates = [_Candidate(card["id"], _traits(card["name"], card["tasks"], card["tags"])) for card in cards]
    if len(memory.found) >= _MOST_KEPT:
        memory.found.clear()
    memory.found[query] = found = _Found(candidates, writes, now + _SECONDS)
    return found


def _traits(name: str, tasks: list[str], tags: list[str]) -> frozenset[str]:
    return frozenset([*tokens(fold(name))[:8], *tasks, *tags])
