"""This module suggests what to search for while a visitor types, and lists the tasks to browse by."""

import json

from ...bundle.dependencies.requirements import file_name
from ...protocol.replies import SuggestedApp, Suggestions, TaskName, Tasks
from ...storage import cards
from ...storage.search import conditions, matches, wish_terms
from ...storage.search.conditions import Filters
from ...storage.search.text import fold
from .. import throttle
from ..context import Registry
from . import wishes, word_matches
from .cursors import Cursor
from .language import vocabulary

_PER_KIND = 4
_APPS_READ = 20
_MAX_CHARS = 100


def task_name(name: str) -> TaskName:
    return TaskName(name=name, titles=vocabulary.tasks()[name].titles)


async def tasks(registry: Registry) -> Tasks:
    """Return the tasks. Those that the most popular apps have come first, the commonest leading."""
    async with registry.db.autocommit() as connection:
        counts, is_everything = await wish_terms.popular_tasks(connection)
    names = [name for name in vocabulary.tasks() if name in counts or not is_everything]
    return Tasks(
        tasks=[task_name(name) for name in sorted(names, key=lambda name: -counts.get(name, 0))],
        unused=[task_name(name) for name in vocabulary.tasks() if name not in names],
    )


async def suggest(registry: Registry, typed: str, address: str) -> Suggestions:
    """Suggest tasks, tags, models and apps for the start of a query.

    Tags and models are those of the best matches, so none comes from an app that is unlisted or NSFW.
    """
    typed = " ".join(typed[:_MAX_CHARS].split())
    if not conditions.terms(typed):
        return Suggestions(tasks=[], tags=[], models=[], apps=[])
    await throttle.admit(registry, "search", address)
    search = word_matches.Search("popularity", by_relevance=True, filters=Filters(), nsfw=False, limit=_APPS_READ)
    async with matches.session(registry.db, registry.search_sample) as session:
        hits = await word_matches.find(session, search, typed, Cursor())
        rows = await cards.by_numbers(session.snapshot, hits.apps)
        models = await cards.model_names(session.snapshot, hits.apps)
    best_cards = [json.loads(rows[number].card) for number in hits.apps if number in rows]
    tags = []
    for card in best_cards:
        tags += card["tags"]
    return Suggestions(
        tasks=[task_name(name) for name in _tasks_for(typed)[:_PER_KIND]],
        tags=_names_containing(typed, tags),
        models=_names_containing(typed, [file_name(model) for model in models]),
        apps=[SuggestedApp.model_validate(card) for card in best_cards[:_PER_KIND]],
    )


def _names_containing(typed: str, names: list[str]) -> list[str]:
    distinct = {fold(name): name for name in names if fold(typed) in fold(name)}
    return list(distinct.values())[:_PER_KIND]


def _tasks_for(typed: str) -> list[str]:
    """Return the tasks that the text wishes for, and then those with a word that starts with it."""
    names = list(wishes.understand(typed).understood.tasks)
    word_start = f" {fold(typed)}"
    for words in vocabulary.languages().values():
        for name, phrases in words["tasks"].items():
            if word_start in f" {fold(phrases)}":
                names.append(name)
    return list(dict.fromkeys(names))
