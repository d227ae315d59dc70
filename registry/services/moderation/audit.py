"""Reads the audit log, with the names that its ids stand for."""

from ...bundle import fields
from ...bundle.errors import NotFound
from ...bundle.limits import MAX_IDENTIFIER
from ...protocol.replies import AuditEntry, AuditName
from ...storage import audit_names, moderation
from ...storage.database.connections import Connection
from ..context import Registry
from .actions import resolve_ref


async def read(registry: Registry, subject: str, before: int | None, limit: int) -> list[AuditEntry]:
    """Return the newest entries about a subject, or about all if it is empty. A slug or a creator's name will do."""
    subject = fields.one_line(subject)
    subjects = []
    if fields.DIGEST.fullmatch(subject):  # a creator's id asks for what concerns them, and not their apps
        subjects = [subject]
    elif subject:
        subjects = await _subjects_named(registry, subject) or [subject]
    async with registry.db.autocommit() as connection:
        return await with_names(connection, await moderation.audit_entries(connection, subjects, before, limit))


async def search(registry: Registry, query: str, before: int | None, limit: int) -> list[AuditEntry]:
    """Return the newest entries about the app or the creator that a query names, and those that hold its words."""
    query = fields.line(query, "the search", MAX_IDENTIFIER)
    subjects = await _subjects_named(registry, query)
    async with registry.db.autocommit() as connection:
        rows = await moderation.audit_entries(connection, subjects, before, limit, query.split())
        return await with_names(connection, rows)


async def _subjects_named(registry: Registry, name: str) -> list[str]:
    if not name:
        return []
    try:
        return [await resolve_ref(registry, name)]
    except NotFound:
        async with registry.db.autocommit() as connection:
            return await audit_names.subjects_of_creator(connection, name.removeprefix("@"))


async def with_names(connection: Connection, rows: list[moderation.AuditRow]) -> list[AuditEntry]:
    refs = {ref for row in rows for ref in _refs(row)}
    known = await audit_names.of_refs(connection, list(refs))
    entries = []
    for row in rows:
        names = {ref: AuditName(name=known[ref].name, app_id=known[ref].app_id) for ref in _refs(row) if ref in known}
        entries.append(AuditEntry(**row._asdict(), names=names))
    return entries


def _refs(row: moderation.AuditRow) -> list[str]:
    return [row.actor, row.subject, *fields.DIGEST.findall(row.detail)]
