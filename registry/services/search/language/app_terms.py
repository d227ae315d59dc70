"""This module works out an app's tasks, and the terms by which a wish finds it."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

from ....bundle.errors import InvalidApp
from ....bundle.fields import excerpt
from ....bundle.surrogates import to_utf8
from ....protocol.app_info import VersionDetail
from ....storage.search.text import UNSPACED_RUN
from . import parser, vocabulary
from .graph import Graph

# A task's notions must occur within so many words of each other.
_NEAR_IN_NAME = 6
_NEAR_IN_TEXT = 3
_OPENING = 160  # characters of a description, after which it turns to what else one might do
_MAX_TASKS = 4
_MAX_TERMS = 400

# A task is in the "name" if that implies it, and in the "title" too if that spells it out, as "Text to Image" does.
Place = Literal["name", "title", "task", "text"]


@dataclass(frozen=True)
class Meaning:
    """A Meaning has the tasks that were derived for a version, and its terms."""

    tasks: list[str]
    terms: list[int]


def term(place: Place, value: str) -> int:
    """Return the number that stands for a value in a place: a stem, `#notion`, `!task` or `>medium`."""
    return zlib.crc32(to_utf8(f"{place} {value}")) >> 1


def of_version(name: str, description: str, detail: VersionDetail) -> Meaning:
    """Derive a version's tasks and terms from its text, its nodes and its form."""
    graph = Graph.of(detail)
    named_tasks = _named_tasks(name, graph)
    mentioned_tasks = _tasks_in_text(parser.words_of(description), graph)
    name_notions = parser.notions_within(name)

    terms = _task_terms("title", (task for task in named_tasks if task in name_notions))
    terms += [term("text", f">{medium}") for medium in sorted(graph.makes)]
    terms += _task_terms("name", named_tasks) + terms_of("name", name)
    terms += _task_terms("text", mentioned_tasks) + terms_of("text", f"{name}\n{description}")
    terms = list(dict.fromkeys(terms))[:_MAX_TERMS]
    for language, texts in detail.translations.items():
        if language in vocabulary.languages():  # wishes are read in these alone
            translated = terms_of("name", texts.get("name", "")) + terms_of("text", "\n".join(texts.values()))
            terms += translated[:_MAX_TERMS]
    return Meaning(_derive_tasks(named_tasks, description, graph), list(dict.fromkeys(terms)))


def _named_tasks(name: str, graph: Graph) -> list[str]:
    words = parser.words_of(name)
    # A name that spells a task out is believed about the inputs, which may be optional or come from an unknown node.
    spelt_out = set(filter(graph.makes_fit, parser.notions_of(words) & vocabulary.tasks().keys()))
    if "text" not in parser.notions_within(name):  # "Video generation" does not say from what
        spelt_out = {task for task in spelt_out if not vocabulary.tasks()[task].starts_from_text}
    said = parser.tasks_in(words, _NEAR_IN_NAME)
    tasks = [task for task in said if task in spelt_out or graph.fits(task)]
    if not tasks and any(vocabulary.tasks()[task].is_general for task in said):
        return graph.tasks_by_media()
    return parser.likeliest_tasks(tasks, words)


def _tasks_in_text(words: list[parser.Word], graph: Graph) -> list[str]:
    return [task for task in parser.tasks_in(words, _NEAR_IN_TEXT) if graph.fits(task)]


def _derive_tasks(named_tasks: list[str], description: str, graph: Graph) -> list[str]:
    known = vocabulary.tasks()
    by_nodes = graph.tasks_by_nodes()
    tasks = named_tasks + [task for task in by_nodes if not known[task].is_step]
    if not tasks:
        opening = parser.words_of(description[:_OPENING])
        tasks = parser.likeliest_tasks(_tasks_in_text(opening, graph), opening) or by_nodes
    are_all_general = all(known[task].is_general for task in tasks)
    if are_all_general and not named_tasks:
        tasks = graph.tasks_by_media() or tasks
    tasks = [task for task in tasks if not (known[task].is_step and known[task].yields.intersection(tasks))]
    return list(dict.fromkeys(tasks))[:_MAX_TASKS]


def _task_terms(place: Place, tasks: Iterable[str]) -> list[int]:
    return [term(place, f"!{task}") for task in tasks]


def of_app(version: Meaning, chosen: list[str] | None, labels: list[str]) -> list[int]:
    """Return an app's terms. `chosen` are the tasks that its creator set, and `labels` its tags and creator's name."""
    tasks = chosen or version.tasks
    overruled_tasks = set(version.tasks) - set(tasks)
    label_text = "\n".join(labels)
    label_tasks = parser.tasks_in(parser.words_of(label_text), 1)

    terms = {*version.terms, *terms_of("text", label_text)}
    for place in get_args(Place):
        terms.difference_update(_task_terms(place, overruled_tasks))
    terms.update(_task_terms("text", label_tasks))
    terms.update(_task_terms("name", chosen or []), _task_terms("title", chosen or []))
    terms.update(_task_terms("task", tasks), _task_terms("text", tasks))
    return sorted(terms)


def terms_of(place: Place, text: str) -> list[int]:
    values = [f"#{notion}" for notion in sorted(parser.notions_within(text))]
    values += [word.stem for word in parser.words_of(text) if not word.has_synonyms]
    for run in UNSPACED_RUN.findall(text):  # a query may cut such text elsewhere
        values += parser.pairs(run)
        values += list(run)
    return [term(place, value) for value in dict.fromkeys(values)]


def check_tasks(names: list[str]) -> None:
    for name in names:
        if name not in vocabulary.tasks():
            raise InvalidApp(f'"{excerpt(name)}" is not a task: use {", ".join(vocabulary.tasks())}')
