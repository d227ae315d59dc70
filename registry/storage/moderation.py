"""Reports, the blocklist and the audit log."""

import re
from typing import NamedTuple

from ..protocol.reports import GRAVE_KINDS, ReportKind
from ..protocol.requests import BlockKind
from .database.connections import Connection, column, columns_of, execute, row, rows, scalar

_LAST_ID = 2**63 - 1
_REPEAT_SECONDS = 60
_CONTACTS_A_REASON = 20
# The queue is in the order of this, then of the most reports, then of the oldest app.
_URGENCY = "min(coalesce(array_position(CAST(:grave AS text[]), kind), 99))"


class OpenReports(NamedTuple):
    app: int
    total: int
    first_at: int
    last_at: int
    kinds: list[ReportKind]
    reason_count: int
    reasons: list[str]


class OpenReason(NamedTuple):
    first_id: int
    reason: str
    total: int
    first_at: int
    last_at: int
    kinds: list[ReportKind]
    contacts: list[str]


class ClosedReport(NamedTuple):
    reason: str
    contact: str


class Backlog(NamedTuple):
    total: int
    oldest_at: int | None
    newest: int | None  # its id


class Closed(NamedTuple):
    resolved_at: int
    total: int


class BlockRow(NamedTuple):
    kind: BlockKind
    name: str
    reason: str


class AuditRow(NamedTuple):
    id: int
    created_at: int
    actor: str
    action: str
    subject: str
    detail: str


async def add_report(
    connection: Connection, app: int, reason: str, now: int, kind: ReportKind = "other", contact: str = ""
) -> None:
    sql = """INSERT INTO reports (app, reason, created_at, kind, contact)
             VALUES (:app, :reason, :now, :kind, nullif(:contact, ''))"""
    await execute(connection, sql, app=app, reason=reason, now=now, kind=kind, contact=contact)


async def forget_contacts(connection: Connection, closed_before: int) -> None:
    sql = "UPDATE reports SET contact = NULL WHERE contact IS NOT NULL AND resolved_at <= :time"
    await execute(connection, sql, time=closed_before)


async def closed_with_contact(connection: Connection, app: int, limit: int) -> list[ClosedReport]:
    sql = """SELECT reason, contact FROM reports WHERE contact IS NOT NULL AND resolved_at IS NOT NULL AND app = :app
             ORDER BY id DESC LIMIT :limit"""
    return await rows(connection, ClosedReport, sql, app=app, limit=limit)


def _folded(app: str) -> str:
    """Return a query for an app's open reports, with a row for each distinct reason."""
    return f"""SELECT min(id) AS first_id, btrim(reason, E' \\t\\n') AS reason, count(*) AS total,
                      min(created_at) AS first_at, max(created_at) AS last_at, array_agg(DISTINCT kind) AS kinds,
                      coalesce((array_agg(contact ORDER BY id) FILTER (WHERE contact IS NOT NULL))
                               [1:{_CONTACTS_A_REASON}], '{{}}') AS contacts
               FROM reports WHERE app = {app} AND resolved_at IS NULL GROUP BY 2"""


async def open_reports(connection: Connection, skip: int, limit: int, reasons: int) -> list[OpenReports]:
    """Return a row for each app, the gravest first, with its first reasons, which later reports cannot push out."""
    return await rows(
        connection,
        OpenReports,
        f"""SELECT app, total, first_at, last_at, kinds, given.* FROM (
                SELECT app, count(*) AS total, min(created_at) AS first_at, max(created_at) AS last_at,
                       array_agg(DISTINCT kind) AS kinds, {_URGENCY} AS urgency
                FROM reports WHERE resolved_at IS NULL
                GROUP BY app ORDER BY urgency, total DESC, app OFFSET :skip LIMIT :limit
            ) queue, LATERAL (
                SELECT count(*) AS reason_count, coalesce(
                           array_agg(reason ORDER BY first_id DESC) FILTER (WHERE place <= :reasons), '{{}}') AS reasons
                FROM (SELECT *, row_number() OVER (ORDER BY first_id) AS place
                      FROM ({_folded("queue.app")}) folded WHERE reason <> '') placed
            ) given ORDER BY urgency, total DESC, app""",
        grave=GRAVE_KINDS,
        skip=skip,
        limit=limit,
        reasons=reasons,
    )


async def next_reported(connection: Connection, app: int) -> str | None:
    """Return the id of the app that follows this one in the queue, or followed it until its reports were closed."""
    sql = f"""WITH here AS (
                  SELECT {_URGENCY} AS urgency, count(*) AS total FROM reports WHERE app = :app
                  GROUP BY resolved_at ORDER BY resolved_at DESC NULLS FIRST LIMIT 1
              ), queue AS (
                  SELECT app, {_URGENCY} AS urgency, count(*) AS total FROM reports
                  WHERE resolved_at IS NULL GROUP BY app
              )
              SELECT a.id FROM queue q JOIN apps a ON a.number = q.app JOIN cards USING (app) LEFT JOIN here ON true
              WHERE here.total IS NULL OR (q.urgency, -q.total, q.app) > (here.urgency, -here.total, :app)
              ORDER BY q.urgency, q.total DESC, q.app LIMIT 1"""
    app_id: str | None = await scalar(connection, sql, app=app, grave=GRAVE_KINDS)
    return app_id


async def open_reasons(connection: Connection, app: int, after: int, limit: int) -> list[OpenReason]:
    sql = f"SELECT * FROM ({_folded(':app')}) folded WHERE first_id > :after ORDER BY first_id LIMIT :limit"
    return await rows(connection, OpenReason, sql, app=app, after=after, limit=limit)


async def backlog(connection: Connection, app: int | None = None) -> Backlog:
    """Count the open reports of one app, or of all."""
    sql = """SELECT count(*) AS total, min(created_at) AS oldest_at, max(id) AS newest FROM reports
             WHERE resolved_at IS NULL"""
    if app is not None:
        sql += " AND app = :app"
    (totals,) = await rows(connection, Backlog, sql, app=app)
    return totals


async def resolve_reports(transaction: Connection, app: int, now: int, up_to: int | None = None) -> int:
    sql = "UPDATE reports SET resolved_at = :now WHERE app = :app AND resolved_at IS NULL AND id <= :last"
    return await execute(transaction, sql, app=app, now=now, last=up_to or _LAST_ID)


async def last_closed(connection: Connection, app: int) -> Closed | None:
    """Return when an app's reports were last closed, and how many were."""
    sql = """SELECT resolved_at, count(*) AS total FROM reports WHERE app = :app AND resolved_at IS NOT NULL
             GROUP BY 1 ORDER BY 1 DESC LIMIT 1"""
    return await row(connection, Closed, sql, app=app)


async def reopen_reports(transaction: Connection, app: int, resolved_at: int) -> int:
    sql = "UPDATE reports SET resolved_at = NULL, clearance = NULL WHERE app = :app AND resolved_at = :time"
    return await execute(transaction, sql, app=app, time=resolved_at)


async def count_reports_on(connection: Connection, creator_id: str) -> int:
    sql = "SELECT count(*) FROM reports r JOIN apps a ON a.number = r.app WHERE a.creator_id = :id"
    return int(await scalar(connection, sql, id=creator_id))


async def apps_with_reach(connection: Connection, before: int | None, limit: int) -> list[int]:
    """Return the numbers of the listed apps whose latest version has reach, the newest first."""
    sql = """SELECT a.number FROM apps a JOIN versions v ON v.app = a.number AND v.version = a.version
             WHERE a.status = 'live' AND a.number < :before AND cardinality(v.reach) > 0
             ORDER BY a.number DESC LIMIT :limit"""
    return await column(connection, sql, before=before or _LAST_ID, limit=limit)


async def held_apps(connection: Connection, after: int, limit: int) -> list[int]:
    sql = "SELECT number FROM apps WHERE status = 'held' AND number > :after ORDER BY number LIMIT :limit"
    return await column(connection, sql, after=after, limit=limit)


async def block(transaction: Connection, kind: BlockKind, name: str, reason: str, now: int) -> None:
    await execute(
        transaction,
        """INSERT INTO blocklist (kind, name, reason, created_at) VALUES (:kind, :name, :reason, :now)
           ON CONFLICT (kind, name) DO UPDATE SET reason = excluded.reason""",
        kind=kind,
        name=name,
        reason=reason,
        now=now,
    )


async def unblock(transaction: Connection, kind: BlockKind, name: str) -> bool:
    sql = "DELETE FROM blocklist WHERE kind = :kind AND name = :name"
    return await execute(transaction, sql, kind=kind, name=name) == 1


async def blocklist(connection: Connection) -> list[BlockRow]:
    return await rows(connection, BlockRow, "SELECT kind, name, reason FROM blocklist ORDER BY kind, name")


async def first_blocked(connection: Connection, packs: list[str], classes: list[str]) -> BlockRow | None:
    return await row(
        connection,
        BlockRow,
        """SELECT kind, name, reason FROM blocklist
           WHERE (kind = 'pack' AND name = ANY(:packs)) OR (kind = 'class' AND name = ANY(:classes)) LIMIT 1""",
        packs=packs,
        classes=classes,
    )


async def audit(transaction: Connection, now: int, actor: str, action: str, subject: str, detail: str = "") -> None:
    await execute(
        transaction,
        """INSERT INTO audit_log (created_at, actor, action, subject, detail)
           VALUES (:now, :actor, :action, :subject, :detail)""",
        now=now,
        actor=actor,
        action=action,
        subject=subject,
        detail=detail,
    )


async def audit_once(
    transaction: Connection, now: int, actor: str, action: str, subject: str, detail: str = ""
) -> None:
    """Add an entry unless it repeats the subject's last, so that a form that is sent twice makes one entry."""
    for last in await audit_entries(transaction, [subject], before=None, limit=1):
        is_same = (last.actor, last.action, last.subject, last.detail) == (actor, action, subject, detail)
        if is_same and now - last.created_at <= _REPEAT_SECONDS:
            return
    await audit(transaction, now, actor, action, subject, detail)


async def audit_entries(
    connection: Connection, subjects: list[str], before: int | None, limit: int, words: list[str] | None = None
) -> list[AuditRow]:
    """Return the newest entries that are about one of `subjects` or hold all `words`. With neither, any will do."""
    patterns = [_in_any_case(word) for word in words or []]
    ways_to_match = []
    if subjects:
        ways_to_match.append("subject = ANY(:subjects)")
    if patterns:
        ways_to_match.append("concat_ws(' ', actor, action, subject, detail) ~ ALL(:patterns)")
    condition = f"id < :before AND ({' OR '.join(ways_to_match) or 'true'})"
    sql = f"SELECT {columns_of(AuditRow)} FROM audit_log WHERE {condition} ORDER BY id DESC LIMIT :limit"
    before = before or _LAST_ID
    return await rows(connection, AuditRow, sql, before=before, subjects=subjects, patterns=patterns, limit=limit)


def _in_any_case(word: str) -> str:
    """Return a pattern that matches a word in any case. In the C locale, Postgres itself folds only ASCII."""
    return "".join(f"(?:{re.escape(letter.lower())}|{re.escape(letter.upper())})" for letter in word)


async def moderators_entries(connection: Connection, subjects: list[str], limit: int) -> list[AuditRow]:
    """Return the entries about some subjects, newest first, without what creators did with their keys."""
    sql = f"""SELECT {columns_of(AuditRow)} FROM audit_log WHERE subject = ANY(:subjects) AND actor NOT LIKE 'key:%'
              ORDER BY id DESC LIMIT :limit"""
    return await rows(connection, AuditRow, sql, subjects=subjects, limit=limit)


async def last_detail(connection: Connection, subject: str, action: str) -> str:
    """Return the detail of the newest entry with that subject and action."""
    sql = "SELECT detail FROM audit_log WHERE subject = :subject AND action = :action ORDER BY id DESC LIMIT 1"
    return await scalar(connection, sql, subject=subject, action=action) or ""
