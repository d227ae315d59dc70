"""Moderators verify a creator's name, decide on names that look like it, and feature apps."""

import asyncio
from collections.abc import Iterable

from ...bundle import fields
from ...bundle.errors import Conflict, InvalidApp, NotFound
from ...protocol.marks import CreatorName, Lookalike, Names, Vouched
from ...protocol.publish_request import ANONYMOUS
from ...storage import apps, changes, creators, moderation, names
from ...storage.database.connections import Connection
from ..accounts import lookalikes, owners
from ..catalogue import indexes
from ..context import Registry
from ..slugs import SHARED_HANDLES, claim_slug


async def vouch(registry: Registry, actor: str, creator: str, verified: bool = True) -> Vouched:
    """Verify one name of a creator, or take the mark away. `creator` is a handle, a creator's id or an app's id."""
    async with registry.write() as transaction:
        creator_id, handle, name = await _find_name(transaction, creator)
        await creators.lock(transaction, creator_id)
        if verified:
            await names.set_verified(transaction, handle, name)
        else:
            await names.unset_verified(transaction, handle)
        action = "vouch" if verified else "unvouch"
        await moderation.audit_once(transaction, registry.now(), actor, action, creator_id, handle)
        await _announce(registry, transaction, await apps.numbers_of_creator(transaction, creator_id))
    return Vouched(name=name, handle=handle, creator_id=creator_id)


async def _find_name(connection: Connection, creator: str) -> tuple[str, str, str]:
    """Return the creator's id, the handle and the display name that a moderator means."""
    creator = fields.line(creator, "the creator", 200).removeprefix("@").lower()
    app = await apps.find(connection, creator)
    if app and app.erased:
        raise Conflict("this app was erased: name the creator by handle")
    handle = app.slug.partition("/")[0] if app else await _handle_of(connection, creator)
    if handle in SHARED_HANDLES:
        raise Conflict(f'"{handle}" is shared by many creators, so it cannot be verified')
    claimed = await creators.handle_owner(connection, handle)
    if claimed is None:
        raise NotFound("no single creator has that handle or id")
    if claimed.creator_id is None:
        raise Conflict("this creator is mirrored from another registry, whose moderators verify them")
    if app is None:
        name = await names.most_used(connection, claimed.creator_id, handle)
        return claimed.creator_id, handle, name or claimed.display_name
    if app.creator_id != claimed.creator_id:
        raise Conflict("this app's address has another creator's handle: name the creator by handle")
    return claimed.creator_id, handle, app.creator_name


async def _handle_of(connection: Connection, handle_or_id: str) -> str:
    holder = await creators.by_key(connection, handle_or_id)
    if holder is None:
        return handle_or_id
    handles = await creators.handles(connection, holder.id)
    if len(handles) > 1:
        raise InvalidApp(f"this creator has several names, so give one of their handles: {', '.join(handles)}")
    return handles[0] if handles else ANONYMOUS


async def feature(registry: Registry, actor: str, app_id: str, featured: bool = True) -> None:
    async with registry.write() as transaction:
        app = await _lock(transaction, app_id)
        if featured and await apps.find_live(transaction, app_id) is None:
            raise Conflict("only a listed app can be featured")
        await apps.change(transaction, app.number, featured=featured)
        await moderation.audit_once(transaction, registry.now(), actor, "feature" if featured else "unfeature", app_id)
        await _announce(registry, transaction, [app.number], index=True)


async def allow_name(registry: Registry, actor: str, app_id: str) -> int:
    """Let this app's creator keep its creator name, also for new apps. Return how many apps have it."""
    async with registry.write() as transaction:
        app = await _lock(transaction, app_id)
        named_apps = await names.apps_named_like(transaction, app.number)
        for named in named_apps:
            await apps.change(transaction, named.number, allowed_name=app.creator_name)
        await moderation.audit_once(transaction, registry.now(), actor, "allow-name", app_id)
    return len(named_apps)


async def remove_name(registry: Registry, actor: str, app_id: str) -> int:
    """Make anonymous all apps of this app's creator that have its creator name, and count them. They stay theirs."""
    async with registry.write() as transaction:
        app = await _lock(transaction, app_id)
        if app.creator_id is None:
            raise Conflict("this app is mirrored from another registry: take it down instead")
        if app.creator_name == ANONYMOUS:
            return 0
        named_apps = await names.apps_named_like(transaction, app.number)
        for named in named_apps:
            await claim_slug(transaction, named.number, named.id, f"{ANONYMOUS}/{named.slug.partition('/')[2]}")
            await apps.change(transaction, named.number, creator_name=ANONYMOUS, handle=ANONYMOUS, allowed_name=None)
        await moderation.audit_once(transaction, registry.now(), actor, "remove-name", app_id)
        await _announce(registry, transaction, [named.number for named in named_apps], index=True)
    return len(named_apps)


async def list_names(registry: Registry) -> Names:
    """Return the verified names, and the names in use that could pass for verified."""
    async with registry.db.autocommit() as connection:
        verified = await names.verified(connection)
        in_use = await names.undecided(connection)
    suspects = await asyncio.to_thread(_suspects, in_use, verified)
    async with registry.db.autocommit() as connection:
        suspect_apps = await names.undecided_apps(connection, suspects)

    by_holder: dict[tuple[str, str], Lookalike] = {}
    for app in suspect_apps:
        imitated = lookalikes.imitated_by(app.name, app.creator_id, verified)
        if imitated is None and not lookalikes.has_check_mark(app.name):
            continue
        looks_like = CreatorName(**imitated._asdict()) if imitated else None
        first = Lookalike(name=app.name, handle=app.handle, creator_id=app.creator_id, looks_like=looks_like, apps={})
        lookalike = by_holder.setdefault((app.creator_id or app.handle, app.name), first)
        lookalike.apps[app.id] = app.slug
    return Names(verified=[CreatorName(**row._asdict()) for row in verified], lookalikes=list(by_holder.values()))


def _suspects(in_use: list[str], verified: list[names.VerifiedName]) -> list[str]:
    taken = {shape for row in verified for shape in lookalikes.skeletons(row.name)}
    return [name for name in in_use if lookalikes.has_check_mark(name) or taken & lookalikes.skeletons(name)]


async def _lock(transaction: Connection, app_id: str) -> apps.AppRow:
    app = await owners.lock_app(transaction, app_id)
    if app.erased:
        raise Conflict("this app was erased, which cannot be undone")
    return app


async def _announce(registry: Registry, transaction: Connection, numbers: Iterable[int], index: bool = False) -> None:
    """Write these apps' cards again, and tell mirrors."""
    feed_entries = []
    for number in numbers:
        feed_entries += await indexes.refresh(transaction, number, index) or [changes.FeedEntry(number, "update")]
    await changes.record(transaction, feed_entries, registry.now())
