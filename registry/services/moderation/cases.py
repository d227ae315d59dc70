"""All that a moderator weighs before acting on an app."""

from collections import Counter
from dataclasses import dataclass

from ...media.metadata import media_type
from ...protocol.replies import OwnedApp, Reasons
from ...storage import creators, moderation, samples
from ...storage.database.connections import Connection
from ..catalogue import details, records
from ..catalogue.details import StoredBlob
from ..context import Registry
from . import reports

_APPS_SHOWN, _ENTRIES_SHOWN = 20, 50


@dataclass(frozen=True)
class CreatorRecord:
    id: str
    standing: creators.Creator
    handles: list[creators.Handle]
    statuses: Counter[str | None]  # of all their apps
    newest_apps: list[OwnedApp]
    reports: int  # open or not
    history: list[moderation.AuditRow]  # what moderators have done to them and their apps


@dataclass(frozen=True)
class Case:
    app: records.Record
    samples: list[str]  # by digest
    backlog: moderation.Backlog
    reasons: Reasons
    last_closed: moderation.Closed | None
    creator: CreatorRecord | None  # a mirrored app has none


async def read(registry: Registry, app_id: str, cursor: int = 0) -> Case:
    app = await records.read(registry, app_id)
    async with registry.db.autocommit() as connection:
        # Before the reasons are read, so that dismissing closes none that came later.
        backlog = await moderation.backlog(connection, app.row.number)
        closed = await moderation.last_closed(connection, app.row.number)
        creator = await _creator(connection, app.row.creator_id) if app.row.creator_id else None
        uploaded = await samples.held(connection, app.row.number)
    return Case(app, uploaded, backlog, await reports.reasons(registry, app_id, cursor), closed, creator)


async def sample(registry: Registry, app_id: str, digest: str) -> tuple[StoredBlob, str | None]:
    """With its media type. It is there for a moderator after a takedown too."""
    app = await records.read(registry, app_id)
    async with registry.db.autocommit() as connection:
        named = await details.held_sample(connection, app.row.number, digest)
    start = b"".join([chunk async for chunk in await registry.blobs.chunks(digest, range(16))])
    return StoredBlob(digest, named.size), media_type(start)


async def _creator(connection: Connection, creator_id: str) -> CreatorRecord:
    standing = await creators.find(connection, creator_id)
    assert standing is not None  # creators are never deleted
    own = await records.cards_of(connection, creator_id)
    return CreatorRecord(
        creator_id,
        standing,
        await creators.named(connection, creator_id),
        Counter(app.status for app in own),
        own[:_APPS_SHOWN],
        await moderation.count_reports_on(connection, creator_id),
        await moderation.moderators_entries(connection, [creator_id, *(app.id for app in own)], _ENTRIES_SHOWN),
    )
