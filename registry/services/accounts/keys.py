"""A creator's keys. A key is known by the start of its hash."""

from ...bundle.errors import Conflict, NotFound
from ...bundle.limits import MIB
from ...protocol.replies import Account, Key
from ...protocol.requests import KeyBody
from ...storage import blob_uses, creators, moderation
from ..context import Registry
from .owners import KEY_ID_LENGTH, hash_of, identify, lock_owner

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
            )
            for key in await creators.keys(connection, owner.creator_id)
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
    new_hash = hash_of(new.key)
    key_id = new_hash[:KEY_ID_LENGTH]
    async with registry.write() as transaction:
        owner = await lock_owner(transaction, key_hash)
        active = [key.key_hash for key in await creators.keys(transaction, owner.creator_id) if key.revoked_at is None]
        if new_hash in active:
            return key_id
        if len(active) >= _MAX_KEYS:
            raise Conflict(f"a creator can have {_MAX_KEYS} keys: revoke one first")
        if not await creators.add_key(transaction, owner.creator_id, new_hash, registry.now()):
            raise Conflict("that key has been used before: add a new one")
        await moderation.audit(transaction, registry.now(), owner.actor, "add-key", owner.creator_id, key_id)
    return key_id


async def revoke_key(registry: Registry, key_hash: str, key_id: str) -> None:
    async with registry.write() as transaction:
        owner = await lock_owner(transaction, key_hash)
        active = [key.key_hash for key in await creators.keys(transaction, owner.creator_id) if key.revoked_at is None]
        chosen = next((candidate for candidate in active if candidate[:KEY_ID_LENGTH] == key_id), None)
        if chosen is None:
            raise NotFound("you have no active key with that id")
        if len(active) == 1:
            raise Conflict("this is your only key: add another before you revoke it")
        await creators.revoke_key(transaction, chosen, registry.now())
        await moderation.audit(transaction, registry.now(), owner.actor, "revoke-key", owner.creator_id, key_id)
