"""The vocabulary is the tasks and each language's words, as they are read from their files.

What is stored of an app follows from them, so a change to those files needs a higher `RULES_REVISION`.
"""

import re
import threading
import tomllib
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import chain, product
from pathlib import Path

import Stemmer

from ....bundle.jsonio import Json
from ....storage.search.text import UNSPACED, fold

_HERE = Path(__file__).parent
# A word with its digits, or one character of a script without spaces.
_UNIT = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]{{1,40}}")
_VERSIONED = re.compile(r"([a-z]+)\d")  # as "wan2" and "hunyuan3d" are
_STEMMING = threading.Lock()  # a stemmer has state


@dataclass(frozen=True)
class Task:
    """A Task is something that an app does. The head of tasks.toml explains its fields."""

    name: str
    titles: dict[str, str]  # by language
    rules: list[frozenset[str]]
    hints: list[frozenset[str]]
    yields: frozenset[str]
    nodes: re.Pattern[str] | None
    takes: frozenset[str]
    makes: frozenset[str]
    is_general: bool
    is_step: bool

    @property
    def starts_from_text(self) -> bool:
        return self.is_general and not self.takes


@cache
def languages() -> dict[str, Json]:
    """Return each language's file of words, by the language's code."""
    return {file.stem: tomllib.loads(file.read_text("utf-8")) for file in sorted(_HERE.glob("words/*.toml"))}


@cache
def tasks() -> dict[str, Task]:
    """Return the tasks by name, in the order in which they are shown."""
    definitions = tomllib.loads((_HERE / "tasks.toml").read_text("utf-8"))
    actions = [name for name, facts in definitions.items() if not (facts.get("general") or facts.get("subject"))]
    return {name: _task(name, facts, actions) for name, facts in definitions.items()}


def _task(name: str, facts: Json, actions: list[str]) -> Task:
    titles = {code: listed(words["tasks"][name])[0] for code, words in languages().items() if name in words["tasks"]}
    yields = actions if facts.get("subject") else facts.get("yields", ())
    return Task(
        name=name,
        titles=titles,
        rules=[frozenset(rule.split()) for rule in (name, *facts["when"])],
        hints=[frozenset(hint.split()) for hint in facts.get("hints", ())],
        yields=frozenset(yields),
        nodes=re.compile(facts["nodes"]) if "nodes" in facts else None,
        takes=frozenset(facts.get("takes", ())),
        makes=frozenset(facts.get("makes", ())),
        is_general=facts.get("general", False),
        is_step=facts.get("step", False),
    )


@cache
def phrases() -> dict[tuple[str, ...], frozenset[str]]:
    """Return the notions that each run of stems stands for. Filler stands for none."""
    notions_by_stems: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for stems, notion in _phrases_in("tasks", "notions", "names", "instances"):
        notions_by_stems[stems].add(notion)
    for words in languages().values():
        for phrase in listed(words["filler"]):
            notions_by_stems.setdefault(_stems(phrase), set())
    return {stems: frozenset(notions) for stems, notions in notions_by_stems.items()}


@cache
def instances() -> frozenset[tuple[str, ...]]:
    """Return the runs of stems that no other word can stand in for."""
    synonyms = {stems for stems, _ in _phrases_in("tasks", "notions")}
    return frozenset(stems for stems, _ in _phrases_in("instances") if stems not in synonyms)


@cache
def names() -> frozenset[str]:
    """Return the notions that are names of models and their makers."""
    return frozenset(notion for _, notion in _phrases_in("names"))


def knows(unit: str) -> bool:
    """Say whether a word is in the vocabulary, alone or as part of a phrase."""
    return stem(unit) in _known_stems()


@cache
def _known_stems() -> frozenset[str]:
    return frozenset(chain.from_iterable(phrases()))


def _phrases_in(*tables: str) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yield the stems and the notion of every phrase in these tables, in every language."""
    for words, table in product(languages().values(), tables):
        for notion, text in words[table].items():
            for phrase in listed(text):
                yield _stems(phrase), notion


def _stems(phrase: str) -> tuple[str, ...]:
    return tuple(map(stem, units(phrase)))


def listed(text: str) -> list[str]:
    """Split an entry of a file of words into its phrases."""
    return [phrase.strip() for phrase in text.split(",")]


def units(text: str) -> list[str]:
    """Cut a text into words, and unspaced text into characters. They keep their accents, which a stemmer needs."""
    return _UNIT.findall(unicodedata.normalize("NFKC", text).casefold())


@lru_cache(maxsize=50_000)
def stem(unit: str) -> str:
    """Return a word's stem in the first language that is written with its letters."""
    if unit in _stem_exceptions():
        return _stem_exceptions()[unit]
    versioned = _VERSIONED.match(unit)
    if versioned and versioned[1] in languages()["en"]["names"]:
        return stem(versioned[1])
    with _STEMMING:
        for letters, stemmer in _stemmers():
            if letters.match(unit):
                return fold(stemmer.stemWord(unit))
    return fold(unit)


@cache
def _stem_exceptions() -> dict[str, str]:
    """Return the stem of each word that a stemmer would take for another. The files list them under `apart`."""
    stems = {}
    for words in languages().values():
        for entry in words.get("apart", ()):
            forms = listed(entry)
            stems.update(dict.fromkeys(forms, fold(forms[0])))
    return stems


@cache
def _stemmers() -> list[tuple[re.Pattern[str], Stemmer.Stemmer]]:
    stemmed = (words for words in languages().values() if "stemmer" in words)
    return [(re.compile(f"[{words['letters']}]"), Stemmer.Stemmer(words["stemmer"])) for words in stemmed]
