"""This module reads what the site's pages show of an app. A version that is not derived yet gets a plainer form."""

import json
from dataclasses import dataclass
from typing import NamedTuple

from ...protocol.app_info import App, BasedOn, Example
from ...storage import credits, pages, versions
from ...storage import examples as stored_examples
from ..context import Registry
from ..errors import no_such_app
from . import details, examples
from .engagement import key_hash
from .rendering import markdown, outline

_STARS_A_PAGE = 48
_REMIXES_SHOWN = 12


class LocalisedText(NamedTuple):
    """A LocalisedText is a creator's text, in the reader's language if the creator has translated it."""

    text: str
    language: str  # empty for the original, whose language nobody has stated


@dataclass(frozen=True)
class AppPage:
    app: pages.AppPageRow
    name: LocalisedText
    summary: LocalisedText
    description_html: LocalisedText
    examples: list[Example]
    days: range  # of its chart
    based_on: BasedOn | None


@dataclass(frozen=True)
class Tile:
    """A Tile is an app's card in a grid."""

    app: App
    name: LocalisedText
    summary: LocalisedText
    credits: bool
    makes: str | None


async def read(registry: Registry, slug: str, star_key: str | None, language: str, nsfw: bool = False) -> AppPage:
    """Read an app's page, by any slug that the app ever had."""
    days = details.chart_days(registry)
    star_hash = key_hash(star_key) if star_key else b""
    if star_key:  # a replica may lack a star that was given just now
        async with registry.db.autocommit() as connection:
            app = await pages.app_page(connection, slug, star_hash, days, language, nsfw)
    else:
        app = await registry.read(pages.app_page, slug, star_hash, days, language, nsfw)
    if app is None:
        raise no_such_app()
    if app.description is not None:
        text = markdown.as_typed(app.description)
        app = app._replace(summary=text.summary, description_html=text.html)
    if app.detail is not None:
        app = app._replace(outline=outline.write(versions.read_detail(app.detail)))
    translated = json.loads(app.translated or "{}")
    return AppPage(
        app,
        _localised(app.name, translated.get("name"), language),
        _localised(app.summary, translated.get("summary"), language),
        _localised(app.description_html, translated.get("html"), language),
        examples.shown(app.id, stored_examples.from_json(app.examples)),
        days,
        BasedOn.model_validate_json(app.based_on) if app.based_on else None,
    )


async def remixes(registry: Registry, app: pages.AppPageRow, nsfw: bool) -> list[str]:
    """Return the ids of the apps that the page shows as based on this one."""
    if not app.has_remixes:
        return []
    return await registry.read(credits.made_from, app.id, nsfw, _REMIXES_SHOWN)


async def tile_rows(registry: Registry, app_ids: list[str], language: str, nsfw: bool) -> list[pages.TileRow]:
    if not app_ids:
        return []
    return await registry.read(pages.tiles, app_ids, language, nsfw)


def tile(row: pages.TileRow, language: str) -> Tile:
    app = App.model_validate(json.loads(row.card) | {"stars": row.stars, "runs": row.runs})
    summary = row.summary
    if summary is None:
        summary = markdown.summarise(app.description)
    name = _localised(app.name, row.translated_name, language)
    return Tile(app, name, _localised(summary, row.translated_summary, language), bool(row.credits), row.makes)


async def starred(registry: Registry, star_key: str, nsfw: bool, skip: int) -> tuple[list[str], int | None]:
    """Return the ids of a page of the apps that this key has starred, and how many to skip for the next page."""
    async with registry.db.autocommit() as connection:
        ids = await pages.starred_ids(connection, key_hash(star_key), nsfw, skip, _STARS_A_PAGE + 1)
    if len(ids) <= _STARS_A_PAGE:
        return ids, None
    return ids[:_STARS_A_PAGE], skip + _STARS_A_PAGE


async def later_handle(registry: Registry, handle: str) -> str | None:
    return await registry.read(pages.later_handle, handle)


def _localised(original: str | None, translation: str | None, language: str) -> LocalisedText:
    if translation:
        return LocalisedText(translation, language)
    return LocalisedText(original or "", "")
