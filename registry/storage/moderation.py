"""Reports, the blocklist and the audit log."""

import re
from typing import NamedTuple

from ..protocol.requests import BlockKind
from .database.connections import Connection, column, columns_of, execute, row, rows, scalar

_LAST_ID = 2**63 - 1
_REPEAT_SECONDS = 60


class OpenReports(NamedTuple):
    app: int
    total: int
    first_at: int
    last_at: int
    reason_count: int
    reasons: list[str]


class OpenReason(NamedTuple):
    first_id: int
    reason: str
    total: int
    first_at: int
    last_at: int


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


async def add_report(connection: Connection, app: int, reason: str, now: int) -> None:
    sql = "INSERT INTO reports (app, reason, created_at) VALUES (:app, :reason, :now)"
    await execute(connection, sql, app=app, reason=reason, now=now)


def _folded(app: str) -> str:
    """Return a query for an app's open reports, with a row for each distinct reason."""
    return f"""SELECT min(id) AS first_id, btrim(reason, E' \\t\\n') AS reason, count(*) AS total,
                      min(created_at) AS first_at, max(created_at) AS last_at
               FROM reports WHERE app = {app} AND resolved_at IS NULL GROUP BY 2"""


async def open_reports(connection: Connection, skip: int, limit: int, reasons: int) -> list[OpenReports]:
    """Return a row for each app, most reported first, with its first reasons, which later reports cannot push out."""
    return await rows(
        connection,
        OpenReports,
        f"""SELECT queue.*, given.* FROM (
                SELECT app, count(*) AS total, min(created_at) AS first_at, max(created_at) AS last_at FROM reports
                WHERE resolved_at IS NULL GROUP BY app ORDER BY total DESC, app OFFSET :skip LIMIT :limit
            ) queue, LATERAL (
                SELECT count(*) AS reason_count, coalesce(
                           array_agg(reason ORDER BY first_id DESC) FILTER (WHERE place <= :reasons), '{{}}') AS reasons
                FROM (SELECT *, row_number() OVER (ORDER BY first_id) AS place
                      FROM ({_folded("queue.app")}) folded WHERE reason <> '') placed
            ) given ORDER BY total DESC, app""",
        skip=skip,
        limit=limit,
        reasons=reasons,
    )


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
    sql = "UPDATE reports SET resolved_at = NULL WHERE app = :app AND resolved_at = :time"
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
    for last in await audit_entries(transaction, subject, before=None, limit=1):
        is_same = (last.actor, last.action, last.subject, last.detail) == (actor, action, subject, detail)
        if is_same and now - last.created_at <= _REPEAT_SECONDS:
            return
    await audit(transaction, now, actor, action, subject, detail)


async def audit_entries(
    connection: Connection, subject: str, before: int | None, limit: int, words: list[str] | None = None
) -> list[AuditRow]:
    """Return entries of the audit log, newest first. An entry must hold each of `words`, in any of its fields."""
    patterns = [_in_any_case(word) for word in words or []]
    condition = "id < :before"
    if subject:
        condition += " AND subject = :subject"
    if patterns:
        condition += " AND concat_ws(' ', actor, action, subject, detail) ~ ALL(:patterns)"
    sql = f"SELECT {columns_of(AuditRow)} FROM audit_log WHERE {condition} ORDER BY id DESC LIMIT :limit"
    before = before or _LAST_ID
    return await rows(connection, AuditRow, sql, before=before, subject=subject, patterns=patterns, limit=limit)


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
