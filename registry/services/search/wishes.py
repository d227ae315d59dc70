"""This module ranks apps by how much of a wish they meet.

A wish is cut into parts: its tasks and its words. Each part is sought in a few places, such as an app's name, and
each of those look-ups is a probe. Storage answers with one bit for each probe that an app meets.
"""

import math
from dataclasses import dataclass

from ...protocol.replies import Understood
from ...storage.search import conditions, matches, wish_terms
from .language import parser, vocabulary
from .language.app_terms import Place, term
from .word_matches import Search

MAX_RESULTS = 120
_MAX_CHARS = 300
_MAX_WORDS = 8
_MAX_TASKS = 3
# These say what it is worth to have a task or a word in each place. They add up, and "text" must come first.
_TASK_WORTH: dict[Place, float] = {"text": 0.8, "task": 0.7, "name": 0.7}
_WORD_WORTH: dict[Place, float] = {"text": 0.7, "name": 0.3}
_ENOUGH = 0.4  # of the words' weight, for an app that has none of the tasks
_BESIDE_A_TASK = 0.4  # for a notion, which has mostly been counted as that task


@dataclass(frozen=True)
class _WishPart:
    """A _WishPart is a task or a word of the wish."""

    is_task: bool
    values: list[str]  # any of which will do
    importance: float = 1

    @property
    def worth_by_place(self) -> dict[Place, float]:
        return _TASK_WORTH if self.is_task else _WORD_WORTH


@dataclass(frozen=True)
class Wish:
    understood: Understood
    parts: list[_WishPart]  # the tasks come first


def understand(query: str) -> Wish:
    words = parser.words_of(query[:_MAX_CHARS])
    tasks = parser.tasks_wished(words)[:_MAX_TASKS]
    by_meaning = {word.notions if word.has_synonyms else word.stem: word for word in words}
    distinct_words = list(by_meaning.values())[:_MAX_WORDS]

    parts = [_WishPart(is_task=True, values=[f"!{task}"]) for task in tasks]
    for word in distinct_words:
        if word.has_synonyms:
            notions = [f"#{notion}" for notion in sorted(word.notions)]
            parts.append(_WishPart(is_task=False, values=notions, importance=_BESIDE_A_TASK if tasks else 1))
        else:
            parts.append(_WishPart(is_task=False, values=[word.stem]))

    task_titles: set[str] = set()
    for task in tasks:
        task_titles.update(title.casefold() for title in vocabulary.tasks()[task].titles.values())
    other_words = [word.typed for word in distinct_words if word.typed not in task_titles]
    return Wish(Understood(tasks=tasks, words=other_words), parts)


async def rank(
    session: matches.SearchSession, search: Search, wish: Wish, except_matching: str, limit: int
) -> list[int]:
    """Return the numbers of the apps that meet a wish, the best first. Equals are in the search's order."""
    if not wish.parts:
        return []
    probes: list[list[int]] = []
    text_probes = []  # of each part, its first probe, which looks in all of an app's text
    for part in wish.parts:
        text_probes.append(len(probes))
        for place in part.worth_by_place:
            probes.append([term(place, value) for value in part.values])
    task_probe = list(_TASK_WORTH).index("task") if wish.parts[0].is_task else None

    except_terms = conditions.terms(except_matching)
    scope = wish_terms.WishScope(search.order, search.nsfw, search.filters, except_terms)
    candidates, shares = await wish_terms.candidates(session, scope, probes, text_probes, task_probe)
    # The rarer a part is, the more it weighs.
    weights = [part.importance * math.log(1 + 1 / share) for part, share in zip(wish.parts, shares, strict=True)]
    scores = {met: _score(met, wish, text_probes, weights) for met in {candidate.met for candidate in candidates}}

    ranked = [candidate for candidate in candidates if scores[candidate.met]]
    ranked.sort(key=lambda candidate: (scores[candidate.met], candidate.key, candidate.app), reverse=True)
    apps = [candidate.app for candidate in ranked]
    limit = min(limit, MAX_RESULTS)
    if search.filters.is_empty and not except_terms:
        return apps[:limit]
    return await wish_terms.first_allowed(session, scope, apps, limit)


def _score(met: int, wish: Wish, text_probes: list[int], weights: list[float]) -> float:
    """Score an app that meets the probes whose bits are set in `met`. One that meets too little scores 0."""
    parts_met = [index for index, probe in enumerate(text_probes) if met >> probe & 1]
    has_task = any(wish.parts[index].is_task for index in parts_met)
    if not has_task:
        needed = _ENOUGH * sum(weight for part, weight in zip(wish.parts, weights, strict=True) if not part.is_task)
        if wish.parts[0].is_task:
            needed *= 2
        if sum(weights[index] for index in parts_met) < needed:
            return 0
    gains = []
    for index in parts_met:
        for probe, worth in enumerate(wish.parts[index].worth_by_place.values(), text_probes[index]):
            if met >> probe & 1:
                gains.append(weights[index] * worth)
    return sum(gains)
