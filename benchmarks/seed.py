"""Fills a registry by COPY, with the rows that publishing, starring and running would have written."""

import asyncio
import hashlib
import json
import math
import random
import uuid
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import asyncpg

from registry.bundle.dependencies.requirements import Needs
from registry.services.catalogue.derived import RULES_REVISION
from registry.services.catalogue.rendering import markdown, outline
from registry.services.context import open_registry
from registry.services.search.language import app_terms
from registry.services.settings import Settings
from registry.services.slugs import slugify
from registry.storage import cards, versions
from registry.storage.engagement import DAY
from registry.storage.search import entries, vocabulary

from . import catalogue

_Tables = dict[str, list[tuple[Any, ...]]]

_BATCH = 2_000
_DISTINCT = 100_000  # later apps repeat the texts of these, since deriving a million would take over an hour
_EVENTS_PER_APP = 10
_FORM = [
    {"nodeId": n, "widget": name, "label": name.title(), "kind": "number", "default": 20, "min": 1, "max": 4096}
    for n, name in enumerate(("seed", "steps", "width", "height"))
]
_COLUMNS = {
    "creators": "id created_at",
    "handles": "handle creator_id display_name",
    "words": "word uses variants",
    "apps": "number id creator_id creator_name handle slug tags nsfw_declared created_at updated_at version",
    "slugs": "slug app",
    "versions": "app version sha256 size changelog created_at name description hide_workflow hosted_only detail "
    "rules_revision search_text summary description_html outline tasks wish_terms download_size",
    "blob_uses": "app kind version digest size",
    "ranks": "app listed nsfw created_at stars runs score",
    "search": "app facets name prose parts download_size wish_terms",
    "stars": "app key_hash created_at",
    "points": "app event points expires_at",
    "daily": "app day stars runs",
}
_OF_TEXT = ("versions", "search")


async def seed(settings: Settings, count: int) -> None:
    async with open_registry(settings) as registry:
        now = registry.now()
    db = await asyncpg.connect(settings.database_url)
    index = await db.fetchval("SELECT pg_get_indexdef('ix_search_facets'::regclass)")
    await db.execute("DROP INDEX ix_search_facets; SET maintenance_work_mem = '2GB'")
    creators = {_creator_id(name): name for name in catalogue.CREATORS.items}
    await _copy(db, "creators", [(key, now) for key in creators])
    await _copy(db, "handles", [(slugify(name), key, name) for key, name in creators.items()])
    words: Counter[str] = Counter()
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        jobs = [(settings.database_url, first, count, now) for first in range(1, count + 1, _BATCH)]
        for stage in (jobs[: _DISTINCT // _BATCH], jobs[_DISTINCT // _BATCH :]):
            for found in pool.map(_load_batch, stage):
                words.update(found)
    rows = [(word, min(uses, vocabulary.ENOUGH_USES), vocabulary.variants(word)) for word, uses in words.items()]
    await _copy(db, "words", rows)
    await db.execute(f"{index}; SELECT setval(pg_get_serial_sequence('apps', 'number'), {count})")
    await db.execute(f"INSERT INTO cards (app, card) {cards.FRESH}")
    await db.execute("VACUUM ANALYZE")
    await db.execute("CHECKPOINT")
    await db.close()


async def _copy(db: asyncpg.Connection, table: str, rows: list[tuple[Any, ...]]) -> None:
    await db.copy_records_to_table(table, records=rows, columns=_COLUMNS[table].split())


def _creator_id(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()


def _load_batch(job: tuple[Any, int, int, int]) -> Counter[str]:
    url, first, count, now = job
    tables: _Tables = defaultdict(list)
    words: Counter[str] = Counter()
    numbers = range(first, min(first + _BATCH, count + 1))
    shift = first // _DISTINCT * _DISTINCT  # how far back the app is whose text this one repeats
    for number in numbers:
        app = catalogue.make_app(number - shift)
        digest, born = _add_app(tables, app, number, count, now)
        if not shift:
            words.update(_add_text(tables, app, number, digest, born))

    async def load() -> None:
        db = await asyncpg.connect(url)
        for table in _COLUMNS:  # in the order that the foreign keys need
            await _copy(db, table, tables[table])
        for table in _OF_TEXT if shift else ():
            rest = ", ".join(_COLUMNS[table].split()[1:])
            sql = f"INSERT INTO {table} (app, {rest}) SELECT app + $1, {rest} FROM {table} WHERE app BETWEEN $2 AND $3"
            await db.execute(sql, shift, numbers[0] - shift, numbers[-1] - shift)
        await db.close()

    asyncio.run(load())
    return words


def _add_app(tables: _Tables, app: catalogue.App, number: int, count: int, now: int) -> tuple[str, int]:
    """Add an app's own rows, and return its bundle's digest and its time of birth."""
    chance = random.Random(f"events {number}")
    born = now - (count - number) * 365 * DAY // count
    nsfw = chance.random() < 0.05
    handle = slugify(app.creator)
    app_id = str(uuid.UUID(int=chance.getrandbits(128), version=4))
    slug = f"{handle}/{slugify(app.name)}-{number}"
    digest = hashlib.sha256(repr(app).encode()).hexdigest()
    tables["apps"].append(
        (number, app_id, _creator_id(app.creator), app.creator, handle, slug, app.tags, nsfw, born, born, 1)
    )
    tables["slugs"].append((slug, number))
    tables["blob_uses"].append((number, "bundle", 1, digest, 50_000))
    tables["ranks"].append((number, True, nsfw, born, *_add_events(tables, chance, number, count, now)))
    return digest, born


def _add_text(tables: _Tables, app: catalogue.App, number: int, digest: str, born: int) -> list[str]:
    """Add the rows that hold an app's text, and return its words."""
    detail = json.dumps({"inputs": _FORM, "outputs": [{"nodeId": 9, "kind": app.output}], "requirements": app.needs})
    folded = entries.fold_version(app.name, app.description, [app.output], Needs.from_json(app.needs))
    meant = app_terms.of_version(app.name, app.description, versions.read_detail(detail))
    entry = entries.with_labels(folded, app.creator, slugify(app.creator), app.tags, meant.tasks, app.download_size)
    wish_terms = app_terms.of_app(meant, None, [app.creator, *app.tags])
    contents = (
        app.name,
        app.description,
        False,
        False,
        detail,
        RULES_REVISION,
        folded.as_text(),
        *_page_parts(app, detail),
        meant.tasks,
        meant.terms,
        app.download_size,
    )
    tables["versions"].append((number, 1, digest, 50_000, "", born, *contents))
    tables["search"].append(
        (number, entry.facets, entry.name, entry.prose, entry.parts, entry.download_size, wish_terms)
    )
    return entry.words


def _page_parts(app: catalogue.App, detail: str) -> tuple[str, str, str]:
    text = markdown.as_typed(app.description)  # the made-up descriptions have no markup
    return text.summary, text.html, outline.write(versions.read_detail(detail))


def _add_events(tables: _Tables, chance: random.Random, number: int, count: int, now: int) -> tuple[int, int, int]:
    """Add two weeks of stars and runs, so that some expire during the run. Return the stars, runs and score."""
    rank = number * 7_919 % count + 1
    events = int(_EVENTS_PER_APP * count / (math.log(count) + 0.5772) / rank + chance.random())
    stars: Counter[int] = Counter()  # by day
    runs: Counter[int] = Counter()
    score = 0
    for _ in range(events):
        at = now - chance.randrange(14 * DAY)
        key = chance.randbytes(32)
        day = at // DAY
        is_star = chance.random() < 0.3
        if is_star:
            stars[day] += 1
            tables["stars"].append((number, key, at))
            points = 3
            expires_at = at + 7 * DAY
        else:
            runs[day] += 1
            points = 1
            expires_at = (day + 7) * DAY
        if expires_at > now:
            tables["points"].append((number, key, points, expires_at))
            score += points
    tables["daily"] += [(number, day, stars[day], runs[day]) for day in stars + runs]
    return stars.total(), runs.total(), score
