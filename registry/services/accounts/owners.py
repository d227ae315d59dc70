"""What a creator can do with their own apps."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from ...bundle.errors import Conflict, NotFound
from ...storage import apps, cards, changes, creators, moderation
from ...storage.database.connections import Connection, Record
from ..catalogue import indexing
from ..catalogue.replies import OwnedApp, owned_app
from ..context import Registry
from ..errors import Forbidden, no_such_app

KEY_ID_LENGTH = 16


@dataclass(frozen=True)
class Owner:
    creator_id: str
    key_hash: str
    ban_reason: str | None

    @property
    def actor(self) -> str:
        return f"key:{self.key_hash[:KEY_ID_LENGTH]}"


async def identify(connection: Connection, key_hash: str) -> Owner:
    creator = await creators.by_key(connection, key_hash)
    if creator is None:
        raise Forbidden("this key owns nothing on this registry")
    if creator.revoked_at is not None:
        raise Forbidden("this key has been revoked")
    return Owner(creator.id, key_hash, creator.ban_reason)


async def lock_owner(transaction: Connection, key_hash: str) -> Owner:
    await creators.lock(transaction, (await identify(transaction, key_hash)).creator_id)
    owner = await identify(transaction, key_hash)  # again, for a ban or revocation that we waited behind
    if owner.ban_reason is not None:
        raise Forbidden(f"this creator is banned from the registry: {owner.ban_reason}")
    return owner


def require_control(app: Record, owner: Owner) -> None:
    if app.origin is not None:
        raise Forbidden("this app is mirrored from another registry and is read-only here")
    if app.creator_id != owner.creator_id:
        raise Forbidden("this app id belongs to another creator")
    if app.takedown_reason is not None:
        raise Forbidden(f"a moderator removed this app: {app.takedown_reason}")


async def own_apps(registry: Registry, key_hash: str) -> list[OwnedApp]:
    async with registry.db.autocommit() as connection:
        owner = await identify(connection, key_hash)
        return [owned_app(row) for row in await cards.with_status(connection, creator=owner.creator_id)]


async def set_published(registry: Registry, key_hash: str, app_id: str, published: bool) -> None:
    async with _owned(registry, key_hash, app_id, "restore" if published else "unpublish") as (transaction, app):
        await apps.change(transaction, app.number, unpublished=not published)
        await changes.record(transaction, await indexing.refresh(transaction, app.number), registry.now())


async def set_yanked(registry: Registry, key_hash: str, app_id: str, version: int, yanked: bool) -> None:
    kind: changes.Kind = "yank" if yanked else "unyank"
    async with _owned(registry, key_hash, app_id, kind, f"version {version}") as (transaction, app):
        versions = {row.version: row for row in await apps.versions(transaction, app.number)}
        if version not in versions:
            raise NotFound(f"this app has no version {version}")
        if yanked and all(row.yanked or row.withdrawn for number, row in versions.items() if number != version):
            raise Conflict("this is the app's only installable version: publish another first, or unpublish the app")
        if versions[version].yanked != yanked:
            await apps.change_version(transaction, app.number, version, yanked=yanked)
            await indexing.refresh(transaction, app.number, index=True)
            await changes.record(transaction, [(app.number, kind, version)], registry.now())


@asynccontextmanager
async def _owned(
    registry: Registry, key_hash: str, app_id: str, action: str, detail: str = ""
) -> AsyncIterator[tuple[Connection, Record]]:
    async with registry.write() as transaction:
        if await apps.find(transaction, app_id) is None:
            raise no_such_app()
        owner = await lock_owner(transaction, key_hash)
        app = await apps.lock(transaction, app_id)
        assert app is not None  # apps are never deleted
        require_control(app, owner)
        await moderation.audit(transaction, registry.now(), owner.actor, action, app_id, detail)
        yield transaction, app
