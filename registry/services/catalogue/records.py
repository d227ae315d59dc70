"""An app in any state, for its creator and for moderators. Whoever calls this has checked that they may see it."""

from dataclasses import dataclass

from ...bundle.errors import NotFound
from ...protocol.examples import grouped
from ...protocol.replies import OwnedApp, Version
from ...storage import apps, cards, engagement, examples, moderation, versions
from ...storage.database.connections import Connection
from ...storage.examples import Stored
from ..context import Registry
from ..errors import no_such_app
from . import card_json, details
from .details import StoredBlob
from .examples import media_type


@dataclass(frozen=True)
class Record:
    row: apps.AppRow
    card: OwnedApp
    examples: list[Stored]
    days: list[engagement.DayTotals]  # of `details.chart_days`
    nsfw_reason: str  # a moderator's

    @property
    def example_groups(self) -> list[list[Stored]]:
        return grouped(self.examples)

    def file(self, name: str) -> tuple[StoredBlob, str]:
        """Its `thumbnail`, or a file of its examples by its digest. With the media type."""
        if name == "thumbnail" and self.row.thumbnail:
            return StoredBlob(self.row.thumbnail, self.row.thumbnail_size), "image/webp"
        for example in self.examples:
            for rendition, file in example.files.items():
                if file.digest == name:
                    return StoredBlob(*file), media_type(example, rendition)
        raise NotFound("this app has no such picture")


async def read(registry: Registry, app_id: str) -> Record:
    async with registry.db.snapshot() as snapshot:
        if (app := await apps.find(snapshot, app_id)) is None:
            raise no_such_app()
        if (found := await cards.owned(snapshot, app.number)) is None and not app.erased:
            raise no_such_app()
        card = card_json.owned_app(found) if found else _erased(app)
        return Record(
            app,
            card,
            await examples.of_app(snapshot, app.number),
            await engagement.daily_totals(snapshot, app.number, details.chart_days(registry)[0]),
            await moderation.last_detail(snapshot, app_id, "mark-nsfw") if card.marked_nsfw else "",
        )


async def cards_of(connection: Connection, creator_id: str) -> list[OwnedApp]:
    """Newest first, and then what is left of erased apps."""
    kept = map(card_json.owned_app, await cards.owned_by(connection, creator_id))
    return [*kept, *map(_erased, await apps.erased_of(connection, creator_id))]


def _erased(app: apps.AppRow) -> OwnedApp:
    left = {"id": app.id, "slug": app.slug, "name": app.slug, "version": app.version, "creator_id": app.creator_id}
    return OwnedApp.model_validate(left | {"status": "removed", "reason": app.takedown_reason})


async def versions_of(registry: Registry, record: Record) -> list[Version]:
    async with registry.db.autocommit() as connection:
        return await versions.of_app(connection, record.row.number)
