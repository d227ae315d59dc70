"""What a moderator can do. `actor` is their name in the audit log."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Unpack

from ...bundle import fields
from ...bundle.errors import Conflict, InvalidApp, NotFound
from ...bundle.limits import MAX_IDENTIFIER
from ...protocol.replies import AuditEntry
from ...protocol.requests import NewKey, NoteBody, ReasonBody, TransferBody
from ...storage import apps, changes, creators, moderation, slugs
from ...storage.database.connections import Connection
from .. import slugs as naming
from ..accounts import keys, owners
from ..catalogue import indexes
from ..context import Registry
from ..errors import no_such_app


async def resolve_ref(registry: Registry, ref: str) -> str:
    """The id of an app in any state, given its id or a slug."""
    if fields.UUID.fullmatch(ref):
        return ref.lower()
    async with registry.db.autocommit() as connection:
        if naming.SLUG.fullmatch(ref) and (app_id := await slugs.app_id(connection, ref)):
            return app_id
    raise no_such_app()


async def resolve_reports(registry: Registry, actor: str, app_id: str, why: NoteBody, up_to: int | None = None) -> int:
    """`up_to` is the id of the last report that the moderator saw."""
    async with _moderating(registry, actor, "resolve-reports", app_id, why.note) as (transaction, app):
        return await moderation.resolve_reports(transaction, app.number, registry.now(), up_to)


async def reopen_reports(registry: Registry, actor: str, app_id: str, resolved_at: int) -> None:
    async with _moderating(registry, actor, "reopen-reports", app_id) as (transaction, app):
        await moderation.reopen_reports(transaction, app.number, resolved_at)


async def take_down(registry: Registry, actor: str, app_id: str, why: ReasonBody) -> None:
    async with _moderating(registry, actor, "takedown", app_id, why.reason) as (transaction, app):
        await moderation.resolve_reports(transaction, app.number, registry.now())
        await _change(registry, transaction, app, takedown_reason=why.reason)


async def restore(registry: Registry, actor: str, app_id: str) -> None:
    async with _moderating(registry, actor, "reinstate", app_id) as (transaction, app):
        await _change(registry, transaction, app, takedown_reason=None)


async def mark_nsfw(registry: Registry, actor: str, app_id: str, nsfw: bool, reason: str = "") -> None:
    action = "mark-nsfw" if nsfw else "unmark-nsfw"
    async with _moderating(registry, actor, action, app_id, reason) as (transaction, app):
        await _change(registry, transaction, app, nsfw_marked=nsfw)


async def transfer(registry: Registry, actor: str, app_id: str, heir: TransferBody) -> str:
    """Give an app to the creator with that handle or id. Returns its slug; the old ones still answer."""
    async with registry.db.autocommit() as connection:
        creator_id = await _find_creator(connection, heir.to)
    detail = f"to {creator_id}" + (heir.reason and f": {heir.reason}")
    async with _moderating(registry, actor, "transfer", app_id, detail, creator_id) as (transaction, app):
        if app.origin is not None:
            raise Conflict("this app is mirrored from another registry and has no owner here")
        own = await creators.handles(transaction, creator_id)
        claimed = await creators.handle_owner(transaction, heir.to if heir.to in own else own[0]) if own else None
        handle, name = (claimed.handle, claimed.display_name) if claimed else ("anonymous", "anonymous")
        slug = await naming.claim_slug(transaction, app.number, app_id, f"{handle}/{app.slug.partition('/')[2]}")
        await _change(registry, transaction, app, creator_id=creator_id, handle=handle, creator_name=name)
    return slug


async def set_ban(registry: Registry, actor: str, creator: str, why: ReasonBody | None) -> int:
    """Ban a creator, or with no reason lift the ban. Returns how many of their apps went or came back."""
    reason = why.reason if why else None
    async with registry.write() as transaction:
        creator_id = await _find_creator(transaction, creator)
        await creators.set_ban(transaction, creator_id, reason)
        news = []
        for number in await apps.numbers_of_creator(transaction, creator_id):
            news += await indexes.refresh(transaction, number)
        action = "ban" if why else "unban"
        await moderation.audit_once(transaction, registry.now(), actor, action, creator_id, reason or "")
        await changes.record(transaction, news, registry.now())
    return len(news)


async def replace_recovery_key(registry: Registry, actor: str, creator: str, new: NewKey) -> str:
    """For a creator who has lost theirs, or whose key someone else has used to set one. Returns its id."""
    async with registry.write() as transaction:
        await creators.lock(transaction, creator_id := await _find_creator(transaction, creator))
        return await keys.set_recovery_key(transaction, actor, creator_id, owners.hash_of(new.key), registry.now())


async def audit_log(registry: Registry, subject: str, before: int | None, limit: int) -> list[AuditEntry]:
    async with registry.db.autocommit() as connection:
        found = await moderation.audit_entries(connection, fields.one_line(subject), before, limit)
    return [AuditEntry(**row._asdict()) for row in found]


async def search_audit_log(registry: Registry, query: str, before: int | None, limit: int) -> list[AuditEntry]:
    """By words, or by an app's slug."""
    subject, words = "", fields.line(query, "the search", MAX_IDENTIFIER).split()
    with suppress(NotFound):
        subject, words = await resolve_ref(registry, query.strip()), []
    async with registry.db.autocommit() as connection:
        found = await moderation.audit_entries(connection, subject, before, limit, words)
    return [AuditEntry(**row._asdict()) for row in found]


@asynccontextmanager
async def _moderating(
    registry: Registry, actor: str, action: str, app_id: str, detail: str = "", other_creator: str | None = None
) -> AsyncIterator[tuple[Connection, apps.AppRow]]:
    async with registry.write() as transaction:
        app = await owners.lock_app(transaction, app_id, other_creator)
        if app.erased:
            raise Conflict("this app was erased, which cannot be undone")
        await moderation.audit_once(transaction, registry.now(), actor, action, app_id, detail)
        yield transaction, app


async def _change(
    registry: Registry, transaction: Connection, app: apps.AppRow, **values: Unpack[apps.Columns]
) -> None:
    await apps.change(transaction, app.number, **values)
    news = await indexes.refresh(transaction, app.number, index="handle" in values)
    await changes.record(transaction, news or [changes.Change(app.number, "update")], registry.now())


async def _find_creator(connection: Connection, name: str) -> str:
    """By handle, by creator id, or by the id of one of their apps, which is how `anonymous` is told apart."""
    name = fields.line(name, "the creator", 200)
    if not name:
        raise InvalidApp("name the creator by handle, by creator id, or by the id of one of their apps")
    if creator := await creators.by_key(connection, name):
        return creator.id
    holder = await apps.find(connection, name.lower()) or await creators.handle_owner(connection, name)
    if holder is None or holder.creator_id is None:
        raise NotFound("no single creator has that handle or id")
    return holder.creator_id
