"""This module reads one listed app: its detail, versions, bundle and activity. It also reads the sitemap."""

import datetime
import json
from dataclasses import dataclass

from ...bundle.errors import NotFound
from ...bundle.fields import UUID
from ...protocol.app_info import Detail
from ...protocol.replies import Day
from ...storage import apps, cards, engagement, versions
from ...storage.database.connections import Connection
from ..context import Registry
from ..errors import Gone, no_such_app
from ..slugs import SLUG
from . import card_json

CHART_DAYS = 30
SITEMAP_SPAN = 10_000
VERSIONS_BYTES = 512 * 1024


@dataclass(frozen=True)
class StoredBlob:
    """A StoredBlob is what is needed to send a file from the blob store."""

    digest: str
    size: int


def app_id(text: str) -> str:
    """Read an app's id from a URL. One that is malformed names no app."""
    if not UUID.fullmatch(text):
        raise no_such_app()
    return text.lower()


async def detail(registry: Registry, ref: str) -> Detail:
    return Detail.model_validate(json.loads(await detail_json(registry, ref)))


async def detail_json(registry: Registry, ref: str) -> bytes:
    """Return a `Detail` as JSON. `ref` is the app's id, or any slug that it ever had."""
    slug = ref.lower()
    if SLUG.fullmatch(slug):
        row = await registry.read(cards.detail_by_slug, slug)
    else:
        row = await registry.read(cards.detail_by_id, app_id(ref))
    if row is None:
        raise no_such_app()
    return card_json.detail(row)


async def versions_json(registry: Registry, app_id: str, before: int | None) -> bytes:
    """Return one page of an app's `Versions` as JSON."""
    app = await registry.read(live_app, app_id)
    page = await registry.read(versions.newest_json, app.number, before or versions.LAST + 1, VERSIONS_BYTES)
    next_before = f',"next_before":{page.last}' if page.last else ""
    return f'{{"versions":[{page.entries}]{next_before}}}'.encode()


async def bundle(registry: Registry, app_id: str, version: int | None) -> StoredBlob:
    row = await registry.read(versions.live_bundle, app_id, version)
    if row is None:
        raise no_such_app()
    if row.sha256 is None or row.size is None:
        raise NotFound("this app has no such version")
    if row.withdrawn:
        raise Gone(f"version {version} was withdrawn when the creator hid the app's workflow")
    return StoredBlob(row.sha256, row.size)


def chart_days(registry: Registry) -> range:
    """Return the UTC days that an app's chart shows, counted from 1970."""
    today = registry.now() // engagement.DAY
    return range(today - CHART_DAYS + 1, today + 1)


async def activity(registry: Registry, app_id: str) -> list[Day]:
    """Return the stars that still stand, and the runs, for each recent UTC day, oldest first."""
    days = chart_days(registry)
    app = await registry.read(live_app, app_id)
    active_days = await registry.read(engagement.daily_totals, app.number, days[0])
    counts = {totals.day: (totals.stars, totals.runs) for totals in active_days}
    epoch = datetime.date(1970, 1, 1)
    entries = []
    for day in days:
        stars, runs = counts.get(day, (0, 0))
        date = epoch + datetime.timedelta(day)
        entries.append(Day(day=date.isoformat(), stars=stars, runs=runs))
    return entries


async def sitemap_count(registry: Registry) -> int:
    return await registry.read(apps.last_number) // SITEMAP_SPAN + 1


async def sitemap(registry: Registry, part: int) -> list[cards.PublicSlug]:
    """Return the slug and time of update of each public app in one span of app numbers."""
    return await registry.read(cards.public_slugs, part * SITEMAP_SPAN, (part + 1) * SITEMAP_SPAN - 1)


async def live_app(connection: Connection, app_id: str) -> apps.LiveApp:
    app = await apps.find_live(connection, app_id)
    if app is None:
        raise no_such_app()
    return app
