"""What a creator can do with their own apps."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ...bundle.errors import Conflict, NotFound
from ...bundle.secrets.scan import check_secrets
from ...protocol.publish_request import read_tags
from ...protocol.replies import ChangeKind, OwnedApp
from ...storage import apps, changes, moderation, own_cards, versions
from ...storage.database.connections import Connection
from ..catalogue import card_json, indexes, records
from ..catalogue.details import StoredBlob
from ..context import Registry
from ..errors import no_such_app
from .owners import Owner, identify, key_in, lock_owner, require_control, require_full, unbanned

PAGE_BYTES = 1024 * 1024


async def list_json(registry: Registry, key_hash: str, cursor: int | None = None) -> bytes:
    """One page of the apps that the key may touch, as an `OwnApps` that is ready to send."""
    async with registry.db.autocommit() as connection:
        owner = await identify(connection, key_hash)
        rows, has_more = await own_cards.page(connection, owner.creator_id, owner.visible_apps, cursor, PAGE_BYTES)
    reply = card_json.own_apps(rows)
    if has_more:
        return b'%b,"next_cursor":"%d"}' % (reply.removesuffix(b"}"), rows[-1].number)
    return reply


async def listed(registry: Registry, owner: Owner) -> list[OwnedApp]:
    async with registry.db.autocommit() as connection:
        return [card for card in await records.cards_of(connection, owner.creator_id) if owner.may_see(card.id)]


async def record(registry: Registry, owner: Owner, app_id: str) -> records.Record:
    """In any state. To others it does not exist, whatever its state."""
    found = await records.read(registry, app_id)
    if found.card.creator_id != owner.creator_id or not owner.may_see(app_id):
        raise no_such_app()
    return found


async def latest_bundle(registry: Registry, key_hash: str, app_id: str) -> StoredBlob:
    """Also of an unpublished app, so that its owner's next update can start from it."""
    async with registry.db.autocommit() as connection:
        if (app := await apps.find(connection, app_id)) is None:
            raise no_such_app()
        require_control(app, unbanned(await identify(connection, key_hash)))
        for version in await versions.of_app(connection, app.number):
            if version.version == app.version:
                return StoredBlob(version.sha256, version.size)
    raise NotFound("this app has no version yet")


async def set_published(registry: Registry, key_hash: str, app_id: str, published: bool) -> None:
    async with _owned(registry, key_hash, app_id, "restore" if published else "unpublish") as (transaction, app):
        await apps.change(transaction, app.number, unpublished=not published)
        await changes.record(transaction, await indexes.refresh(transaction, app.number), registry.now())


async def set_yanked(registry: Registry, key_hash: str, app_id: str, version: int, yanked: bool) -> None:
    kind: ChangeKind = "yank" if yanked else "unyank"
    async with _owned(registry, key_hash, app_id, kind, f"version {version}") as (transaction, app):
        held = {row.version: row for row in await versions.of_app(transaction, app.number)}
        if version not in held:
            raise NotFound(f"this app has no version {version}")
        if yanked and all(row.yanked or row.withdrawn for number, row in held.items() if number != version):
            raise Conflict("this is the app's only installable version: publish another first, or unpublish the app")
        if held[version].yanked != yanked:
            await versions.set_flags(transaction, app.number, version, yanked=yanked)
            await indexes.refresh(transaction, app.number, index=True)
            await changes.record(transaction, [changes.Change(app.number, kind, version)], registry.now())


async def set_tags(registry: Registry, key_hash: str, app_id: str, given: list[str]) -> None:
    """It makes no version."""
    check_secrets({"tags": given}, key_in(" ".join(given), key_hash))
    async with _owned(registry, key_hash, app_id, "tag") as (transaction, app):
        await apps.change(transaction, app.number, tags=read_tags(given))
        await indexes.refresh(transaction, app.number, index=True)
        await changes.record(transaction, [changes.Change(app.number, "update")], registry.now())


@asynccontextmanager
async def _owned(
    registry: Registry, key_hash: str, app_id: str, action: str, detail: str = ""
) -> AsyncIterator[tuple[Connection, apps.AppRow]]:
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
