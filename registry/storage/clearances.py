"""What each clearance did, so that undoing it restores that and nothing else."""

from typing import NamedTuple

from .database.connections import Connection, column, execute, row, rows, scalar


class ClearanceRow(NamedTuple):
    id: int
    created_at: int
    actor: str
    reason: str
    undone_at: int | None
    app_count: int
    creator_count: int


class Target(NamedTuple):
    number: int
    id: str
    creator_id: str | None
    is_down: bool
    is_banned: bool


_TARGETS = """SELECT a.number, a.id, a.creator_id, a.takedown_reason IS NOT NULL AS is_down,
                     c.ban_reason IS NOT NULL AS is_banned
              FROM apps a LEFT JOIN creators c ON c.id = a.creator_id"""
_CLEARANCES = """SELECT id, created_at, actor, reason, undone_at,
                        (SELECT count(*) FROM cleared_apps WHERE clearance = c.id) AS app_count,
                        (SELECT count(*) FROM cleared_creators WHERE clearance = c.id) AS creator_count
                 FROM clearances c"""


async def targets(connection: Connection, app_ids: list[str]) -> list[Target]:
    return await rows(connection, Target, f"{_TARGETS} WHERE a.id = ANY(:ids) ORDER BY a.id", ids=app_ids)


async def standing_apps_of(connection: Connection, creator_ids: list[str]) -> list[int]:
    sql = "SELECT number FROM apps WHERE creator_id = ANY(:ids) AND takedown_reason IS NULL ORDER BY number"
    return await column(connection, sql, ids=creator_ids)


async def add(transaction: Connection, now: int, actor: str, reason: str) -> int:
    sql = "INSERT INTO clearances (created_at, actor, reason) VALUES (:now, :actor, :reason) RETURNING id"
    return int(await scalar(transaction, sql, now=now, actor=actor, reason=reason))


async def add_app(transaction: Connection, clearance: int, app: int, now: int) -> None:
    """Note that the clearance took an app down, and close the app's reports in its name."""
    sql = "INSERT INTO cleared_apps (app, clearance) VALUES (:app, :clearance)"
    await execute(transaction, sql, app=app, clearance=clearance)
    sql = "UPDATE reports SET resolved_at = :now, clearance = :clearance WHERE app = :app AND resolved_at IS NULL"
    await execute(transaction, sql, app=app, clearance=clearance, now=now)


async def add_creator(transaction: Connection, clearance: int, creator_id: str) -> None:
    sql = "INSERT INTO cleared_creators (creator_id, clearance) VALUES (:id, :clearance)"
    await execute(transaction, sql, id=creator_id, clearance=clearance)


async def forget_app(transaction: Connection, app: int) -> None:
    """Put an app out of the reach of its clearance's undo, since a later decision stands."""
    await execute(transaction, "DELETE FROM cleared_apps WHERE app = :app", app=app)


async def forget_creator(transaction: Connection, creator_id: str) -> None:
    """Put a creator out of the reach of their clearance's undo, since a later decision stands."""
    await execute(transaction, "DELETE FROM cleared_creators WHERE creator_id = :id", id=creator_id)


async def apps_of(connection: Connection, clearance: int) -> list[Target]:
    sql = f"{_TARGETS} JOIN cleared_apps x ON x.app = a.number WHERE x.clearance = :clearance ORDER BY a.id"
    return await rows(connection, Target, sql, clearance=clearance)


async def creators_of(connection: Connection, clearance: int) -> list[str]:
    sql = "SELECT creator_id FROM cleared_creators WHERE clearance = :clearance ORDER BY 1"
    return await column(connection, sql, clearance=clearance)


async def reopen_reports(transaction: Connection, clearance: int, app: int) -> None:
    sql = "UPDATE reports SET resolved_at = NULL, clearance = NULL WHERE app = :app AND clearance = :clearance"
    await execute(transaction, sql, app=app, clearance=clearance)


async def mark_undone(transaction: Connection, clearance: int, now: int) -> bool:
    """Mark a clearance as undone, and return False if it was already."""
    sql = "UPDATE clearances SET undone_at = :now WHERE id = :id AND undone_at IS NULL"
    return await execute(transaction, sql, id=clearance, now=now) == 1


async def find(connection: Connection, clearance: int) -> ClearanceRow | None:
    return await row(connection, ClearanceRow, f"{_CLEARANCES} WHERE id = :id", id=clearance)


async def newest(connection: Connection, limit: int) -> list[ClearanceRow]:
    return await rows(connection, ClearanceRow, f"{_CLEARANCES} ORDER BY id DESC LIMIT :limit", limit=limit)
