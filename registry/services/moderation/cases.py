"""Gathers all that a moderator weighs before acting on an app."""

from collections import Counter
from dataclasses import dataclass

from ...media.metadata import media_type
from ...protocol.app_info import OwnedApp
from ...protocol.replies import AuditEntry, Reasons
from ...storage import creators, moderation, samples, versions
from ...storage.database.connections import Connection
from ..attachments.samples import find_uploaded
from ..catalogue import records
from ..catalogue.details import StoredBlob
from ..catalogue.rendering import outline
from ..catalogue.rendering.reach import ShownReach
from ..context import Registry
from . import audit, reports

_APPS_SHOWN = 20
_AUDIT_ENTRIES_SHOWN = 50
_CONTACTS_SHOWN = 200
_BYTES_THAT_TELL_A_TYPE = 16


@dataclass(frozen=True)
class CreatorRecord:
    id: str
    standing: creators.Creator
    handles: list[creators.Handle]
    statuses: Counter[str | None]  # of all their apps
    newest_apps: list[OwnedApp]
    reports: int  # open or not
    history: list[AuditEntry]  # what moderators have done to them and their apps


@dataclass(frozen=True)
class Case:
    """A Case is an app with its open reports and its creator's record."""

    app: records.AppRecord
    samples: list[str]  # by digest
    backlog: moderation.Backlog
    reasons: Reasons
    last_closed: moderation.Closed | None
    creator: CreatorRecord | None  # a mirrored app has none
    reach: ShownReach | None
    to_answer: list[moderation.ClosedReport]  # the closed reports that still have their contact
    next_app_id: str | None  # in the queue


async def read(registry: Registry, app_id: str, cursor: int = 0) -> Case:
    app = await records.read(registry, app_id)
    async with registry.db.autocommit() as connection:
        # Before the reasons are read, so that dismissing closes none that came later.
        backlog = await moderation.backlog(connection, app.row.number)
        last_closed = await moderation.last_closed(connection, app.row.number)
        to_answer = await moderation.closed_with_contact(connection, app.row.number, _CONTACTS_SHOWN)
        next_app_id = await moderation.next_reported(connection, app.row.number)
        creator = None
        if app.row.creator_id:
            creator = await _creator_record(connection, app.row.creator_id)
        sample_digests = await samples.held(connection, app.row.number)
        stored_outline = await versions.stored_outline(connection, app.row.number, app.row.version)
    reach = None
    if stored_outline:
        reach = outline.read(stored_outline)[0].reach
    reasons = await reports.reasons(registry, app_id, cursor)
    return Case(app, sample_digests, backlog, reasons, last_closed, creator, reach, to_answer, next_app_id)


async def sample(registry: Registry, app_id: str, digest: str) -> tuple[StoredBlob, str | None]:
    """Return a sample and its media type. A moderator can see it after a takedown too."""
    app = await records.read(registry, app_id)
    async with registry.db.autocommit() as connection:
        uploaded = await find_uploaded(connection, app.row.number, digest)
    start = await registry.blobs.get(digest, most=_BYTES_THAT_TELL_A_TYPE)
    return StoredBlob(digest, uploaded.size), media_type(start)


async def _creator_record(connection: Connection, creator_id: str) -> CreatorRecord:
    standing = await creators.find(connection, creator_id)
    assert standing is not None  # creators are never deleted
    their_apps = await records.cards_of(connection, creator_id)
    audit_subjects = [creator_id] + [app.id for app in their_apps]
    history = await moderation.moderators_entries(connection, audit_subjects, _AUDIT_ENTRIES_SHOWN)
    return CreatorRecord(
        id=creator_id,
        standing=standing,
        handles=await creators.named(connection, creator_id),
        statuses=Counter("erased" if isinstance(app, records.ErasedCard) else app.status for app in their_apps),
        newest_apps=their_apps[:_APPS_SHOWN],
        reports=await moderation.count_reports_on(connection, creator_id),
        history=await audit.with_names(connection, history),
    )
