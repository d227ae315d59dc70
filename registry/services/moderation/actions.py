"""What a moderator can do. `actor` says in the audit log whether it came by the API or the command line."""

import hmac
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Unpack

from ...bundle import fields
from ...bundle.errors import Conflict, InvalidApp, NotFound
from ...protocol.replies import AuditEntry
from ...protocol.requests import NoteBody, ReasonBody, TransferBody
from ...storage import apps, changes, creators, moderation
from ...storage.blobs.store import digest_of
from ...storage.database.connections import Connection
from ..accounts import owners
from ..catalogue import indexing, naming
from ..context import Registry
from ..errors import Forbidden, no_such_app


def check_token(registry: Registry, token: str) -> None:
    # Digests are compared, so that not even the token's length shows in the timing.
    expected = registry.settings.admin_token or ""
    if not expected or not hmac.compare_digest(digest_of(token.encode()), digest_of(expected.encode())):
        raise Forbidden("that is not the admin token")


async def resolve_ref(registry: Registry, ref: str) -> str:
    """The id of an app in any state, given its id or a slug."""
    if fields.UUID.fullmatch(ref):
        return ref.lower()
    async with registry.db.autocommit() as connection:
        if naming.SLUG.fullmatch(ref) and (app_id := await apps.id_for_slug(connection, ref)):
            return app_id
    raise no_such_app()


async def resolve_reports(registry: Registry, actor: str, app_id: str, why: NoteBody) -> int:
    async with _moderating(registry, actor, "resolve-reports", app_id, why.note) as (transaction, app):
        return await moderation.resolve_reports(transaction, app.number, registry.now())


async def take_down(registry: Registry, actor: str, app_id: str, why: ReasonBody) -> None:
    async with _moderating(registry, actor, "takedown", app_id, why.reason) as (transaction, app):
        await moderation.resolve_reports(transaction, app.number, registry.now())
        await _change(registry, transaction, app, takedown_reason=why.reason)


async def restore(registry: Registry, actor: str, app_id: str) -> None:
    async with _moderating(registry, actor, "reinstate", app_id) as (transaction, app):
        await _change(registry, transaction, app, takedown_reason=None)


async def mark_nsfw(registry: Registry, actor: str, app_id: str, nsfw: bool) -> None:
    async with _moderating(registry, actor, "mark-nsfw" if nsfw else "unmark-nsfw", app_id) as (transaction, app):
        await _change(registry, transaction, app, nsfw_marked=nsfw)


async def transfer(registry: Registry, actor: str, app_id: str, heir: TransferBody) -> str:
    """Give an app to the creator with that handle or id. Returns its slug; the old ones still answer."""
    async with registry.db.autocommit() as connection:
        creator_id = await _find_creator(connection, heir.to)
    async with _moderating(registry, actor, "transfer", app_id, f"to {creator_id}", creator_id) as (transaction, app):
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
            news += await indexing.refresh(transaction, number)
        action = "ban" if why else "unban"
        await moderation.audit(transaction, registry.now(), actor, action, creator_id, reason or "")
        await changes.record(transaction, news, registry.now())
    return len(news)


async def audit_log(registry: Registry, subject: str, before: int | None, limit: int) -> list[AuditEntry]:
    async with registry.db.autocommit() as connection:
        found = await moderation.audit_entries(connection, fields.one_line(subject), before or 2**63 - 1, limit)
    return [AuditEntry(**row._asdict()) for row in found]


@asynccontextmanager
async def _moderating(
    registry: Registry, actor: str, action: str, app_id: str, detail: str = "", other_creator: str | None = None
) -> AsyncIterator[tuple[Connection, apps.AppRow]]:
    async with registry.write() as transaction:
        app = await owners.lock_app(transaction, app_id, other_creator)
        if app.erased:
            raise Conflict("this app was erased, which cannot be undone")
        await moderation.audit(transaction, registry.now(), actor, action, app_id, detail)
        yield transaction, app


async def _change(
    registry: Registry, transaction: Connection, app: apps.AppRow, **values: Unpack[apps.Columns]
) -> None:
    await apps.change(transaction, app.number, **values)
    news = await indexing.refresh(transaction, app.number, index="handle" in values)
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
