"""Which database a blob store belongs to, and so who may add to it and delete from it.

The store's owner file names a registry, and the claim of the one database that holds the store. A database that was
restored beside it is a guest: it reads and adds. A handover locks out every database but the one that takes the store.
"""

import secrets
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ValidationError

from ..bundle.errors import Conflict
from ..storage import blob_uses, identity
from ..storage.blobs.store import OWNER_FILE
from ..storage.database import embedded, locks
from ..storage.errors import SetupError, Unavailable
from ..storage.identity import Identity
from .context import Registry, check_blobs

StoreStanding = Literal["holder", "sharing", "guest", "unclaimed", "locked out", "foreign"]

_BLOBS_COMPARED = 500
_ABOVE_EVERY_DIGEST = "g"
_BUNDLE_START = b'{"format"'
_TAKE = "`comfy-apps admin take-store`"
_WHY_NOT: dict[StoreStanding, str] = {
    "sharing": f"a restored database has published into this blob store too: run {_TAKE} on the one that is to stay",
    "guest": f"this database was restored, and deletes nothing in the blob store until you run {_TAKE}",
    "unclaimed": f"nothing shows that the blob store is this database's: check the settings, and if it is, run {_TAKE}",
    "locked out": f"the blob store was handed to another database of this registry: use that, or undo it with {_TAKE}",
    "foreign": "the blob store belongs to another registry: check --data-dir, the database URL and the S3 settings",
}


class WrongStore(SetupError, Conflict):
    """The blob store is not this database's to use in that way."""


class OwnerFile(BaseModel):
    registry: str
    claim: str
    handover: str = ""  # new each time that an operator hands the store over
    shared: bool = False  # a guest has added blobs, which the holder would take for orphans


@dataclass(frozen=True)
class Overlap:
    """An Overlap says how the store's first blobs compare with the database's."""

    known: int  # stored, and in use
    unknown: list[str]  # stored, but not in use
    missing: int  # in use, but not stored
    published_here: int  # known bundles that are not mirrored


async def admit(registry: Registry, writing: bool) -> list[str]:
    """Refuse a store that a command must not use, and return what the operator should know of one that it may."""
    await check_blobs(registry)
    standing = await settle(registry)
    if standing == "holder":
        return []
    reason = _WHY_NOT[standing]
    if standing == "foreign" or (standing == "locked out" and writing):
        raise WrongStore(reason)
    return [f"{reason[0].upper()}{reason[1:]}."]


async def require_holder(registry: Registry) -> None:
    """Refuse unless this database alone holds the store. Call this before anything is deleted."""
    standing = await settle(registry)
    if standing != "holder":
        raise WrongStore(_WHY_NOT[standing])


async def require_may_add(registry: Registry) -> None:
    """Refuse unless this database may add to the store. Call this before storing blobs, outside any transaction."""
    registry.require_writable()
    owner = await read_owner(registry)
    if owner and owner.claim == registry.store_claim:
        return
    standing = await settle(registry, inherit=False)
    if standing in ("foreign", "locked out"):
        raise Unavailable("the registry cannot store files until its operator has acted", _WHY_NOT[standing])
    if standing == "guest":
        await _mark_shared(registry)


async def settle(registry: Registry, inherit: bool = True) -> StoreStanding:
    """Claim a store that is plainly this database's, and return where the database then stands."""
    may_write = not registry.settings.read_only
    owner = await read_owner(registry)
    database = await _read_identity(registry)
    if may_write and await _may_claim(registry, owner, database, inherit):
        async with registry.db.transaction() as transaction:
            await locks.take(transaction, locks.STORE)  # replicas start together
            if await read_owner(registry) == owner:
                await _claim(registry, database, handover=owner.handover if owner else "")
        owner = await read_owner(registry)
        database = await _read_identity(registry)

    if owner is None:
        return "unclaimed"
    if owner.claim == database.claim:
        registry.store_claim = database.claim
        if may_write and owner.registry != database.registry:  # a backup has been restored into this database
            await _write_owner(registry, owner.model_copy(update={"registry": database.registry}))
        return "sharing" if owner.shared else "holder"
    if owner.registry != database.registry:
        return "foreign"
    if database.guest_since == owner.handover:
        return "guest"
    return "locked out"


async def check_handover(registry: Registry, force: bool) -> Overlap:
    """Compare the store with the database before a handover. Unless forced, refuse what looks like a slip."""
    registry.require_writable()
    await check_blobs(registry)
    standing = await settle(registry)
    overlap = await _overlap(registry)
    if force:
        return overlap
    if standing == "foreign":
        raise WrongStore(f"{_WHY_NOT[standing]}, or add --force")
    if not overlap.known and (overlap.unknown or overlap.missing):
        raise WrongStore("the database and the blob store have no blob in common: check the settings, or add --force")
    return overlap


async def hand_over(registry: Registry) -> None:
    """Make this database the store's holder, and lock out all others."""
    async with registry.write() as transaction:
        await locks.take(transaction, locks.STORE)
        database = await _read_identity(registry)
        await _claim(registry, database, handover=secrets.token_hex(16))


async def read_owner(registry: Registry) -> OwnerFile | None:
    raw = await registry.blobs.read_record(OWNER_FILE)
    if raw is None:
        return None
    try:
        return OwnerFile.model_validate_json(raw)
    except ValidationError:  # then the store is nobody's that we know
        return OwnerFile(registry="", claim="")


async def _write_owner(registry: Registry, owner: OwnerFile) -> None:
    await registry.blobs.write_record(OWNER_FILE, owner.model_dump_json().encode())


async def _mark_shared(registry: Registry) -> None:
    owner = await read_owner(registry)
    if owner and not owner.shared:
        await _write_owner(registry, owner.model_copy(update={"shared": True}))


async def _read_identity(registry: Registry) -> Identity:
    async with registry.db.autocommit() as connection:
        return await identity.read(connection)


async def _claim(registry: Registry, database: Identity, handover: str) -> None:
    claim = secrets.token_hex(16)  # a new one each time, so that a database never holds two stores
    async with registry.db.transaction() as transaction:
        await identity.record(transaction, claim, handover)
    await _write_owner(registry, OwnerFile(registry=database.registry, claim=claim, handover=handover))


async def _may_claim(registry: Registry, owner: OwnerFile | None, database: Identity, inherit: bool) -> bool:
    if owner is not None:
        is_held_already = owner.claim == database.claim
        is_foreign = owner.registry != database.registry
        if is_held_already or is_foreign or owner.handover:
            return False
    if not database.has_blobs:  # a new database may claim an empty store
        return not await registry.blobs.digests(most=1)
    if owner is None and inherit and database.may_inherit:
        return await _was_ours(registry)
    return False


async def _was_ours(registry: Registry) -> bool:
    """Say whether a store without an owner file is this database's, and not its mirror's or its source's."""
    overlap = await _overlap(registry)
    if overlap.known <= overlap.missing:
        return False
    settings = registry.settings
    in_same_folder = not settings.s3_bucket and settings.database_url == embedded.url_of(settings.data_dir)
    if not overlap.published_here and not in_same_folder:
        return False
    for digest in overlap.unknown:  # a replaced thumbnail is to be expected; a bundle may be another database's
        if await registry.blobs.get(digest, most=len(_BUNDLE_START)) == _BUNDLE_START:
            return False
    return True


async def _overlap(registry: Registry) -> Overlap:
    stored = await registry.blobs.digests(most=_BLOBS_COMPARED)
    last_compared = stored[-1] if len(stored) == _BLOBS_COMPARED else _ABOVE_EVERY_DIGEST
    async with registry.db.autocommit() as connection:
        used = await blob_uses.first(connection, last_compared, 2 * _BLOBS_COMPARED)
    known = [digest for digest in stored if digest in used]
    return Overlap(
        known=len(known),
        unknown=[digest for digest in stored if digest not in used],
        missing=len(used) - len(known),
        published_here=sum(used[digest] for digest in known),
    )
