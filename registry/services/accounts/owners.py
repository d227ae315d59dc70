"""Finds whose a key is, and decides what that creator may touch."""

from dataclasses import dataclass

from ...bundle.errors import Conflict
from ...bundle.fields import CREATOR_KEY
from ...protocol.access import KeyScope
from ...storage import apps, creators
from ...storage.blobs.store import digest_of
from ...storage.database.connections import Connection
from ..context import Registry
from ..errors import Forbidden, no_such_app

KEY_ID_LENGTH = 16


@dataclass(frozen=True)
class Owner:
    """An Owner is a creator who acts through one of their keys."""

    creator_id: str
    key_hash: str
    ban_reason: str | None
    scope: KeyScope = "full"
    app_ids: list[str] | None = None  # the only ones that the key may touch

    @property
    def actor(self) -> str:
        """The actor is the key's name in the audit log."""
        return f"key:{id_of_key(self.key_hash)}"

    @property
    def visible_apps(self) -> list[str] | None:
        """These are the ids of the only apps that the key may see as their owner. None means all of the creator's."""
        if self.scope == "recovery":
            return []
        return self.app_ids

    def may_see(self, app_id: str) -> bool:
        return self.visible_apps is None or app_id in self.visible_apps


def hash_of(creator_key: str) -> str:
    return digest_of(creator_key.encode())


def id_of_key(key_hash: str) -> str:
    return key_hash[:KEY_ID_LENGTH]


def key_in(text: str, key_hash: str) -> str:
    """Return the key of that digest if the text holds it, or else an empty string. A session has only the digest."""
    candidates: set[str] = set(CREATOR_KEY.findall(text))
    for key in candidates:
        if hash_of(key) == key_hash:
            return key
    return ""


async def holder(registry: Registry, key_hash: str) -> Owner:
    """Return a key's creator, even if the key owns nothing yet. A key that was revoked is refused."""
    async with registry.db.autocommit() as connection:
        return owner_of(key_hash, await creators.by_key(connection, key_hash))


async def require_known(registry: Registry, key_hash: str) -> None:
    async with registry.db.autocommit() as connection:
        await identify(connection, key_hash)


async def identify(connection: Connection, key_hash: str) -> Owner:
    """Return a key's creator. A key that is nobody's, or that was revoked, is refused."""
    creator = await creators.by_key(connection, key_hash)
    if creator is None:
        raise Forbidden("this key owns nothing on this registry")
    return owner_of(key_hash, creator)


def owner_of(key_hash: str, creator: creators.KeyHolder | None) -> Owner:
    """Return a key's creator or, for a key that is nobody's yet, the creator that it would become."""
    if creator is None:
        return Owner(creator_id=key_hash, key_hash=key_hash, ban_reason=None)
    if creator.revoked_at is not None:
        raise Forbidden("this key has been revoked")
    return Owner(creator.id, key_hash, creator.ban_reason, creator.scope, creator.app_ids)


async def lock_owner(transaction: Connection, key_hash: str) -> Owner:
    """Lock and return a key's creator, who must not be banned."""
    owner = await identify(transaction, key_hash)
    await creators.lock(transaction, owner.creator_id)
    return unbanned(await identify(transaction, key_hash))  # again, for a ban or revocation that we waited behind


def unbanned(owner: Owner) -> Owner:
    """Return the owner, or refuse one who is banned."""
    if owner.ban_reason is not None:
        raise Forbidden(f"this creator is banned from the registry: {owner.ban_reason}")
    return owner


def require_full(owner: Owner, to: str) -> None:
    """Refuse a key of limited scope. `to` is what it tried, and ends the error's sentence."""
    if owner.scope != "full":
        raise Forbidden(f"this is a {owner.scope} key, which cannot {to}")


def require_may_publish(owner: Owner, app_id: str) -> None:
    if owner.scope == "recovery":
        raise Forbidden("this is a recovery key, which only manages keys")
    if owner.app_ids is not None and app_id not in owner.app_ids:
        raise Forbidden(f"this key is limited to other apps than {app_id}")


def require_control(app: apps.AppRow, owner: Owner) -> None:
    """Refuse unless the app is this creator's, this key may touch it, and no moderator has removed it."""
    require_may_publish(owner, app.id)
    if app.origin is not None:
        raise Forbidden("this app is mirrored from another registry and is read-only here")
    if app.creator_id != owner.creator_id:
        raise Forbidden("this app id belongs to another creator")
    if app.takedown_reason is not None:
        raise Forbidden(f"a moderator removed this app: {app.takedown_reason}")


async def lock_app(transaction: Connection, app_id: str, other_creator: str | None = None) -> apps.AppRow:
    """Lock an app's creator and then the app, for a change by someone who is not its owner."""
    before_lock = await apps.find(transaction, app_id)
    if before_lock is None:
        raise no_such_app()
    creator_ids = {creator_id for creator_id in (before_lock.creator_id, other_creator) if creator_id}
    for creator_id in sorted(creator_ids):  # in one order, so that two transfers cannot deadlock
        await creators.lock(transaction, creator_id)
    app = await apps.lock(transaction, app_id)
    if app is None or app.creator_id != before_lock.creator_id:
        raise Conflict("the app has just changed hands: try again")
    return app


def controlled(app: apps.AppRow | None, owner: Owner) -> apps.AppRow:
    """Return the app, if it exists and the owner controls it."""
    if app is None:
        raise no_such_app()
    require_control(app, owner)
    return app


async def own_app(connection: Connection, key_hash: str, app_id: str) -> apps.AppRow:
    """Return an app that the key controls, without locking it."""
    owner = unbanned(await identify(connection, key_hash))
    return controlled(await apps.find(connection, app_id), owner)


async def require_owner_of(registry: Registry, key_hash: str, app_id: str) -> apps.AppRow:
    async with registry.db.autocommit() as connection:
        return await own_app(connection, key_hash, app_id)


async def require_own_or_new(registry: Registry, key_hash: str, app_id: str) -> None:
    """Refuse an app that the key does not control. Any key may use an id that is nobody's."""
    async with registry.db.autocommit() as connection:
        app = await apps.find(connection, app_id)
        if app is None:
            return
        owner = owner_of(key_hash, await creators.by_key(connection, key_hash))
    require_control(app, unbanned(owner))
