"""Reading one app."""

import datetime
import json
from dataclasses import dataclass

from ...bundle.dependencies.samples import DIGEST
from ...bundle.errors import NotFound
from ...bundle.fields import UUID
from ...protocol.replies import Day, Detail
from ...storage import apps, cards, engagement, samples, versions
from ...storage.database.connections import Connection
from ...storage.examples import of_app
from ..context import Registry
from ..errors import Gone, no_such_app
from ..slugs import SLUG
from . import card_json, examples

CHART_DAYS = 30
SITEMAP_SPAN = 10_000
VERSIONS_BYTES = 512 * 1024
BARE_VERSIONS = 10_000


@dataclass(frozen=True)
class StoredBlob:
    digest: str
    size: int


def app_id(text: str) -> str:
    """An id from a URL. One that is malformed names no app."""
    if not UUID.fullmatch(text):
        raise no_such_app()
    return text.lower()


async def detail(registry: Registry, ref: str) -> Detail:
    return Detail.model_validate(json.loads(await detail_json(registry, ref)))


async def detail_json(registry: Registry, ref: str) -> bytes:
    """A `Detail`, ready to send. By id, or by any slug that the app ever had."""
    is_slug = SLUG.fullmatch(ref.lower())
    find, name = (cards.detail_by_slug, ref.lower()) if is_slug else (cards.detail_by_id, app_id(ref))
    async with registry.db.autocommit() as connection:
        row = await find(connection, name)
    if row is None:
        raise no_such_app()
    return card_json.detail(row)


async def versions_json(registry: Registry, app_id: str, before: int | None) -> bytes:
    """A `Versions`, ready to send."""
    async with registry.db.autocommit() as connection:
        app = (await live_app(connection, app_id)).number
        entries, last = await versions.newest_json(connection, app, before or versions.LAST + 1, VERSIONS_BYTES)
        if last and not before:  # released clients ask once, and need each version's digest to install it
            entries += f",{await versions.json_without_changelogs(connection, app, last, BARE_VERSIONS)}"
    more = f',"next_before":{last}' if last else ""
    return f'{{"versions":[{entries}]{more}}}'.encode()


async def bundle(registry: Registry, app_id: str, version: int | None) -> StoredBlob:
    async with registry.db.autocommit() as connection:
        row = await versions.live_bundle(connection, app_id, version)
    if row is None:
        raise no_such_app()
    if row.sha256 is None or row.size is None:
        raise NotFound("this app has no such version")
    if row.withdrawn:
        raise Gone(f"version {version} was withdrawn when the creator hid the app's workflow")
    return StoredBlob(row.sha256, row.size)


async def thumbnail(registry: Registry, app_id: str) -> StoredBlob:
    async with registry.db.autocommit() as connection:
        app = await live_app(connection, app_id)
    if app.thumbnail is None:
        raise NotFound("this app has no thumbnail")
    return StoredBlob(app.thumbnail, app.thumbnail_size)


async def sample(registry: Registry, app_id: str, digest: str) -> StoredBlob:
    async with registry.db.autocommit() as connection:
        named = await held_sample(connection, (await live_app(connection, app_id)).number, digest)
    if named.version is None:
        raise Gone("this sample was withdrawn with its version, when the creator hid the app's workflow")
    return StoredBlob(digest, named.size)


async def held_sample(connection: Connection, app: int, digest: str) -> samples.Named:
    found = await samples.named(connection, app, digest) if DIGEST.fullmatch(digest) else []
    if (named := next((named for named in found if named.held), None)) is None:
        raise NotFound("this app has no such sample")
    return named


async def example(registry: Registry, app_id: str, example_id: str, rendition: str) -> tuple[StoredBlob, str]:
    """With its media type."""
    async with registry.db.autocommit() as connection:
        shown = await of_app(connection, (await live_app(connection, app_id)).number)
    for stored in shown:
        for name, file in stored.files.items():
            if (stored.id, name) == (example_id, rendition):
                return StoredBlob(*file), examples.media_type(stored, name)
    raise NotFound("this app has no such example")


def chart_days(registry: Registry) -> range:
    today = registry.now() // engagement.DAY
    return range(today - CHART_DAYS + 1, today + 1)


async def activity(registry: Registry, app_id: str) -> list[Day]:
    """Stars that still stand, and runs, for each recent UTC day, oldest first."""
    days = chart_days(registry)
    async with registry.db.autocommit() as connection:
        app = await live_app(connection, app_id)
        totals = {day: counts for day, *counts in await engagement.daily_totals(connection, app.number, days[0])}
    epoch = datetime.date(1970, 1, 1)
    return [
        Day(day=(epoch + datetime.timedelta(day)).isoformat(), stars=stars, runs=runs)
        for day in days
        for stars, runs in [totals.get(day, [0, 0])]
    ]


async def sitemap_count(registry: Registry) -> int:
    async with registry.db.autocommit() as connection:
        return await apps.last_number(connection) // SITEMAP_SPAN + 1


async def sitemap(registry: Registry, part: int) -> list[cards.PublicSlug]:
    """The slug and time of update of each public app in one span of app numbers."""
    async with registry.db.autocommit() as connection:
        return await cards.public_slugs(connection, part * SITEMAP_SPAN, (part + 1) * SITEMAP_SPAN - 1)


async def live_app(connection: Connection, app_id: str) -> apps.LiveApp:
    if (app := await apps.find_live(connection, app_id)) is None:
        raise no_such_app()
    return app
