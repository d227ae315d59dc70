"""Ranks apps by how much of a wish they meet."""

import math
from dataclasses import dataclass

from ...protocol.replies import Understood
from ...storage.search import conditions, matches, wish_terms
from ...storage.search.wish_terms import Candidate
from .language import parser, vocabulary
from .language.app_terms import term
from .word_matches import Search

MOST_RESULTS = 120
_MOST_CHARS, _MOST_WORDS, _MOST_TASKS = 300, 8, 3
# What it is worth to have a task or a word in each of these places. They add up.
_TASK_WORTH = {"text": 0.8, "task": 0.7, "name": 0.7}
_WORD_WORTH = {"text": 0.7, "name": 0.3}
_ENOUGH = 0.4  # of the words' weight, for an app that has none of the tasks
_BESIDE_A_TASK = 0.4  # for a notion, which has mostly been counted as that task


@dataclass(frozen=True)
class _Part:
    """A task or a word of the wish."""

    is_task: bool
    values: list[str]  # any of which will do
    share: float = 1


@dataclass(frozen=True)
class Wish:
    understood: Understood
    parts: list[_Part]


def understand(query: str) -> Wish:
    words = parser.words_of(query[:_MOST_CHARS])
    tasks = parser.tasks_wished(words)[:_MOST_TASKS]
    kept = list({word.notions if word.has_synonyms else word.stem: word for word in words}.values())[:_MOST_WORDS]
    parts = [_Part(True, [f"!{task}"]) for task in tasks]
    for word in kept:
        values = [f"#{notion}" for notion in sorted(word.notions)] if word.has_synonyms else []
        parts.append(_Part(False, values or [word.stem], _BESIDE_A_TASK if tasks and values else 1))
    titles = {title.casefold() for task in tasks for title in vocabulary.tasks()[task].titles.values()}
    return Wish(Understood(tasks=tasks, words=[word.typed for word in kept if word.typed not in titles]), parts)


async def rank(session: matches.Session, search: Search, wish: Wish, except_matching: str, limit: int) -> list[int]:
    """The best first. Of equals, the first in the search's order."""
    if not wish.parts:
        return []
    worths = [_TASK_WORTH if part.is_task else _WORD_WORTH for part in wish.parts]
    probes = [
        [term(place, value) for value in part.values]  # type: ignore[arg-type]
        for part, worth in zip(wish.parts, worths, strict=True)
        for place in worth
    ]
    firsts = [sum(map(len, worths[:index])) for index in range(len(worths))]  # each part's probe of all the text
    terms = conditions.terms(except_matching)
    scope = wish_terms.Scope(search.order, search.nsfw, search.filters, terms)
    doing = [*_TASK_WORTH].index("task") if wish.parts[0].is_task else None
    candidates, shares = await wish_terms.candidates(session, scope, probes, firsts, doing)
    rarity = [part.share * math.log(1 + 1 / share) for part, share in zip(wish.parts, shares, strict=True)]
    enough = _ENOUGH * sum(weight for part, weight in zip(wish.parts, rarity, strict=True) if not part.is_task)

    def score(met: int) -> float:
        has = [index for index, first in enumerate(firsts) if met >> first & 1]
        has_task, wants_task = any(wish.parts[index].is_task for index in has), wish.parts[0].is_task
        if not has_task and sum(rarity[index] for index in has) < enough * (2 if wants_task else 1):
            return 0
        return sum(
            rarity[index] * worth
            for index in has
            for bit, worth in enumerate(worths[index].values(), firsts[index])
            if met >> bit & 1
        )

    scores = {met: score(met) for met in {candidate.met for candidate in candidates}}

    def place(candidate: Candidate) -> tuple[float, int, int]:
        return scores[candidate.met], candidate.key, candidate.app

    ranked = sorted((candidate for candidate in candidates if scores[candidate.met]), key=place, reverse=True)
    apps, limit = [candidate.app for candidate in ranked], min(limit, MOST_RESULTS)
    if search.filters.is_empty and not terms:
        return apps[:limit]
    return await wish_terms.first_allowed(session, scope, apps, limit)
