"""Fragments are parts of pages that follow wholly from their arguments, and so are kept once they are rendered."""

from functools import lru_cache
from typing import NamedTuple

from markupsafe import Markup

from ..services.catalogue import app_page
from ..services.catalogue.rendering import outline
from ..services.context import Registry
from ..storage.pages import TileRow
from .rendering import templates
from .visitor import Visitor


class Sections(NamedTuple):
    glance: Markup
    reach: Markup
    needs: Markup
    form: Markup
    makes: str | None


async def cards(registry: Registry, app_ids: list[str], visitor: Visitor) -> list[Markup]:
    """Render the cards of those apps that the visitor may see."""
    rows = await app_page.tile_rows(registry, app_ids, visitor.language, visitor.nsfw)
    return [_card(row, visitor.language) for row in rows]


@lru_cache(maxsize=1_024)
def _card(row: TileRow, language: str) -> Markup:
    return _render("parts/card.html", language, **vars(app_page.tile(row, language)))


def render_sections(stored_outline: str, download_size: int | None, language: str) -> Sections:
    """Render what an app's page shows of its outline. `download_size` is the card's, which a creator may state."""
    app, stated = outline.read(stored_outline)
    app.download_size = download_size or app.download_size
    return Sections(
        glance=_render("app/glance.html", language, app=app, stated=stated),
        reach=_render("app/reach.html", language, app=app),
        needs=_render("app/needs.html", language, app=app, stated=stated),
        form=_render("app/form.html", language, app=app, stated=stated),
        makes=app.makes[0] if app.makes else None,
    )


sections = lru_cache(maxsize=512)(render_sections)


def _render(template: str, language: str, **values: object) -> Markup:
    return Markup(templates(language).get_template(template).render(values))
