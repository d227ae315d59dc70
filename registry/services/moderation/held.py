"""Lists the apps that are held for review."""

from ...protocol.moderation import HeldApps
from ...storage import cards, moderation
from ..catalogue.card_json import owned_app
from ..context import Registry

PAGE = 200


async def waiting(registry: Registry, cursor: int = 0) -> HeldApps:
    """Return a page of the held apps, the oldest first."""
    async with registry.db.autocommit() as connection:
        numbers = await moderation.held_apps(connection, cursor, PAGE + 1)
        rows = await cards.owned_among(connection, numbers[:PAGE])
    page = HeldApps(apps=[owned_app(row) for row in reversed(rows)])
    if len(numbers) > PAGE:
        page.next_cursor = str(numbers[PAGE - 1])
    return page
