"""All that a moderator weighs before acting on an app."""

from collections import Counter
from dataclasses import dataclass

from ...protocol.replies import OwnedApp, Reasons
from ...storage import creators, moderation
from ...storage.database.connections import Connection
from ..catalogue import records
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
    return Case(app, backlog, await reports.reasons(registry, app_id, cursor), closed, creator)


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
