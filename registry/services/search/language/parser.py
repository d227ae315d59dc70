"""The parser reads a text as words, and finds the tasks that it speaks of.

A notion is a meaning that words of several languages share, such as `image` for "photo" and "картинка".
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from ....storage.search.text import UNSPACED
from . import vocabulary

_is_unspaced = re.compile(f"[{UNSPACED}]").match


@dataclass(frozen=True)
class Word:
    """A Word is one word or known phrase of a text."""

    typed: str
    stem: str
    notions: frozenset[str] = frozenset()
    has_synonyms: bool = False


def words_of(text: str) -> list[Word]:
    """Return a text's words without filler. The longest known phrase wins. Unknown unspaced text is cut into pairs."""
    units = vocabulary.units(text)
    stems = list(map(vocabulary.stem, units))
    words: list[Word] = []
    unknown_run = ""
    start = 0
    while start < len(units):
        length, notions = _longest_phrase_at(stems, start)
        is_known = length > 0
        end = start + max(length, 1)
        if not is_known and _is_unspaced(units[start]):
            unknown_run += units[start]
        else:
            words += [Word(pair, pair) for pair in pairs(unknown_run)]
            unknown_run = ""
            is_filler = is_known and not notions
            if not is_filler:
                words.append(_word(units[start:end], tuple(stems[start:end]), notions))
        start = end
    return words + [Word(pair, pair) for pair in pairs(unknown_run)]


def _word(units: list[str], stems: tuple[str, ...], notions: frozenset[str]) -> Word:
    separator = "" if _is_unspaced(units[0]) else " "
    has_synonyms = bool(notions) and stems not in vocabulary.instances()
    return Word(separator.join(units), separator.join(stems), notions, has_synonyms)


def notions_within(text: str) -> set[str]:
    """Return a text's notions, also those inside a longer phrase, as `video` is in "text to video"."""
    stems = list(map(vocabulary.stem, vocabulary.units(text)))
    phrases = vocabulary.phrases()
    notions: set[str] = set()
    for start in range(len(stems)):
        for run in _runs(stems, start):
            notions.update(phrases.get(run, ()))
    return notions


def pairs(unspaced: str) -> list[str]:
    """Return each two neighbouring characters, or the only one."""
    if len(unspaced) == 1:
        return [unspaced]
    return [unspaced[start : start + 2] for start in range(len(unspaced) - 1)]


def tasks_in(words: list[Word], within: int) -> list[str]:
    """Return the tasks that have a rule whose notions all occur within so many words."""
    rules_by_notion = _rules_by_notion()
    names: set[str] = set()
    for start, word in enumerate(words):
        rules = []
        for notion in word.notions:
            rules += rules_by_notion.get(notion, [])
        if rules:
            nearby = notions_of(words[start : start + within])
            names.update(name for name, rule in rules if rule <= nearby)
    return [name for name in vocabulary.tasks() if name in names]


def likeliest_tasks(names: list[str], words: list[Word]) -> list[str]:
    """Narrow down the tasks that were found in these words.

    A general task counts if it is named, or if no other is found. Of two, the one from text needs its word.
    """
    tasks = vocabulary.tasks()
    notions = notions_of(words)
    certain = [name for name in names if name in notions or not tasks[name].is_general]
    if certain:
        return certain
    names = [name for name in names if "images" not in tasks[name].makes] or names
    starts_from_text = notions & {"text", "describe", "make"} and not notions & {"image", "sketch"}
    takes = set() if starts_from_text else {"image"}
    return [name for name in names if tasks[name].takes == takes] or names


def tasks_wished(words: list[Word]) -> list[str]:
    """Return a wish's tasks by the best evidence: a particular task, a strong hint at one, a general task, any hint."""
    tasks = vocabulary.tasks()
    notions = notions_of(words)
    by_rule = tasks_in(words, len(words))
    by_hint = []
    by_strong_hint = []
    for name, task in tasks.items():
        hints = [hint for hint in task.hints if hint <= notions]
        if hints:
            by_hint.append(name)
        if any(_is_strong(hint, notions) for hint in hints):
            by_strong_hint.append(name)

    # A task is dropped if the wish also means one that it yields to.
    meant = {*by_rule, *by_strong_hint}
    by_rule = [name for name in by_rule if not tasks[name].yields & meant]
    by_strong_hint = [name for name in by_strong_hint if not tasks[name].yields & meant]
    by_hint = [name for name in by_hint if not tasks[name].yields & meant]

    if any(name in notions or not tasks[name].is_general for name in by_rule):
        return likeliest_tasks(by_rule, words)
    particular = [name for name in by_strong_hint if not tasks[name].is_general]
    if particular:
        return particular
    return likeliest_tasks(by_rule or by_strong_hint or by_hint, words)


def notions_of(words: list[Word]) -> set[str]:
    notions: set[str] = set()
    for word in words:
        notions |= word.notions
    return notions


def _is_strong(hint: frozenset[str], notions: set[str]) -> bool:
    if len(hint) <= 1:  # one notion alone may be a mere subject, as in "a logo for clothes"
        return False
    if notions & {"create", "paint"}:  # and so may any after "create" or "draw"
        return bool(hint & {"make", "paint"})
    return True


def _longest_phrase_at(stems: list[str], start: int) -> tuple[int, frozenset[str]]:
    """Return the length and the notions of the longest known phrase that starts here. The length is 0 if none does."""
    phrases = vocabulary.phrases()
    known = [run for run in _runs(stems, start) if run in phrases]
    if not known:
        return 0, frozenset()
    return len(known[-1]), phrases[known[-1]]


def _runs(stems: list[str], start: int) -> Iterator[tuple[str, ...]]:
    """Yield ever longer runs of stems from `start`, while they could be a phrase."""
    for end in range(start + 1, len(stems) + 1):
        run = tuple(stems[start:end])
        if run not in _phrase_prefixes():
            return
        yield run


@cache
def _phrase_prefixes() -> frozenset[tuple[str, ...]]:
    prefixes: set[tuple[str, ...]] = set()
    for phrase in vocabulary.phrases():
        prefixes.update(phrase[:end] for end in range(1, len(phrase) + 1))
    return frozenset(prefixes)


@cache
def _rules_by_notion() -> dict[str, list[tuple[str, frozenset[str]]]]:
    """Return, for each notion, the rules that have it, each with its task's name."""
    by_notion = defaultdict(list)
    for task in vocabulary.tasks().values():
        for rule in task.rules:
            for notion in rule:
                by_notion[notion].append((task.name, rule))
    return dict(by_notion)
