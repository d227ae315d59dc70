"""What a creator says on their page. Each handle has its own, so that a profile connects none with another."""

from ...bundle import fields
from ...bundle.errors import InvalidApp, NotFound
from ...bundle.limits import MAX_PROFILE
from ...bundle.secrets.scan import check_secrets
from ...storage import creators, moderation
from ..context import Registry
from .owners import Owner, key_in, lock_owner, require_full


async def of_handle(registry: Registry, handle: str) -> str:
    async with registry.db.autocommit() as connection:
        found = await creators.handle_owner(connection, handle)
    return found.profile if found else ""


async def of_owner(registry: Registry, owner: Owner) -> list[creators.Handle]:
    async with registry.db.autocommit() as connection:
        return await creators.named(connection, owner.creator_id)


async def write(registry: Registry, key_hash: str, handle: str, text: str) -> None:
    if len(profile := fields.printable(text).strip()) > MAX_PROFILE:
        raise InvalidApp(f"a profile can have {MAX_PROFILE} characters, and this one has {len(profile):,}")
    check_secrets({"profile": profile}, key_in(profile, key_hash))
    async with registry.write() as transaction:
        require_full(owner := await lock_owner(transaction, key_hash), "write a profile")
        if not await creators.set_profile(transaction, owner.creator_id, handle := fields.one_line(handle), profile):
            raise NotFound("you have no such handle")
        await moderation.audit_once(transaction, registry.now(), owner.actor, "set-profile", owner.creator_id, handle)
