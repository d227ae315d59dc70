"""What a moderator can do. `actor` is their name in the audit log."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Unpack

from ...bundle import fields
from ...bundle.errors import Conflict, InvalidApp, NotFound
from ...protocol.publish_request import ANONYMOUS
from ...protocol.requests import NewKey, NoteBody, ReasonBody, RemovalBody, TransferBody
from ...storage import apps, changes, clearances, creators, moderation, slugs
from ...storage.database.connections import Connection
from ..accounts import keys, owners
from ..catalogue import indexes
from ..context import Registry
from ..errors import no_such_app
from ..slugs import SLUG, claim_slug


async def resolve_ref(registry: Registry, ref: str) -> str:
    """Return the id of an app in any state, given its id or a slug."""
    if fields.UUID.fullmatch(ref):
        return ref.lower()
    if not SLUG.fullmatch(ref):
        raise no_such_app()
    async with registry.db.autocommit() as connection:
        app_id = await slugs.app_id(connection, ref)
    if app_id is None:
        raise no_such_app()
    return app_id


async def resolve_reports(registry: Registry, actor: str, app_id: str, why: NoteBody, up_to: int | None = None) -> int:
    """Close an app's reports and return how many there were. `up_to` is the id of the last that the moderator saw."""
    async with _moderating(registry, actor, "resolve-reports", app_id, why.note) as (transaction, app):
        return await moderation.resolve_reports(transaction, app.number, registry.now(), up_to)


async def reopen_reports(registry: Registry, actor: str, app_id: str, resolved_at: int) -> None:
    """Open again the reports that were closed at that time."""
    async with _moderating(registry, actor, "reopen-reports", app_id) as (transaction, app):
        await moderation.reopen_reports(transaction, app.number, resolved_at)


async def take_down(registry: Registry, actor: str, app_id: str, why: RemovalBody) -> None:
    async with _moderating(registry, actor, "takedown", app_id, why.for_audit_log()) as (transaction, app):
        await apps.set_advisory(transaction, app.number, why.public_reason, why.harmful)
        await moderation.resolve_reports(transaction, app.number, registry.now())
        await clearances.forget_app(transaction, app.number)
        await _change(registry, transaction, app, takedown_reason=why.reason)


async def restore(registry: Registry, actor: str, app_id: str) -> None:
    """Undo a takedown, and lift its advisory."""
    async with _moderating(registry, actor, "reinstate", app_id) as (transaction, app):
        await clearances.forget_app(transaction, app.number)
        await _change(registry, transaction, app, takedown_reason=None, public_reason="", harmful=False)


async def approve(registry: Registry, actor: str, app_id: str) -> None:
    """List an app that is held for review. It can be repeated."""
    async with _moderating(registry, actor, "approve", app_id) as (transaction, app):
        if app.takedown_reason is not None:
            raise Conflict("this app is taken down: reinstate it first")
        await _change(registry, transaction, app, held=False)


async def reject(registry: Registry, actor: str, app_id: str, why: ReasonBody) -> None:
    """Take down an app that is held for review. It stays held, so reinstating it does not list it."""
    async with _moderating(registry, actor, "reject", app_id, why.reason) as (transaction, app):
        if not app.held:
            raise Conflict("this app is not held for review: take it down instead")
        await clearances.forget_app(transaction, app.number)
        await _change(registry, transaction, app, takedown_reason=why.reason)


async def mark_nsfw(registry: Registry, actor: str, app_id: str, nsfw: bool, reason: str = "") -> None:
    action = "mark-nsfw" if nsfw else "unmark-nsfw"
    async with _moderating(registry, actor, action, app_id, reason) as (transaction, app):
        await _change(registry, transaction, app, nsfw_marked=nsfw)


async def transfer(registry: Registry, actor: str, app_id: str, heir: TransferBody) -> str:
    """Give an app to the creator with that handle or id, and return its new slug. The old ones still answer."""
    async with registry.db.autocommit() as connection:
        creator_id = await _find_creator(connection, heir.to)
    detail = f"to {creator_id}"
    if heir.reason:
        detail += f": {heir.reason}"
    async with _moderating(registry, actor, "transfer", app_id, detail, creator_id) as (transaction, app):
        if app.origin is not None:
            raise Conflict("this app is mirrored from another registry and has no owner here")
        handle, creator_name = await _handle_and_name(transaction, creator_id, preferred_handle=heir.to)
        app_name = app.slug.partition("/")[2]
        slug = await claim_slug(transaction, app.number, app_id, f"{handle}/{app_name}")
        await _change(registry, transaction, app, creator_id=creator_id, handle=handle, creator_name=creator_name)
    return slug


async def _handle_and_name(connection: Connection, creator_id: str, preferred_handle: str) -> tuple[str, str]:
    """Return one of a creator's handles, and the name that is shown for it."""
    handles = await creators.named(connection, creator_id)
    if not handles:
        return ANONYMOUS, ANONYMOUS
    for claimed in handles:
        if claimed.handle == preferred_handle:
            return claimed.handle, claimed.display_name
    return handles[0].handle, handles[0].display_name


async def set_ban(registry: Registry, actor: str, creator: str, why: ReasonBody | None) -> int:
    """Ban a creator, or with no reason lift the ban. Return how many of their apps went or came back."""
    reason = why.reason if why else None
    action = "ban" if why else "unban"
    async with registry.write() as transaction:
        creator_id = await _find_creator(transaction, creator)
        await creators.set_ban(transaction, creator_id, reason)
        await clearances.forget_creator(transaction, creator_id)
        feed_entries = []
        for app in await apps.numbers_of_creator(transaction, creator_id):
            feed_entries += await indexes.refresh(transaction, app)
        await moderation.audit_once(transaction, registry.now(), actor, action, creator_id, reason or "")
        await changes.record(transaction, feed_entries, registry.now())
    return len(feed_entries)


async def replace_recovery_key(registry: Registry, actor: str, creator: str, new: NewKey) -> str:
    """Give a creator a new recovery key, and return its id. Theirs may be lost, or have been set by a thief."""
    async with registry.write() as transaction:
        creator_id = await _find_creator(transaction, creator)
        await creators.lock(transaction, creator_id)
        return await keys.set_recovery_key(transaction, actor, creator_id, owners.hash_of(new.key), registry.now())


@asynccontextmanager
async def _moderating(
    registry: Registry, actor: str, action: str, app_id: str, detail: str = "", other_creator: str | None = None
) -> AsyncIterator[tuple[Connection, apps.AppRow]]:
    """Lock an app for a moderator, and note the action in the audit log."""
    async with registry.write() as transaction:
        app = await owners.lock_app(transaction, app_id, other_creator)
        if app.erased:
            raise Conflict("this app was erased, which cannot be undone")
        await moderation.audit_once(transaction, registry.now(), actor, action, app_id, detail)
        yield transaction, app


async def _change(
    registry: Registry, transaction: Connection, app: apps.AppRow, **columns: Unpack[apps.Columns]
) -> None:
    await apps.change(transaction, app.number, **columns)
    feed_entries = await indexes.refresh(transaction, app.number, index="handle" in columns)
    await changes.record(transaction, feed_entries or [changes.FeedEntry(app.number, "update")], registry.now())


async def _find_creator(connection: Connection, name: str) -> str:
    """Return a creator's id, given that, a handle, or the id of one of their apps, which tells `anonymous` apart."""
    name = fields.line(name, "the creator", 200)
    if not name:
        raise InvalidApp("name the creator by handle, by creator id, or by the id of one of their apps")
    creator = await creators.by_key(connection, name)
    if creator:
        return creator.id
    app_or_handle = await apps.find(connection, name.lower()) or await creators.handle_owner(connection, name)
    if app_or_handle is None or app_or_handle.creator_id is None:
        raise NotFound("no single creator has that handle or id")
    return app_or_handle.creator_id
