"""An app's tasks, and the terms by which a wish finds it."""

import re
import zlib
from dataclasses import dataclass
from typing import Literal

from ....bundle.errors import InvalidApp
from ....bundle.fields import excerpt
from ....bundle.jsonio import Json
from ....bundle.media_kinds import medium_loaded
from ....storage.search.text import UNSPACED
from . import parser, vocabulary

_NEAR_IN_NAME, _NEAR_IN_TEXT = 6, 3  # words
_OPENING = 160  # characters of a description, after which it turns to what else one might do
_MOST_TASKS, _MOST_TERMS = 4, 400
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")

Place = Literal["name", "task", "text"]


@dataclass(frozen=True)
class Meaning:
    tasks: list[str]
    terms: list[int]


def term(place: Place, value: str) -> int:
    """`value` is a stem, or a notion or task after `#` or `!`."""
    return zlib.crc32(f"{place} {value}".encode(errors="replace")) >> 1


def of_version(name: str, description: str, detail: Json) -> Meaning:
    title, classes = parser.words_of(name), detail["requirements"]["node_classes"]
    named = parser.telling(parser.tasks_in(title, _NEAR_IN_NAME), title)
    spoken = parser.tasks_in(parser.words_of(description), _NEAR_IN_TEXT)
    opening = parser.words_of(description[:_OPENING])
    makes_media = any(output["kind"] != "text" for output in detail["outputs"])
    possible = [task for task in vocabulary.tasks().values() if not (task.writes and makes_media)]
    by_nodes = [task.name for task in possible if task.nodes and any(map(task.nodes.search, classes))]
    found = [*named, *by_nodes] or parser.telling(parser.tasks_in(opening, _NEAR_IN_TEXT), opening)
    if not named and all(vocabulary.tasks()[task].is_general for task in found):
        found = _by_media(detail, classes) or found
    terms = [*(term("name", f"!{task}") for task in named), *terms_of("name", name)]
    terms += [*(term("text", f"!{task}") for task in spoken), *terms_of("text", f"{name}\n{description}")]
    terms = list(dict.fromkeys(terms))[:_MOST_TERMS]
    for language, texts in detail.get("translations", {}).items():
        if language in vocabulary.languages():  # wishes are read in these alone
            words = [*terms_of("name", texts.get("name", "")), *terms_of("text", "\n".join(texts.values()))]
            terms += words[:_MOST_TERMS]
    return Meaning(list(dict.fromkeys(found))[:_MOST_TASKS], list(dict.fromkeys(terms)))


def of_app(version: Meaning, chosen: list[str] | None, labels: list[str]) -> list[int]:
    """`chosen` are the tasks that its creator has set, and `labels` are its tags and its creator's name."""
    tasks, tags = chosen or version.tasks, parser.words_of("\n".join(labels))
    wrong = {term(place, f"!{task}") for task in {*version.tasks} - {*tasks} for place in ("name", "text")}
    terms = {*version.terms, *terms_of("text", "\n".join(labels))} - wrong
    terms |= {term("text", f"!{task}") for task in parser.tasks_in(tags, 1)}
    terms |= {term(place, f"!{task}") for task in chosen or () for place in ("name", "text")}
    return sorted(terms | {term(place, f"!{task}") for task in tasks for place in ("task", "text")})


def terms_of(place: Place, text: str) -> list[int]:
    values = [f"#{notion}" for notion in sorted(parser.notions_within(text))]
    values += [word.stem for word in parser.words_of(text) if not word.has_synonyms]
    # A query may cut such text elsewhere.
    values += [piece for run in _UNSPACED_RUN.findall(text) for piece in (*parser.pairs(run), *run)]
    return [term(place, value) for value in dict.fromkeys(values)]


def check_tasks(given: list[str]) -> None:
    if unknown := [name for name in given if name not in vocabulary.tasks()]:
        raise InvalidApp(f'"{excerpt(unknown[0])}" is not a task: use {", ".join(vocabulary.tasks())}')


def _by_media(detail: Json, classes: list[str]) -> list[str]:
    makes = {output.get("medium") or output["kind"] for output in detail["outputs"]}
    takes = {item.get("medium") or item["kind"] for item in detail["inputs"]} | set(map(medium_loaded, classes))
    source = next((medium for medium in ("video", "audio", "image") if medium in takes), "text")
    return [task.name for task in vocabulary.tasks().values() if task.takes == source and task.makes in makes]
