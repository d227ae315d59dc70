"""This module reads a wish, and scores apps by how much of it they meet.

A wish is cut into parts: its tasks and its words. Each part is sought in a few places, such as an app's name, and
each of those look-ups is a probe. What an app meets is a number, with a bit for each probe.
"""

import math
from dataclasses import dataclass
from itertools import accumulate

from ...protocol.replies import Understood
from .language import parser, vocabulary
from .language.app_terms import Place, term
from .language.readings import Reading, readings_of

_MAX_CHARS = 300
_MAX_WORDS = 8
_MAX_TASKS = 3
# These say what it is worth to have a task or a word in each place. They add up, and "text" must come first.
_TASK_WORTH: dict[Place, float] = {"text": 0.8, "task": 0.7, "name": 0.4, "title": 0.4}
_WORD_WORTH: dict[Place, float] = {"text": 0.7, "name": 0.3}
_ENOUGH = 0.4  # of the words' weight, for an app that has none of the tasks
_WORD_BESIDE_A_TASK = 0.2  # it has mostly been counted as that task, or is only the subject, as in "my dog's photo"
_NAME_BESIDE_A_TASK = 2.0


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
    alternatives: tuple["Wish", ...] = ()  # what else it may mean

    @property
    def probes(self) -> list[list[int]]:
        """Return the terms of each probe. An app meets a probe if it has any of them."""
        probes = []
        for part in self.parts:
            for place in part.worth_by_place:
                probes.append([term(place, value) for value in part.values])
        return probes

    @property
    def text_probes(self) -> list[int]:
        """Return the place of each part's first probe, which looks in all of an app's text."""
        sizes = [len(part.worth_by_place) for part in self.parts]
        return list(accumulate(sizes[:-1], initial=0))


def understand(query: str) -> Wish:
    query = query[:_MAX_CHARS]
    words = parser.words_of(query)
    by_meaning = {word.notions if word.has_synonyms else word.stem: word for word in words}
    distinct_words = list(by_meaning.values())[:_MAX_WORDS]
    readings = readings_of(query, words)

    tasks = list(dict.fromkeys(task for reading in readings for task in reading.tasks))
    task_titles: set[str] = set()
    for task in tasks:
        task_titles.update(title.casefold() for title in vocabulary.tasks()[task].titles.values())
    other_words = [word.typed for word in distinct_words if word.typed not in task_titles]
    understood = Understood(tasks=tasks, words=other_words)
    alternatives = tuple(Wish(understood, _parts(reading, distinct_words)) for reading in readings[1:])
    return Wish(understood, _parts(readings[0], distinct_words), alternatives)


def _parts(reading: Reading, words: list[parser.Word]) -> list[_WishPart]:
    parts = [_WishPart(is_task=True, values=[f"!{task}"]) for task in reading.tasks[:_MAX_TASKS]]
    parts += [_WishPart(is_task=False, values=[f"#{notion}"]) for notion in reading.notions]
    if reading.makes:
        parts.append(_WishPart(is_task=False, values=[f">{reading.makes}"]))
    for word in words:
        is_name = bool(word.notions & vocabulary.names())
        importance = 1.0
        if reading.tasks:
            importance = _NAME_BESIDE_A_TASK if is_name else _WORD_BESIDE_A_TASK
        values = [f"#{notion}" for notion in sorted(word.notions)] if word.has_synonyms else [word.stem]
        parts.append(_WishPart(is_task=False, values=values, importance=importance))
    return parts


class Scoring:
    """A Scoring says how well an app meets a wish. To meet one more probe never lowers a score: search relies on it."""

    def __init__(self, wish: Wish, shares: list[float]) -> None:
        """`shares` says for each part of the wish what share of apps has it. The rarer one is, the more it weighs."""
        weights = [part.importance * math.log(1 + 1 / share) for part, share in zip(wish.parts, shares, strict=True)]
        self._parts = list(zip(wish.parts, wish.text_probes, weights, strict=True))
        self._needed = _ENOUGH * sum(weight for part, _, weight in self._parts if not part.is_task)
        if wish.parts[0].is_task:
            self._needed *= 2

    def score(self, met: int) -> float:
        """Score an app that meets the probes whose bits are set in `met`. One that meets too little scores 0."""
        parts_met = [(part, probe, weight) for part, probe, weight in self._parts if met >> probe & 1]
        has_task = any(part.is_task for part, _, _ in parts_met)
        if not has_task and sum(weight for _, _, weight in parts_met) < self._needed:
            return 0
        gains = []
        for part, text_probe, weight in parts_met:
            for probe, worth in enumerate(part.worth_by_place.values(), text_probe):
                if met >> probe & 1:
                    gains.append(weight * worth)
        return sum(gains)
