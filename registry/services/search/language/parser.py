"""Reads a text as notions and other words, and finds the tasks that it speaks of."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from ....storage.search.text import UNSPACED
from . import vocabulary

_IS_UNSPACED = re.compile(f"[{UNSPACED}]").match


@dataclass(frozen=True)
class Word:
    typed: str
    stem: str
    notions: frozenset[str] = frozenset()
    has_synonyms: bool = False


def words_of(text: str) -> list[Word]:
    """Without filler. The longest known phrase wins, and unknown text without spaces is cut into pairs."""
    units = vocabulary.units(text)
    stems, words, place = list(map(vocabulary.stem, units)), list[Word](), 0
    unknown = ""
    while place < len(units):
        length, notions = _phrase_at(stems, place)
        if not length and _IS_UNSPACED(units[place]):
            unknown += units[place]
        else:
            words += [Word(pair, pair) for pair in pairs(unknown)]
            unknown, span = "", slice(place, place + (length or 1))
            if notions or not length:
                words.append(_word(units[span], tuple(stems[span]), notions))
        place += length or 1
    return words + [Word(pair, pair) for pair in pairs(unknown)]


def _word(units: list[str], stems: tuple[str, ...], notions: frozenset[str]) -> Word:
    joint = "" if _IS_UNSPACED(units[0]) else " "
    return Word(joint.join(units), joint.join(stems), notions, bool(notions) and stems not in vocabulary.instances())


def notions_within(text: str) -> set[str]:
    """Also those inside a longer phrase, as `video` is in "text to video"."""
    stems, known = list(map(vocabulary.stem, vocabulary.units(text))), vocabulary.phrases()
    return {notion for place in range(len(stems)) for run in _runs(stems, place) for notion in known.get(run, ())}


def pairs(unspaced: str) -> list[str]:
    return [unspaced[start : start + 2] for start in range(max(len(unspaced) - 1, bool(unspaced)))]


def tasks_in(words: list[Word], within: int) -> list[str]:
    """Those whose notions all occur within so many words."""
    found: set[str] = set()
    for place, word in enumerate(words):
        if rules := [rule for notion in word.notions for rule in _rules().get(notion, ())]:
            near = {notion for other in words[place : place + within] for notion in other.notions}
            found.update(name for name, notions in rules if notions <= near)
    return [name for name in vocabulary.tasks() if name in found]


def telling(names: list[str], words: list[Word]) -> list[str]:
    """A general task counts if it is named, or if no other is found. Of two, the one from text needs its word."""
    tasks, said = vocabulary.tasks(), {notion for word in words for notion in word.notions}
    if sure := [name for name in names if name in said or not tasks[name].is_general]:
        return sure
    made = {tasks[name].makes for name in names}
    names = [name for name in names if tasks[name].makes != "images" or made == {"images"}]
    source = "image" if said & {"image", "sketch"} or not said & {"text", "describe", "make"} else "text"
    return [name for name in names if tasks[name].takes == source] or names


def tasks_wished(words: list[Word]) -> list[str]:
    """By the best evidence that there is: a particular task, a strong hint at one, a general task, or any hint."""
    tasks, said = vocabulary.tasks(), {notion for word in words for notion in word.notions}
    hints = [(name, hint) for name, task in tasks.items() for hint in task.hints if hint <= said]
    found, strong = tasks_in(words, len(words)), [name for name, hint in hints if _is_strong(hint, said)]
    signs = {*found, *strong}

    def standing(names: list[str]) -> list[str]:
        return [name for name in dict.fromkeys(names) if not tasks[name].yields & signs]

    found, strong, hinted = standing(found), standing(strong), standing([name for name, _ in hints])
    if any(name in said or not tasks[name].is_general for name in found):
        return telling(found, words)
    return [name for name in strong if not tasks[name].is_general] or telling(found or strong or hinted, words)


def _is_strong(hint: frozenset[str], said: set[str]) -> bool:
    """One notion alone may be a mere subject, as in "a logo for clothes". So may any after "create" or "draw"."""
    return len(hint) > 1 and (not said & {"create", "paint"} or bool(hint & {"make", "paint"}))


def _phrase_at(stems: list[str], place: int) -> tuple[int, frozenset[str]]:
    known = vocabulary.phrases()
    found = [run for run in _runs(stems, place) if run in known]
    return (len(found[-1]), known[found[-1]]) if found else (0, frozenset())


def _runs(stems: list[str], place: int) -> Iterator[tuple[str, ...]]:
    """From that place, shortest first, while they could be a phrase."""
    for end in range(place + 1, len(stems) + 1):
        if (run := tuple(stems[place:end])) not in _starts():
            return
        yield run


@cache
def _starts() -> frozenset[tuple[str, ...]]:
    return frozenset(run[:end] for run in vocabulary.phrases() for end in range(1, len(run) + 1))


@cache
def _rules() -> dict[str, list[tuple[str, frozenset[str]]]]:
    by_notion: dict[str, list[tuple[str, frozenset[str]]]] = {}
    for task in vocabulary.tasks().values():
        for rule in task.rules:
            for notion in rule:
                by_notion.setdefault(notion, []).append((task.name, rule))
    return by_notion
