"""Chooses the lexemes that spare more candidates than they cost, and foresees how many candidates are left.

Postgres cannot: it takes the grams of one word for independent, and asks the index for all that it is given.
"""

from bisect import bisect_left
from typing import NamedTuple

from .lexemes import All, Need, OneOf, Start, quote
from .sample import Sample

# What the index spends on each app that has a lexeme, or a start, measured in candidates.
_SKIPPING, _GATHERING = 0.003, 0.04
_UNSEEN = 0.5  # apps of the sample, for what none of them has
_ANYONE = -1  # every bit


class Plan(NamedTuple):
    tsquery: str
    share: float  # of all apps, that are candidates
    candidates: float
    cost: float  # of the index and of them, measured in candidates


class _Part(NamedTuple):
    tsquery: str
    holders: int
    cost: float  # among the sample


def plan(needs: list[Need], sample: Sample) -> Plan:
    alone = sorted(((_choose(need, sample, _ANYONE), need) for need in needs), key=lambda pair: _expense(pair[0]))
    chosen, unseen = alone[0][0], _UNSEEN
    for _, need in alone[1:]:  # anew, since among fewer apps a cheaper form of it may do
        chosen, unseen = _narrow(chosen, unseen, _choose(need, sample, chosen.holders), sample, _ANYONE)
    seen, scale = chosen.holders.bit_count(), sample.apps / sample.size
    return Plan(chosen.tsquery, seen / sample.size, seen * scale, (seen + chosen.cost) * scale)


def _choose(need: Need, sample: Sample, among: int) -> _Part:
    match need:
        case str():
            holders = sample.holders.get(need, 0)
            return _Part(quote(need), holders, holders.bit_count() * _SKIPPING)
        case Start(start):
            holders, postings, place = 0, 0, bisect_left(sample.in_order, start)
            while place < len(sample.in_order) and sample.in_order[place].startswith(start):
                more = sample.holders[sample.in_order[place]]
                holders, postings, place = holders | more, postings + more.bit_count(), place + 1
            return _Part(f"{quote(start)}:*", holders, postings * _GATHERING)
        case OneOf(needs):
            parts, holders = [_choose(one, sample, among) for one in needs], 0
            for part in parts:
                holders |= part.holders
            return _Part(f"({' | '.join(part.tsquery for part in parts)})", holders, sum(part.cost for part in parts))
        case All(needs):
            parts = sorted((_choose(one, sample, among) for one in needs), key=lambda part: _expense(part, among))
            chosen, unseen = parts[0], _UNSEEN
            for part in parts[1:]:
                chosen, unseen = _narrow(chosen, unseen, part, sample, among)
            return chosen


def _expense(part: _Part, among: int = _ANYONE) -> float:
    return (part.holders & among).bit_count() + part.cost


def _narrow(chosen: _Part, unseen: float, part: _Part, sample: Sample, among: int) -> tuple[_Part, float]:
    """With that part, if it is worth its cost; and how many candidates the sample may then be hiding."""
    share = part.holders.bit_count() / sample.size
    if part.cost >= (chosen.holders & among & ~part.holders).bit_count() + unseen * (1 - share):
        return chosen, unseen
    both = _Part(f"{chosen.tsquery} & {part.tsquery}", chosen.holders & part.holders, chosen.cost + part.cost)
    return both, unseen * max(share, 0.5)  # words go together, so each tells less than its share suggests
