"""This module suggests what to search for while a visitor types, and lists the tasks to browse by."""

import json

from ...bundle.dependencies.requirements import file_name
from ...bundle.jsonio import Json
from ...protocol.replies import SuggestedApp, Suggestions, TaskName, Tasks
from ...storage import cards, pages
from ...storage.search import queries
from ...storage.search.queries import Filters
from ...storage.search.text import facet, fold
from .. import throttle
from ..context import Registry
from . import wishes, word_matches
from .cursors import Cursor
from .language import vocabulary
from .session import SearchSession, in_session

_PER_KIND = 4
_APPS_READ = 20
_MAX_CHARS = 100


def task_name(name: str) -> TaskName:
    return TaskName(name=name, titles=vocabulary.tasks()[name].titles)


async def tasks(registry: Registry) -> Tasks:
    """Return the tasks that listed apps have, the commonest first, and apart from them the others."""
    counts = await in_session(registry, _count_tasks)
    commonest_first = sorted(counts, key=lambda name: -counts[name])
    return Tasks(
        tasks=[task_name(name) for name in commonest_first if counts[name]],
        unused=[task_name(name) for name in commonest_first if not counts[name]],
    )


async def _count_tasks(session: SearchSession) -> dict[str, int]:
    listed = session.index.listed(nsfw=False, filters=Filters())
    counts = {}
    for name in vocabulary.tasks():
        counts[name] = listed.intersection_cardinality(session.index.facets.having(facet("task", name)))
    return counts


async def suggest(registry: Registry, typed: str, address: str, language: str = "") -> Suggestions:
    """Suggest tasks, tags, models and apps for the start of a query.

    Tags and models are those of the best matches, so none comes from an app that is unlisted or NSFW.
    """
    typed = " ".join(typed[:_MAX_CHARS].split())
    if not queries.terms(typed):
        return Suggestions(tasks=[], tags=[], models=[], apps=[])
    await throttle.admit(registry, "search", address)
    search = word_matches.Search("popularity", by_relevance=True, filters=Filters(), nsfw=False, limit=_APPS_READ)
    hits = await in_session(registry, lambda session: word_matches.find(session, search, typed, Cursor()))
    models = await registry.read(cards.model_names, [row.number for row in hits.rows])
    best_cards = [json.loads(row.card) for row in hits.rows]
    tags = []
    for card in best_cards:
        tags += card["tags"]
    return Suggestions(
        tasks=[task_name(name) for name in _tasks_for(typed)[:_PER_KIND]],
        tags=_names_containing(typed, tags),
        models=_names_containing(typed, [file_name(model) for model in models]),
        apps=await _named_in(language, registry, best_cards[:_PER_KIND]),
    )


async def _named_in(language: str, registry: Registry, best_cards: list[Json]) -> list[SuggestedApp]:
    """Return these apps, each by its name in the language if it has one."""
    apps = [SuggestedApp.model_validate(card) for card in best_cards]
    if not apps or language not in vocabulary.languages():
        return apps
    shows_nsfw = False
    tiles = await registry.read(pages.tiles, [app.id for app in apps], language, shows_nsfw)
    names = {tile.id: tile.translated_name for tile in tiles}
    return [app.model_copy(update={"name": names.get(app.id) or app.name}) for app in apps]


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
