"""What a creator can do with their own apps."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ...bundle.errors import Conflict, NotFound
from ...bundle.secrets.scan import check_secrets
from ...protocol.app_info import OwnedApp
from ...protocol.publish_request import read_tags
from ...protocol.replies import ChangeKind
from ...storage import apps, changes, moderation, own_cards, versions
from ...storage.database.connections import Connection
from ..catalogue import card_json, indexes, records
from ..catalogue.details import StoredBlob
from ..context import Registry
from ..errors import no_such_app
from .owners import Owner, identify, key_in, lock_owner, require_control, require_full, unbanned

PAGE_BYTES = 1024 * 1024


async def list_json(registry: Registry, key_hash: str, cursor: int | None = None) -> bytes:
    """Return one page of the apps that the key may touch, as an `OwnApps` that is ready to send."""
    async with registry.db.autocommit() as connection:
        owner = await identify(connection, key_hash)
        rows, has_more = await own_cards.page(connection, owner.creator_id, owner.visible_apps, cursor, PAGE_BYTES)
    reply = card_json.own_apps(rows)
    if has_more:
        return b'%b,"next_cursor":"%d"}' % (reply.removesuffix(b"}"), rows[-1].number)
    return reply


async def listed(registry: Registry, owner: Owner) -> list[OwnedApp]:
    """Return the cards of the apps that the key may touch, in any state."""
    async with registry.db.autocommit() as connection:
        cards = await records.cards_of(connection, owner.creator_id)
    return [card for card in cards if owner.may_see(card.id)]


async def record(registry: Registry, owner: Owner, app_id: str) -> records.AppRecord:
    """Return an app to its owner, in any state. To others it does not exist, whatever its state."""
    app = await records.read(registry, app_id)
    if app.card.creator_id != owner.creator_id or not owner.may_see(app_id):
        raise no_such_app()
    return app


async def latest_bundle(registry: Registry, key_hash: str, app_id: str) -> StoredBlob:
    """Return an app's latest bundle, even if it is unpublished, so that its owner's next update can start from it."""
    async with registry.db.autocommit() as connection:
        app = await apps.find(connection, app_id)
        if app is None:
            raise no_such_app()
        owner = unbanned(await identify(connection, key_hash))
        require_control(app, owner)
        for version in await versions.of_app(connection, app.number):
            if version.version == app.version:
                return StoredBlob(version.sha256, version.size)
    raise NotFound("this app has no version yet")


async def set_published(registry: Registry, key_hash: str, app_id: str, published: bool) -> None:
    """Unpublish an app, or list it again."""
    action = "restore" if published else "unpublish"
    async with _changing_own_app(registry, key_hash, app_id, action) as (transaction, app):
        await apps.change(transaction, app.number, unpublished=not published)
        feed_entries = await indexes.refresh(transaction, app.number)
        await changes.record(transaction, feed_entries, registry.now())


async def set_yanked(registry: Registry, key_hash: str, app_id: str, version: int, yanked: bool) -> None:
    """Yank a version, so that it is installed only by its number, or undo that."""
    kind: ChangeKind = "yank" if yanked else "unyank"
    async with _changing_own_app(registry, key_hash, app_id, kind, f"version {version}") as (transaction, app):
        other_versions = {row.version: row for row in await versions.of_app(transaction, app.number)}
        chosen = other_versions.pop(version, None)
        if chosen is None:
            raise NotFound(f"this app has no version {version}")
        has_other_installable = any(not row.yanked and not row.withdrawn for row in other_versions.values())
        if yanked and not has_other_installable:
            raise Conflict("this is the app's only installable version: publish another first, or unpublish the app")
        if chosen.yanked != yanked:
            await versions.set_flags(transaction, app.number, version, yanked=yanked)
            await indexes.refresh(transaction, app.number, index=True)
            await changes.record(transaction, [changes.FeedEntry(app.number, kind, version)], registry.now())


async def set_tags(registry: Registry, key_hash: str, app_id: str, tags: list[str]) -> None:
    """Replace an app's tags, which makes no version."""
    check_secrets({"tags": tags}, key_in(" ".join(tags), key_hash))
    async with _changing_own_app(registry, key_hash, app_id, "tag") as (transaction, app):
        await apps.change(transaction, app.number, tags=read_tags(tags))
        await indexes.refresh(transaction, app.number, index=True)
        await changes.record(transaction, [changes.FeedEntry(app.number, "update")], registry.now())


@asynccontextmanager
async def _changing_own_app(
    registry: Registry, key_hash: str, app_id: str, action: str, detail: str = ""
) -> AsyncIterator[tuple[Connection, apps.AppRow]]:
    """Lock an app for a change that needs a full key, and note the action in the audit log."""
    async with registry.write() as transaction:
        if await apps.find(transaction, app_id) is None:
            raise no_such_app()
        owner = await lock_owner(transaction, key_hash)
        app = await apps.lock(transaction, app_id)
        assert app is not None  # apps are never deleted
        require_control(app, owner)
        require_full(owner, f"{action} an app")
        await moderation.audit_once(transaction, registry.now(), owner.actor, action, app_id, detail)
        yield transaction, app
