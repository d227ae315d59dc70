"""Copies what a mirror's source says of the copied versions, so that the mirror can pass it on."""

from ...bundle.limits import MAX_IDENTIFIER, MAX_REASON
from ...client import RegistryClient
from ...client.transport import transport_of
from ...storage import advisories
from ..context import Progress, Registry

# The change feed brings yanks and unpublishing.
_MODERATORS_KINDS = ("erased", "taken-down", "blocked")


async def copy_advisories(registry: Registry, client: RegistryClient, progress: Progress) -> None:
    """Ask about every copied version, since a new entry of the source's blocklist is in no change of its feed."""
    async with registry.db.autocommit() as connection:
        copied = await advisories.copied_versions(connection, client.url)
    # A large mirror asks more often than the source's rate limit allows at once.
    transport_of(client).on_wait = lambda _: progress("Waiting to ask for advisories", 0, None)
    given = await client.advisories(copied)
    if given is None:
        return
    kept = [advisory for advisory in given if advisory.kind in _MODERATORS_KINDS]
    for advisory in kept:
        advisory.reason = advisory.reason[:MAX_REASON]
        if advisory.blocked:
            advisory.blocked = advisory.blocked[:MAX_IDENTIFIER]
    async with registry.write() as transaction:
        await advisories.replace_mirrored(transaction, client.url, kept)
