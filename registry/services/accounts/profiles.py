"""What a creator says on their page. Each handle has its own, so that a profile connects none with another."""

from ...bundle import fields
from ...bundle.errors import InvalidApp, NotFound
from ...bundle.limits import MAX_PROFILE
from ...bundle.secrets.scan import check_secrets
from ...storage import creators, moderation
from ..context import Registry
from .owners import Owner, key_in, lock_owner, require_full


async def of_handle(registry: Registry, handle: str) -> str:
    claimed = await registry.read(creators.handle_owner, handle)
    return claimed.profile if claimed else ""


async def of_owner(registry: Registry, owner: Owner) -> list[creators.Handle]:
    async with registry.db.autocommit() as connection:
        return await creators.named(connection, owner.creator_id)


async def write(registry: Registry, key_hash: str, handle: str, text: str) -> None:
    """Replace the profile of one of a creator's handles."""
    handle = fields.one_line(handle)
    profile = fields.printable(text).strip()
    if len(profile) > MAX_PROFILE:
        raise InvalidApp(f"a profile can have {MAX_PROFILE} characters, and this one has {len(profile):,}")
    check_secrets({"profile": profile}, key_in(profile, key_hash))
    async with registry.write() as transaction:
        owner = await lock_owner(transaction, key_hash)
        require_full(owner, "write a profile")
        if not await creators.set_profile(transaction, owner.creator_id, handle, profile):
            raise NotFound("you have no such handle")
        await moderation.audit_once(transaction, registry.now(), owner.actor, "set-profile", owner.creator_id, handle)
