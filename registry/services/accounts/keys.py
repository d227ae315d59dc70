"""A creator's keys. A key is known by the start of its hash."""

from ...bundle.errors import Conflict, InvalidApp, NotFound
from ...bundle.limits import MIB
from ...protocol.replies import Account, Key, Recovered
from ...protocol.requests import KeyBody, NewKey
from ...storage import blob_uses, creators, moderation
from ...storage.creators import KeyRow
from ...storage.database.connections import Connection
from ..context import Registry
from ..errors import Forbidden
from .owners import KEY_ID_LENGTH, Owner, hash_of, identify, lock_owner, require_full

_MAX_KEYS = 20


async def account(registry: Registry, key_hash: str) -> Account:
    async with registry.db.autocommit() as connection:
        owner = await identify(connection, key_hash)
        keys = [
            Key(
                id=key.key_hash[:KEY_ID_LENGTH],
                created_at=key.created_at,
                revoked_at=key.revoked_at,
                current=key.key_hash == key_hash,
                scope=key.scope,
                apps=key.app_ids,
                name=key.name,
            )
            for key in await creators.keys(connection, owner.creator_id)
            if owner.scope != "publish" or key.key_hash == key_hash
        ]
        return Account(
            creator_id=owner.creator_id,
            handles=await creators.handles(connection, owner.creator_id),
            keys=keys,
            ban_reason=owner.ban_reason,
            stored_bytes=await blob_uses.bytes_of_creator(connection, owner.creator_id),
            quota_bytes=registry.settings.quota_mb * MIB if registry.settings.rate_limits else None,
        )


async def add_key(registry: Registry, key_hash: str, new: KeyBody) -> str:
    if new.apps and new.scope != "publish":
        raise InvalidApp("only a key with the scope publish can be limited to some apps")
    key = KeyRow(hash_of(new.key), registry.now(), None, new.scope, new.apps and sorted(set(new.apps)), new.name)
    async with registry.write() as transaction:
        owner, active = await _managing(transaction, key_hash)
        if any(key._replace(created_at=held.created_at, name=held.name) == held for held in active):
            if key.name:
                await creators.rename_key(transaction, key.key_hash, key.name)
            return key.key_hash[:KEY_ID_LENGTH]
        if new.scope == "recovery":
            if owner.scope != "recovery" and any(held.scope == "recovery" for held in active):
                raise Conflict("you have a recovery key, which only itself or a moderator can replace")
            return await set_recovery_key(
                transaction, owner.actor, owner.creator_id, key.key_hash, key.created_at, key.name
            )
        if sum(held.scope != "recovery" for held in active) >= _MAX_KEYS:
            raise Conflict(f"a creator can have {_MAX_KEYS} keys: revoke one first")
        return await _add(transaction, owner.actor, owner.creator_id, key)


async def revoke_key(registry: Registry, key_hash: str, key_id: str) -> None:
    async with registry.write() as transaction:
        owner, active = await _managing(transaction, key_hash)
        chosen = _by_id(active, key_id)
        if chosen.scope == "recovery":
            raise Forbidden("a recovery key cannot be revoked, only replaced: by itself, or by a moderator")
        if owner.scope == "full" and [key for key in active if key.scope == "full"] == [chosen]:
            raise Conflict("this is your only key that can manage your apps: add another before you revoke it")
        await _revoke(transaction, owner.actor, owner.creator_id, chosen, registry.now())


async def rename_key(registry: Registry, key_hash: str, key_id: str, name: str) -> None:
    async with registry.write() as transaction:
        _, active = await _managing(transaction, key_hash)
        await creators.rename_key(transaction, _by_id(active, key_id).key_hash, name)


def _by_id(active: list[KeyRow], key_id: str) -> KeyRow:
    for key in active:
        if key.key_hash[:KEY_ID_LENGTH] == key_id:
            return key
    raise NotFound("you have no active key with that id")


async def recover(registry: Registry, key_hash: str, new: NewKey) -> Recovered:
    """In one step, so that whoever has one of the old keys cannot add another meanwhile. It can be repeated."""
    key = KeyRow(hash_of(new.key), registry.now(), None, "full", None, new.name)
    async with registry.write() as transaction:
        owner, active = await _managing(transaction, key_hash)
        if owner.scope != "recovery":
            raise Forbidden("only the recovery key can do this")
        if key.key_hash == key_hash:
            raise InvalidApp("that is the recovery key itself: give a new key, which is to replace all others")
        kept = [held for held in active if (held.key_hash, held.scope) == (key.key_hash, "full")]
        others = [held for held in active if held.scope != "recovery" and held not in kept]
        for held in others:
            await _revoke(transaction, owner.actor, owner.creator_id, held, key.created_at)
        if not kept:
            await _add(transaction, owner.actor, owner.creator_id, key)
    return Recovered(id=key.key_hash[:KEY_ID_LENGTH], revoked=[held.key_hash[:KEY_ID_LENGTH] for held in others])


async def set_recovery_key(
    transaction: Connection, actor: str, creator_id: str, new_hash: str, now: int, name: str = ""
) -> str:
    """With the creator locked."""
    for held in await _active(transaction, creator_id):
        if held.scope == "recovery" and held.key_hash == new_hash:
            return new_hash[:KEY_ID_LENGTH]
        if held.scope == "recovery":
            await _revoke(transaction, actor, creator_id, held, now)
    return await _add(transaction, actor, creator_id, KeyRow(new_hash, now, None, "recovery", None, name))


async def _managing(transaction: Connection, key_hash: str) -> tuple[Owner, list[KeyRow]]:
    owner = await lock_owner(transaction, key_hash)
    if owner.scope != "recovery":
        require_full(owner, "manage keys")
    return owner, await _active(transaction, owner.creator_id)


async def _active(connection: Connection, creator_id: str) -> list[KeyRow]:
    return [key for key in await creators.keys(connection, creator_id) if key.revoked_at is None]


async def _add(transaction: Connection, actor: str, creator_id: str, key: KeyRow) -> str:
    if not await creators.add_key(transaction, creator_id, key):
        raise Conflict("that key has been used before: add a new one")
    key_id = key.key_hash[:KEY_ID_LENGTH]
    detail = key_id if key.scope == "full" else f"{key_id} ({key.scope})"
    await moderation.audit(transaction, key.created_at, actor, "add-key", creator_id, detail)
    return key_id


async def _revoke(transaction: Connection, actor: str, creator_id: str, key: KeyRow, now: int) -> None:
    await creators.revoke_key(transaction, key.key_hash, now)
    await moderation.audit(transaction, now, actor, "revoke-key", creator_id, key.key_hash[:KEY_ID_LENGTH])
