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

Standing = Literal["holder", "sharing", "guest", "unclaimed", "locked out", "foreign"]

_SAMPLE = 500
_BUNDLE_START = b'{"format"'
_TAKE = "`comfy-apps admin take-store`"
_WHY_NOT: dict[Standing, str] = {
    "sharing": f"a restored database has published into this blob store too: run {_TAKE} on the one that is to stay",
    "guest": f"this database was restored, and deletes nothing in the blob store until you run {_TAKE}",
    "unclaimed": f"nothing shows that the blob store is this database's: check the settings, and if it is, run {_TAKE}",
    "locked out": f"the blob store was handed to another database of this registry: use that, or undo it with {_TAKE}",
    "foreign": "the blob store belongs to another registry: check --data-dir, the database URL and the S3 settings",
}


class WrongStore(SetupError, Conflict):
    pass


class Owner(BaseModel):
    registry: str
    claim: str
    handover: str = ""  # new each time that an operator hands the store over
    shared: bool = False  # a guest has added blobs, which the holder would take for orphans


@dataclass(frozen=True)
class Overlap:
    """How the store's first blobs compare with the database's."""

    known: int
    unknown: list[str]
    missing: int
    published_here: int  # known bundles that are not mirrored


async def admit(registry: Registry, writing: bool) -> list[str]:
    """For a command that needs the store: refuses one that it must not use. Returns what the operator should know."""
    await check_blobs(registry)
    standing = await settle(registry)
    if standing == "foreign" or (standing == "locked out" and writing):
        raise WrongStore(_WHY_NOT[standing])
    return [] if standing == "holder" else [f"{_WHY_NOT[standing][0].upper()}{_WHY_NOT[standing][1:]}."]


async def require_holder(registry: Registry) -> None:
    """Before anything is deleted."""
    if (standing := await settle(registry)) != "holder":
        raise WrongStore(_WHY_NOT[standing])


async def require_may_add(registry: Registry) -> None:
    """Before blobs are stored, and outside any transaction."""
    registry.require_writable()
    owner = await read_owner(registry)
    if owner and owner.claim == registry.store_claim:
        return
    standing = await settle(registry, inherit=False)
    if standing in ("foreign", "locked out"):
        raise Unavailable("the registry cannot store files until its operator has acted", _WHY_NOT[standing])
    if standing == "guest" and (owner := await read_owner(registry)) and not owner.shared:
        await _write_owner(registry, owner.model_copy(update={"shared": True}))


async def settle(registry: Registry, inherit: bool = True) -> Standing:
    """Where this database stands, once it has claimed a store that is plainly its own."""
    owner, me = await _read_both(registry)
    if not registry.settings.read_only and await _may_claim(registry, owner, me, inherit):
        async with registry.db.transaction() as turn:
            await locks.take(turn, locks.STORE)  # replicas start together
            if await read_owner(registry) == owner:
                await _claim(registry, me, owner.handover if owner else "")
        owner, me = await _read_both(registry)
    if owner is None:
        return "unclaimed"
    if owner.claim == me.claim:
        registry.store_claim = me.claim
        if owner.registry != me.registry and not registry.settings.read_only:  # it has been restored into
            await _write_owner(registry, owner.model_copy(update={"registry": me.registry}))
        return "sharing" if owner.shared else "holder"
    if owner.registry != me.registry:
        return "foreign"
    return "guest" if me.guest_since == owner.handover else "locked out"


async def check_handover(registry: Registry, force: bool) -> Overlap:
    """Refuses what looks like a slip, unless forced."""
    registry.require_writable()
    await check_blobs(registry)
    standing, overlap = await settle(registry), await _overlap(registry)
    if standing == "foreign" and not force:
        raise WrongStore(f"{_WHY_NOT[standing]}, or add --force")
    if not overlap.known and (overlap.unknown or overlap.missing) and not force:
        raise WrongStore("the database and the blob store have no blob in common: check the settings, or add --force")
    return overlap


async def hand_over(registry: Registry) -> None:
    """Make this database the store's holder, and lock out all others."""
    async with registry.write() as turn:
        await locks.take(turn, locks.STORE)
        await _claim(registry, (await _read_both(registry))[1], secrets.token_hex(16))


async def read_owner(registry: Registry) -> Owner | None:
    raw = await registry.blobs.read_record(OWNER_FILE)
    try:
        return None if raw is None else Owner.model_validate_json(raw)
    except ValidationError:  # then it is nobody's that we know
        return Owner(registry="", claim="")


async def _read_both(registry: Registry) -> tuple[Owner | None, Identity]:
    owner = await read_owner(registry)
    async with registry.db.autocommit() as connection:
        return owner, await identity.read(connection)


async def _claim(registry: Registry, me: Identity, handover: str) -> None:
    """A new claim each time, so that a database never holds two stores."""
    claim = secrets.token_hex(16)
    async with registry.db.transaction() as transaction:
        await identity.record(transaction, claim, handover)
    await _write_owner(registry, Owner(registry=me.registry, claim=claim, handover=handover))


async def _write_owner(registry: Registry, owner: Owner) -> None:
    await registry.blobs.write_record(OWNER_FILE, owner.model_dump_json().encode())


async def _may_claim(registry: Registry, owner: Owner | None, me: Identity, inherit: bool) -> bool:
    if owner and (owner.claim == me.claim or owner.registry != me.registry or owner.handover):
        return False
    if not me.has_blobs:
        return not await registry.blobs.digests(most=1)
    return owner is None and inherit and me.may_inherit and await _was_ours(registry)


async def _was_ours(registry: Registry) -> bool:
    """Whether a store from before owner files is this database's, and not its mirror's or its source's."""
    overlap, settings = await _overlap(registry), registry.settings
    side_by_side = not settings.s3_bucket and settings.database_url == embedded.url_of(settings.data_dir)
    if overlap.known <= overlap.missing or not (overlap.published_here or side_by_side):
        return False
    for digest in overlap.unknown:  # a replaced thumbnail is to be expected; a bundle may be another database's
        if await registry.blobs.get(digest, most=len(_BUNDLE_START)) == _BUNDLE_START:
            return False
    return True


async def _overlap(registry: Registry) -> Overlap:
    stored = await registry.blobs.digests(most=_SAMPLE)
    async with registry.db.autocommit() as connection:
        used = await blob_uses.first(connection, stored[-1] if len(stored) == _SAMPLE else "g", 2 * _SAMPLE)
    known = [digest for digest in stored if digest in used]
    unknown = [digest for digest in stored if digest not in used]
    return Overlap(len(known), unknown, len(used) - len(known), sum(used[digest] for digest in known))
