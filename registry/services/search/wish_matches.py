"""This module finds the apps that meet a wish, the best first."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from pyroaring import BitMap

from ...storage.cards import CardRow
from ...storage.search.index import SearchIndex
from ...storage.search.matches import Candidate
from ...storage.search.queries import NOT_EVERY_TERM, Filters
from . import word_matches
from .session import SearchSession
from .wishes import Scoring, Wish
from .word_matches import Search

MAX_RESULTS = 120
_AT_A_GLANCE = 3  # apps


@dataclass(order=True, slots=True)
class _Group:
    """A _Group is the apps that meet the same ones of the probes tried so far."""

    shortfall: float  # the best score that they can reach, negated since a heap gives its lowest
    tried: int = field(compare=False)
    may_meet: int = field(compare=False)  # a bit for each probe that they meet or that has not been tried
    slots: BitMap = field(compare=False)


async def rank(session: SearchSession, search: Search, wish: Wish, words: str, limit: int) -> list[CardRow]:
    """Return the apps that meet a wish, but for those that match all of its words. Equals are in the search's order."""
    if not wish.parts:
        return []
    candidates = _of_every_reading(session.index, search, wish)
    hits, _ = await word_matches.check(session, search, words, candidates, min(limit, MAX_RESULTS))
    return [hit.card for hit in hits]


def _of_every_reading(index: SearchIndex, search: Search, wish: Wish) -> Iterator[Candidate]:
    """Yield the apps that meet a wish. If it may mean other things too, the best app for each is among the first."""
    likeliest = _candidates(index, search, wish)
    leading = list(islice(likeliest, _AT_A_GLANCE - len(wish.alternatives)))
    for alternative in wish.alternatives:
        others = (candidate for candidate in _candidates(index, search, alternative) if candidate not in leading)
        leading += list(islice(others, 1))
    yield from leading
    yield from (candidate for candidate in likeliest if candidate not in leading)


def _candidates(index: SearchIndex, search: Search, wish: Wish) -> Iterator[Candidate]:
    listed = index.listed(search.nsfw, Filters())
    meeting = [index.wish_terms.having_any(probe) for probe in wish.probes]
    counts = [listed.intersection_cardinality(meeting[probe]) for probe in wish.text_probes]
    scoring = Scoring(wish, [max(count, 1) / max(len(listed), 1) for count in counts])

    slots = BitMap().union(*(meeting[probe] for probe in wish.text_probes))
    slots &= index.listed(search.nsfw, search.filters)
    for equals in _best_first(slots, meeting, scoring):
        for position in index.ranked(equals, search.order):
            yield Candidate(NOT_EVERY_TERM, position)


def _best_first(slots: BitMap, meeting: list[BitMap], scoring: Scoring) -> Iterator[BitMap]:
    """Yield the sets of apps that have one score, from the highest down. `meeting` has each probe's apps.

    It splits the apps by one probe after another, and always goes on with the group that may yet score highest. So the
    many apps that meet little are never looked at.
    """
    every_probe = (1 << len(meeting)) - 1
    # First those that it costs most to miss.
    probes = sorted(range(len(meeting)), key=lambda probe: scoring.score(every_probe & ~(1 << probe)))
    groups = [_Group(-scoring.score(every_probe), 0, every_probe, slots)]
    while groups and groups[0].shortfall < 0:
        shortfall = groups[0].shortfall
        equals = BitMap()
        while groups and groups[0].shortfall == shortfall:
            group = heapq.heappop(groups)
            for tried, probe in enumerate(probes[group.tried :], group.tried + 1):
                if not group.slots:
                    break
                lacking = group.slots - meeting[probe]
                if lacking:
                    may_meet = group.may_meet & ~(1 << probe)
                    heapq.heappush(groups, _Group(-scoring.score(may_meet), tried, may_meet, lacking))
                    group.slots = group.slots & meeting[probe]
            equals |= group.slots
        if equals:
            yield equals
