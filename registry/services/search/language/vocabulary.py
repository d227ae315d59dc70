"""The tasks and each language's words, as they are read from their files.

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
from pathlib import Path

import Stemmer

from ....bundle.jsonio import Json
from ....storage.search.text import UNSPACED, fold

_HERE = Path(__file__).parent
# A word with its digits, or one character of a script without spaces.
_UNIT = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]{{1,40}}")
_STEMMING = threading.Lock()  # a stemmer has state


@dataclass(frozen=True)
class Task:
    name: str
    titles: dict[str, str]  # by language
    rules: list[frozenset[str]]
    hints: list[frozenset[str]]
    yields: frozenset[str]
    nodes: re.Pattern[str] | None
    takes: str | None
    makes: str | None
    is_general: bool
    writes: bool  # its nodes also write prompts for other tasks, so they tell only of an app that makes just text


@cache
def languages() -> dict[str, Json]:
    return {file.stem: tomllib.loads(file.read_text("utf-8")) for file in sorted(_HERE.glob("words/*.toml"))}


@cache
def tasks() -> dict[str, Task]:
    """In the order in which they are shown."""
    stated = tomllib.loads((_HERE / "tasks.toml").read_text("utf-8"))
    actions = [name for name, facts in stated.items() if not (facts.get("general") or facts.get("subject"))]
    return {
        name: Task(
            name,
            {code: listed(words["tasks"][name])[0] for code, words in languages().items() if name in words["tasks"]},
            [frozenset(rule.split()) for rule in (name, *facts["when"])],
            [frozenset(hint.split()) for hint in facts.get("hints", ())],
            frozenset(actions if facts.get("subject") else facts.get("yields", ())),
            re.compile(facts["nodes"]) if "nodes" in facts else None,
            facts.get("takes"),
            facts.get("makes"),
            facts.get("general", False),
            facts.get("writes", False),
        )
        for name, facts in stated.items()
    }


@cache
def phrases() -> dict[tuple[str, ...], frozenset[str]]:
    """The notions that each run of stems stands for. Filler stands for none."""
    found: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for stems, notion in _listed_in("tasks", "notions", "instances"):
        found[stems].add(notion)
    for phrase in (phrase for words in languages().values() for phrase in listed(words["filler"])):
        found.setdefault(_stems(phrase), set())
    return {stems: frozenset(notions) for stems, notions in found.items()}


@cache
def instances() -> frozenset[tuple[str, ...]]:
    """The runs of stems that no other word can stand in for."""
    synonyms = {stems for stems, _ in _listed_in("tasks", "notions")}
    return frozenset(stems for stems, _ in _listed_in("instances") if stems not in synonyms)


def _listed_in(*tables: str) -> Iterator[tuple[tuple[str, ...], str]]:
    for words in languages().values():
        for notion, text in (entry for table in tables for entry in words[table].items()):
            yield from ((_stems(phrase), notion) for phrase in listed(text))


def _stems(phrase: str) -> tuple[str, ...]:
    return tuple(map(stem, units(phrase)))


def listed(text: str) -> list[str]:
    return [phrase.strip() for phrase in text.split(",")]


def units(text: str) -> list[str]:
    """With their accents, which a stemmer needs."""
    return _UNIT.findall(unicodedata.normalize("NFKC", text).casefold())


@lru_cache(maxsize=50_000)
def stem(unit: str) -> str:
    """By the first language that is written with its letters."""
    if unit in _apart():
        return _apart()[unit]
    with _STEMMING:
        return fold(next((stemmer.stemWord(unit) for letters, stemmer in _stemmers() if letters.match(unit)), unit))


@cache
def _apart() -> dict[str, str]:
    entries = [listed(entry) for words in languages().values() for entry in words.get("apart", ())]
    return {form: fold(forms[0]) for forms in entries for form in forms}


@cache
def _stemmers() -> list[tuple[re.Pattern[str], Stemmer.Stemmer]]:
    stemmed = (words for words in languages().values() if "stemmer" in words)
    return [(re.compile(f"[{words['letters']}]"), Stemmer.Stemmer(words["stemmer"])) for words in stemmed]
