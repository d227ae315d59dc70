"""Reading one app."""

import datetime
import json
from dataclasses import dataclass

from ...bundle.errors import NotFound
from ...bundle.fields import UUID
from ...storage import apps, cards, engagement
from ...storage.database.connections import Connection, Record
from ..context import Registry
from ..errors import Gone, no_such_app
from . import replies
from .naming import SLUG

CHART_DAYS = 30
SITEMAP_SPAN = 10_000


@dataclass(frozen=True)
class StoredBlob:
    digest: str
    size: int


def app_id(text: str) -> str:
    """An id from a URL. One that is malformed names no app."""
    if not UUID.fullmatch(text):
        raise no_such_app()
    return text.lower()


async def detail(registry: Registry, ref: str) -> replies.Detail:
    """By id, or by any slug that the app ever had."""
    by = {"slug": ref.lower()} if SLUG.fullmatch(ref.lower()) else {"id": app_id(ref)}
    async with registry.db.autocommit() as connection:
        row = await cards.detail(connection, **by)
    if row is None:
        raise no_such_app()
    stored = json.loads(row.detail)
    return {
        **replies.card(row),
        "license": row.license or None,
        "inputs": stored["inputs"],
        "outputs": stored["outputs"],
        "requirements": stored["requirements"],
    }


async def versions(registry: Registry, app_id: str) -> list[replies.Version]:
    async with registry.db.autocommit() as connection:
        app = await live_app(connection, app_id)
        return [replies.version(row) for row in await apps.versions(connection, app.number)]


async def bundle(registry: Registry, app_id: str, version: int | None) -> StoredBlob:
    async with registry.db.autocommit() as connection:
        row = await cards.bundle(connection, app_id, version)
    if row is None:
        raise no_such_app()
    if row.sha256 is None:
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


async def activity(registry: Registry, app_id: str) -> list[replies.Day]:
    """Stars that still stand, and runs, for each recent UTC day, oldest first."""
    today = registry.now() // engagement.DAY
    days = range(today - CHART_DAYS + 1, today + 1)
    async with registry.db.autocommit() as connection:
        app = await live_app(connection, app_id)
        totals = {day: counts for day, *counts in await engagement.daily_totals(connection, app.number, days[0])}
    epoch = datetime.date(1970, 1, 1)
    return [
        replies.Day(day=(epoch + datetime.timedelta(day)).isoformat(), stars=stars, runs=runs)
        for day in days
        for stars, runs in [totals.get(day, [0, 0])]
    ]


async def sitemap_count(registry: Registry) -> int:
    async with registry.db.autocommit() as connection:
        return await cards.last_number(connection) // SITEMAP_SPAN + 1


async def sitemap(registry: Registry, part: int) -> list[tuple[str, int]]:
    """The slug and time of update of each public app in one span of app numbers."""
    async with registry.db.autocommit() as connection:
        found = await cards.public_slugs(connection, part * SITEMAP_SPAN, (part + 1) * SITEMAP_SPAN - 1)
    return [(slug, updated_at) for slug, updated_at in found]


async def live_app(connection: Connection, app_id: str) -> Record:
    if (app := await cards.live_app(connection, app_id)) is None:
        raise no_such_app()
    return app
