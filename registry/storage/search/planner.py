"""The planner chooses the lexemes that spare more candidates than they cost, and foresees how many are left.

Postgres cannot: it takes the grams of one word for independent, and asks the index for all that it is given.

A set of the sample's apps is an integer with one bit for each.
"""

from bisect import bisect_left
from typing import NamedTuple

from .lexemes import All, Need, OneOf, Start, quote
from .sample import LexemeSample

# What the index spends on each app that has a lexeme, or a start, measured in candidates.
_LEXEME_COST = 0.003
_START_COST = 0.04
_UNSEEN = 0.5  # apps of the sample, for what none of them has
_EVERY_APP = -1  # every bit


class SearchPlan(NamedTuple):
    tsquery: str
    share: float  # of all apps, that are candidates
    candidates: float
    cost: float  # of the index and of them, measured in candidates


class _Clause(NamedTuple):
    """A _Clause is a piece of a tsquery, with the sample's apps that it matches."""

    tsquery: str
    holders: int
    cost: float  # among the sample


def plan(needs: list[Need], sample: LexemeSample) -> SearchPlan:
    """Start with the cheapest need, and add each other one that is worth its cost."""
    alone = [(_clause_for(need, sample, _EVERY_APP), need) for need in needs]
    alone.sort(key=lambda pair: _expense(pair[0]))
    chosen = alone[0][0]
    unseen = _UNSEEN
    for _, need in alone[1:]:
        clause = _clause_for(need, sample, chosen.holders)  # again, since among fewer apps a cheaper form may do
        chosen, unseen = _narrow(chosen, unseen, clause, sample, _EVERY_APP)
    seen = chosen.holders.bit_count()
    scale = sample.apps / sample.size
    return SearchPlan(chosen.tsquery, seen / sample.size, seen * scale, (seen + chosen.cost) * scale)


def _clause_for(need: Need, sample: LexemeSample, among: int) -> _Clause:
    """Return the cheapest way to ask for a need, when only the apps in `among` are still candidates."""
    match need:
        case str():
            holders = sample.holders.get(need, 0)
            return _Clause(quote(need), holders, holders.bit_count() * _LEXEME_COST)
        case Start(start):
            return _prefix_clause(start, sample)
        case OneOf(needs):
            clauses = [_clause_for(one, sample, among) for one in needs]
            holders = 0
            for clause in clauses:
                holders |= clause.holders
            tsquery = " | ".join(clause.tsquery for clause in clauses)
            return _Clause(f"({tsquery})", holders, sum(clause.cost for clause in clauses))
        case All(needs):
            clauses = [_clause_for(one, sample, among) for one in needs]
            clauses.sort(key=lambda clause: _expense(clause, among))
            chosen = clauses[0]
            unseen = _UNSEEN
            for clause in clauses[1:]:
                chosen, unseen = _narrow(chosen, unseen, clause, sample, among)
            return chosen


def _prefix_clause(start: str, sample: LexemeSample) -> _Clause:
    holders = 0
    postings = 0
    for index in range(bisect_left(sample.in_order, start), len(sample.in_order)):
        lexeme = sample.in_order[index]
        if not lexeme.startswith(start):
            break
        holders |= sample.holders[lexeme]
        postings += sample.holders[lexeme].bit_count()
    return _Clause(f"{quote(start)}:*", holders, postings * _START_COST)


def _expense(clause: _Clause, among: int = _EVERY_APP) -> float:
    return (clause.holders & among).bit_count() + clause.cost


def _narrow(chosen: _Clause, unseen: float, clause: _Clause, sample: LexemeSample, among: int) -> tuple[_Clause, float]:
    """Add a clause if it is worth its cost. Also return how many candidates the sample may then be hiding."""
    share = clause.holders.bit_count() / sample.size
    spared = (chosen.holders & among & ~clause.holders).bit_count() + unseen * (1 - share)
    if clause.cost >= spared:
        return chosen, unseen
    both = _Clause(f"{chosen.tsquery} & {clause.tsquery}", chosen.holders & clause.holders, chosen.cost + clause.cost)
    return both, unseen * max(share, 0.5)  # words go together, so each tells less than its share suggests
