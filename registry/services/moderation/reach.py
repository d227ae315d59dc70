"""Lists the apps that reach beyond ComfyUI's own folders, for moderators to look through."""

from ...protocol.replies import AppsWithReach
from ...storage import cards, moderation
from ..catalogue.card_json import owned_app
from ..context import Registry

PAGE = 200


async def apps_with_reach(registry: Registry, cursor: int | None = None) -> AppsWithReach:
    """Return a page of the listed apps whose latest version has reach, the newest first."""
    async with registry.db.autocommit() as connection:
        numbers = await moderation.apps_with_reach(connection, cursor, PAGE + 1)
        rows = await cards.owned_among(connection, numbers[:PAGE])
    page = AppsWithReach(apps=[owned_app(row) for row in rows])
    if len(numbers) > PAGE:
        page.next_cursor = str(numbers[PAGE - 1])
    return page
