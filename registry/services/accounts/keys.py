"""A creator's keys. A key's id is the start of its hash."""

from ...bundle.errors import Conflict, InvalidApp, NotFound
from ...bundle.limits import MIB
from ...protocol.replies import Account, Key, Recovered
from ...protocol.requests import KeyBody, NewKey
from ...storage import blob_uses, creators, moderation
from ...storage.creators import KeyRow
from ...storage.database.connections import Connection
from ..context import Registry
from ..errors import Forbidden
from .owners import Owner, hash_of, id_of_key, identify, lock_owner, require_full

_MAX_KEYS = 20


async def account(registry: Registry, key_hash: str) -> Account:
    """Describe the creator whose key this is. A key that may only publish learns of no other key."""
    async with registry.db.autocommit() as connection:
        owner = await identify(connection, key_hash)
        keys = await creators.keys(connection, owner.creator_id)
        handles = await creators.handles(connection, owner.creator_id)
        stored_bytes = await blob_uses.bytes_of_creator(connection, owner.creator_id)
    if owner.scope == "publish":
        keys = [key for key in keys if key.key_hash == key_hash]
    quota_bytes = None
    if registry.settings.rate_limits:
        quota_bytes = registry.settings.quota_mb * MIB
    return Account(
        creator_id=owner.creator_id,
        handles=handles,
        keys=[_describe(key, current_hash=key_hash) for key in keys],
        ban_reason=owner.ban_reason,
        stored_bytes=stored_bytes,
        quota_bytes=quota_bytes,
    )


def _describe(key: KeyRow, current_hash: str) -> Key:
    return Key(
        id=id_of_key(key.key_hash),
        created_at=key.created_at,
        revoked_at=key.revoked_at,
        current=key.key_hash == current_hash,
        scope=key.scope,
        apps=key.app_ids,
        name=key.name,
    )


async def add_key(registry: Registry, key_hash: str, body: KeyBody) -> str:
    """Give a creator a further key, and return its id. Adding the same key again only renames it."""
    if body.apps and body.scope != "publish":
        raise InvalidApp("only a key with the scope publish can be limited to some apps")
    app_ids = None if body.apps is None else sorted(set(body.apps))
    now = registry.now()
    new_key = KeyRow(hash_of(body.key), now, revoked_at=None, scope=body.scope, app_ids=app_ids, name=body.name)
    async with registry.write() as transaction:
        owner, active_keys = await _lock_keys(transaction, key_hash)
        if any(_is_same_key(key, new_key) for key in active_keys):
            if new_key.name:
                await creators.rename_key(transaction, new_key.key_hash, new_key.name)
            return id_of_key(new_key.key_hash)

        if new_key.scope == "recovery":
            has_recovery_key = any(key.scope == "recovery" for key in active_keys)
            if has_recovery_key and owner.scope != "recovery":
                raise Conflict("you have a recovery key, which only itself or a moderator can replace")
            return await set_recovery_key(transaction, owner.actor, owner.creator_id, new_key.key_hash, now, body.name)

        ordinary_keys = [key for key in active_keys if key.scope != "recovery"]
        if len(ordinary_keys) >= _MAX_KEYS:
            raise Conflict(f"a creator can have {_MAX_KEYS} keys: revoke one first")
        return await _add(transaction, owner.actor, owner.creator_id, new_key)


async def revoke_key(registry: Registry, key_hash: str, key_id: str) -> None:
    async with registry.write() as transaction:
        owner, active_keys = await _lock_keys(transaction, key_hash)
        chosen = _find_by_id(active_keys, key_id)
        if chosen.scope == "recovery":
            raise Forbidden("a recovery key cannot be revoked, only replaced: by itself, or by a moderator")
        full_keys = [key for key in active_keys if key.scope == "full"]
        if owner.scope == "full" and full_keys == [chosen]:
            raise Conflict("this is your only key that can manage your apps: add another before you revoke it")
        await _revoke(transaction, owner.actor, owner.creator_id, chosen, registry.now())


async def rename_key(registry: Registry, key_hash: str, key_id: str, name: str) -> None:
    async with registry.write() as transaction:
        _, active_keys = await _lock_keys(transaction, key_hash)
        chosen = _find_by_id(active_keys, key_id)
        await creators.rename_key(transaction, chosen.key_hash, name)


async def recover(registry: Registry, key_hash: str, body: NewKey) -> Recovered:
    """Replace all of a creator's keys, but for the recovery key, with a new one. It can be repeated.

    This is one step, so that whoever has one of the old keys cannot add another meanwhile.
    """
    now = registry.now()
    new_key = KeyRow(hash_of(body.key), now, revoked_at=None, scope="full", app_ids=None, name=body.name)
    async with registry.write() as transaction:
        owner, active_keys = await _lock_keys(transaction, key_hash)
        if owner.scope != "recovery":
            raise Forbidden("only the recovery key can do this")
        if new_key.key_hash == key_hash:
            raise InvalidApp("that is the recovery key itself: give a new key, which is to replace all others")
        has_new_key = False
        revoked_ids = []
        for key in active_keys:
            if key.key_hash == new_key.key_hash and key.scope == "full":
                has_new_key = True
            elif key.scope != "recovery":
                await _revoke(transaction, owner.actor, owner.creator_id, key, now)
                revoked_ids.append(id_of_key(key.key_hash))
        if not has_new_key:
            await _add(transaction, owner.actor, owner.creator_id, new_key)
    return Recovered(id=id_of_key(new_key.key_hash), revoked=revoked_ids)


async def set_recovery_key(
    transaction: Connection, actor: str, creator_id: str, new_hash: str, now: int, name: str = ""
) -> str:
    """Replace a creator's recovery key, and return the new one's id. The caller has locked the creator."""
    for key in await _active_keys(transaction, creator_id):
        if key.scope != "recovery":
            continue
        if key.key_hash == new_hash:
            return id_of_key(new_hash)
        await _revoke(transaction, actor, creator_id, key, now)
    new_key = KeyRow(new_hash, now, revoked_at=None, scope="recovery", app_ids=None, name=name)
    return await _add(transaction, actor, creator_id, new_key)


async def _lock_keys(transaction: Connection, key_hash: str) -> tuple[Owner, list[KeyRow]]:
    """Lock the creator of a key that may manage keys, and return them with their active keys."""
    owner = await lock_owner(transaction, key_hash)
    if owner.scope != "recovery":
        require_full(owner, "manage keys")
    return owner, await _active_keys(transaction, owner.creator_id)


async def _active_keys(connection: Connection, creator_id: str) -> list[KeyRow]:
    return [key for key in await creators.keys(connection, creator_id) if key.revoked_at is None]


def _is_same_key(first: KeyRow, second: KeyRow) -> bool:
    return first.key_hash == second.key_hash and first.scope == second.scope and first.app_ids == second.app_ids


def _find_by_id(active_keys: list[KeyRow], key_id: str) -> KeyRow:
    for key in active_keys:
        if id_of_key(key.key_hash) == key_id:
            return key
    raise NotFound("you have no active key with that id")


async def _add(transaction: Connection, actor: str, creator_id: str, key: KeyRow) -> str:
    if not await creators.add_key(transaction, creator_id, key):
        raise Conflict("that key has been used before: add a new one")
    key_id = id_of_key(key.key_hash)
    detail = key_id
    if key.scope != "full":
        detail += f" ({key.scope})"
    await moderation.audit(transaction, key.created_at, actor, "add-key", creator_id, detail)
    return key_id


async def _revoke(transaction: Connection, actor: str, creator_id: str, key: KeyRow, now: int) -> None:
    await creators.revoke_key(transaction, key.key_hash, now)
    await moderation.audit(transaction, now, actor, "revoke-key", creator_id, id_of_key(key.key_hash))
