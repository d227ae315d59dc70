"""What the site's pages show of an app. A version that is not derived yet gets a plainer form of it."""

import json
from dataclasses import dataclass
from typing import NamedTuple

from ...protocol.replies import App, Example
from ...storage import examples as stored_examples
from ...storage import pages
from ..context import Registry
from ..errors import no_such_app
from . import details, examples
from .engagement import key_hash
from .rendering import markdown, outline

_STARS_A_PAGE = 48


class Said(NamedTuple):
    """A creator's text."""

    text: str
    language: str  # empty for the original, whose language nobody has stated


@dataclass(frozen=True)
class AppPage:
    app: pages.AppPageRow
    name: Said
    summary: Said
    description_html: Said
    examples: list[Example]
    days: range  # of its chart


@dataclass(frozen=True)
class Tile:
    app: App
    name: Said
    summary: Said
    credits: bool
    makes: str | None


async def read(registry: Registry, slug: str, star_key: str | None, language: str) -> AppPage:
    """By any slug that the app ever had."""
    days = details.chart_days(registry)
    async with registry.db.autocommit() as connection:
        app = await pages.app_page(connection, slug, key_hash(star_key) if star_key else b"", days, language)
    if app is None:
        raise no_such_app()
    if app.description is not None:
        text = markdown.as_typed(app.description)
        app = app._replace(summary=text.summary, description_html=text.html)
    if app.detail is not None:
        app = app._replace(outline=outline.write(json.loads(app.detail)))
    translated = json.loads(app.translated or "{}")
    return AppPage(
        app,
        _said(app.name, translated.get("name"), language),
        _said(app.summary, translated.get("summary"), language),
        _said(app.description_html, translated.get("html"), language),
        examples.shown(app.id, stored_examples.from_json(app.examples)),
        days,
    )


async def tile_rows(registry: Registry, app_ids: list[str], language: str, nsfw: bool) -> list[pages.TileRow]:
    if not app_ids:
        return []
    async with registry.db.autocommit() as connection:
        return await pages.tiles(connection, app_ids, language, nsfw)


def tile(row: pages.TileRow, language: str) -> Tile:
    app = App.model_validate(json.loads(row.card) | {"stars": row.stars, "runs": row.runs})
    summary = markdown.summarise(app.description) if row.summary is None else row.summary
    name = _said(app.name, row.translated_name, language)
    return Tile(app, name, _said(summary, row.translated_summary, language), bool(row.credits), row.makes)


async def starred(registry: Registry, star_key: str, nsfw: bool, skip: int) -> tuple[list[str], int | None]:
    """The ids of a page of them, and how many to skip for the next."""
    async with registry.db.autocommit() as connection:
        ids = await pages.starred_ids(connection, key_hash(star_key), nsfw, skip, _STARS_A_PAGE + 1)
    return ids[:_STARS_A_PAGE], skip + _STARS_A_PAGE if len(ids) > _STARS_A_PAGE else None


async def later_handle(registry: Registry, handle: str) -> str | None:
    async with registry.db.autocommit() as connection:
        return await pages.later_handle(connection, handle)


def _said(original: str | None, translation: str | None, language: str) -> Said:
    return Said(translation, language) if translation else Said(original or "", "")
