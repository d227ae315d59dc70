"""What the site's pages show of an app. A version that is not derived yet gets a plainer form of it."""

import json
from dataclasses import dataclass

from ...protocol.replies import App
from ...storage import pages
from ..context import Registry
from ..errors import no_such_app
from . import details
from .engagement import key_hash
from .rendering import markdown, sections


@dataclass(frozen=True)
class AppPage:
    app: pages.AppPageRow
    days: range  # of its chart


async def read(registry: Registry, slug: str, star_key: str | None) -> AppPage:
    """By any slug that the app ever had."""
    days = details.chart_days(registry)
    async with registry.db.autocommit() as connection:
        app = await pages.app_page(connection, slug, key_hash(star_key) if star_key else b"", days)
    if app is None:
        raise no_such_app()
    if app.description is not None:
        text = markdown.as_typed(app.description)
        app = app._replace(summary=text.summary, description_html=text.html)
    if app.detail is not None:
        detail = json.loads(app.detail)
        app = app._replace(form_html=sections.form_html(detail), needs_html=sections.needs_html(detail))
    return AppPage(app, days)


async def summaries(registry: Registry, apps: list[App]) -> dict[str, str]:
    """The start of each description as plain text, by app id."""
    if not apps:
        return {}
    async with registry.db.autocommit() as connection:
        stored = await pages.summaries(connection, [app.id for app in apps])
    return {app.id: stored[app.id] if app.id in stored else markdown.summarise(app.description) for app in apps}
