"""Parts of pages that follow wholly from their arguments, and are kept once they are rendered."""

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
    needs: Markup
    form: Markup
    makes: str | None


async def cards(registry: Registry, app_ids: list[str], visitor: Visitor) -> list[Markup]:
    """Of those that the visitor may see."""
    rows = await app_page.tile_rows(registry, app_ids, visitor.language, visitor.nsfw)
    return [_card(row, visitor.language) for row in rows]


@lru_cache(maxsize=1_024)
def _card(row: TileRow, language: str) -> Markup:
    return _render("parts/card.html", language, **vars(app_page.tile(row, language)))


def render_sections(stored_outline: str, download_size: int | None, language: str) -> Sections:
    """`download_size` is the card's, which a creator may have stated."""
    app = outline.read(stored_outline)
    app.download_size = download_size or app.download_size
    glance, needs, form = (_render(f"app/{name}.html", language, app=app) for name in ("glance", "needs", "form"))
    return Sections(glance, needs, form, next(iter(app.makes), None))


sections = lru_cache(maxsize=512)(render_sections)


def _render(template: str, language: str, **values: object) -> Markup:
    return Markup(templates(language).get_template(template).render(values))
