"""Reports, the blocklist and the audit log."""

from typing import NamedTuple

from ..protocol.requests import BlockKind
from .database.connections import Connection, columns_of, execute, row, rows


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
    return f"""SELECT min(id) AS first_id, btrim(reason, E' \\t\\n') AS reason, count(*) AS total,
                      min(created_at) AS first_at, max(created_at) AS last_at
               FROM reports WHERE app = {app} AND resolved_at IS NULL GROUP BY 2"""


async def open_reports(connection: Connection, skip: int, limit: int, reasons: int) -> list[OpenReports]:
    """One row an app, most reported first, with its first reasons: later reports cannot push them out."""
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


async def resolve_reports(transaction: Connection, app: int, now: int) -> int:
    sql = "UPDATE reports SET resolved_at = :now WHERE app = :app AND resolved_at IS NULL"
    return await execute(transaction, sql, app=app, now=now)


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


async def audit_entries(connection: Connection, subject: str, before: int, limit: int) -> list[AuditRow]:
    about = "AND subject = :subject" if subject else ""
    sql = f"SELECT {columns_of(AuditRow)} FROM audit_log WHERE id < :before {about} ORDER BY id DESC LIMIT :limit"
    return await rows(connection, AuditRow, sql, subject=subject, before=before, limit=limit)
