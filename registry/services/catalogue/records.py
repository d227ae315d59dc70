"""This module reads an app in any state, for its creator and for moderators. The caller checks that they may see it."""

from dataclasses import dataclass
from typing import ClassVar

from ...bundle.errors import NotFound
from ...protocol.app_info import OwnedApp
from ...protocol.examples import grouped
from ...protocol.replies import Version
from ...storage import apps, cards, engagement, examples, moderation, versions
from ...storage.database.connections import Connection
from ...storage.examples import StoredExample
from ..context import Registry
from ..errors import no_such_app
from . import card_json, details
from .details import StoredBlob
from .examples import media_type


class ErasedCard(OwnedApp):
    """An ErasedCard is what is left of an erased app. Pages tell it from a takedown, whose status it shares."""

    is_erased: ClassVar[bool] = True


@dataclass(frozen=True)
class AppRecord:
    """An AppRecord has what the dashboard and the moderators' pages show of an app."""

    row: apps.AppRow
    card: OwnedApp
    examples: list[StoredExample]
    days: list[engagement.DayTotals]  # of `details.chart_days`
    nsfw_reason: str  # a moderator's

    @property
    def example_groups(self) -> list[list[StoredExample]]:
        return grouped(self.examples)

    def file(self, name: str) -> tuple[StoredBlob, str]:
        """Return the app's `thumbnail`, or a file of its examples by its digest, with the media type."""
        if name == "thumbnail" and self.row.thumbnail:
            return StoredBlob(self.row.thumbnail, self.row.thumbnail_size), "image/webp"
        for example in self.examples:
            for rendition, file in example.files.items():
                if file.digest == name:
                    return StoredBlob(*file), media_type(example, rendition)
        raise NotFound("this app has no such picture")


async def read(registry: Registry, app_id: str) -> AppRecord:
    async with registry.db.snapshot() as snapshot:
        app = await apps.find(snapshot, app_id)
        if app is None:
            raise no_such_app()
        card = await _card(snapshot, app)
        app_examples = await examples.of_app(snapshot, app.number)
        days = await engagement.daily_totals(snapshot, app.number, details.chart_days(registry)[0])
        nsfw_reason = ""
        if card.marked_nsfw:
            nsfw_reason = await moderation.last_detail(snapshot, app_id, "mark-nsfw")
    return AppRecord(app, card, app_examples, days, nsfw_reason)


async def _card(connection: Connection, app: apps.AppRow) -> OwnedApp:
    row = await cards.owned(connection, app.number)
    if row is not None:
        return card_json.owned_app(row)
    if app.erased:
        return _erased_card(app)
    raise no_such_app()


async def cards_of(connection: Connection, creator_id: str) -> list[OwnedApp]:
    """Return a creator's apps, newest first, and then what is left of their erased ones."""
    kept = [card_json.owned_app(row) for row in await cards.owned_by(connection, creator_id)]
    erased = [_erased_card(app) for app in await apps.erased_of(connection, creator_id)]
    return kept + erased


def _erased_card(app: apps.AppRow) -> OwnedApp:
    return ErasedCard(
        id=app.id,
        slug=app.slug,
        name=app.slug,
        version=app.version,
        creator_id=app.creator_id,
        status="removed",
        reason=app.takedown_reason,
    )


async def versions_of(registry: Registry, record: AppRecord) -> list[Version]:
    async with registry.db.autocommit() as connection:
        return await versions.of_app(connection, record.row.number)
