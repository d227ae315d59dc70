"""What to offer while a visitor types, and the tasks to browse by."""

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

_EACH, _APPS_READ, _MOST_CHARS = 4, 20, 100


def task_name(name: str) -> TaskName:
    return TaskName(name=name, titles=vocabulary.tasks()[name].titles)


async def tasks(registry: Registry) -> Tasks:
    """Those that the most popular apps have come first, the commonest leading."""
    async with registry.db.autocommit() as connection:
        counts, is_everything = await wish_terms.popular_tasks(connection)
    names = [name for name in vocabulary.tasks() if name in counts or not is_everything]
    return Tasks(
        tasks=[task_name(name) for name in sorted(names, key=lambda name: -counts.get(name, 0))],
        unused=[task_name(name) for name in vocabulary.tasks() if name not in names],
    )


async def suggest(registry: Registry, typed: str, address: str) -> Suggestions:
    """Tags and models are those of the best matches, so none comes from an app that is unlisted or NSFW."""
    if not conditions.terms(typed := " ".join(typed[:_MOST_CHARS].split())):
        return Suggestions(tasks=[], tags=[], models=[], apps=[])
    await throttle.admit(registry, "search", address)
    async with matches.session(registry.db, registry.search_sample) as session:
        search = word_matches.Search("popularity", True, Filters(), nsfw=False, limit=_APPS_READ)
        numbers = (await word_matches.find(session, search, typed, Cursor())).apps
        rows = await cards.by_numbers(session.snapshot, numbers)
        models = await cards.model_names(session.snapshot, numbers)
    found = [json.loads(rows[number].card) for number in numbers if number in rows]

    def fitting(names: list[str]) -> list[str]:
        return list({fold(name): name for name in names if fold(typed) in fold(name)}.values())[:_EACH]

    return Suggestions(
        tasks=list(map(task_name, _tasks_for(typed)[:_EACH])),
        tags=fitting([tag for card in found for tag in card["tags"]]),
        models=fitting(list(map(file_name, models))),
        apps=[SuggestedApp.model_validate(card) for card in found[:_EACH]],
    )


def _tasks_for(typed: str) -> list[str]:
    start = f" {fold(typed)}"
    begun = [
        name
        for words in vocabulary.languages().values()
        for name, phrases in words["tasks"].items()
        if start in f" {fold(phrases)}"
    ]
    return list(dict.fromkeys([*wishes.understand(typed).understood.tasks, *begun]))
