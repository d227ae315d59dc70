"""These rules say whose apps are held for review, and note where an app came from."""

from typing import TypeVar

from ...protocol.replies import PublishReply
from ...protocol.review import HELD_WARNING
from ...storage import newcomers, origins
from ...storage.database.connections import Connection
from ...storage.engagement import DAY
from .. import throttle
from ..context import Registry
from .submissions import Sender

_Reply = TypeVar("_Reply", bound=PublishReply)

ORIGIN_SECONDS = 30 * DAY


async def holds_new_app(registry: Registry, transaction: Connection, creator_id: str) -> bool:
    """Say whether this creator's next app waits for a moderator."""
    if not registry.settings.hold_new_creators:
        return False
    return await newcomers.is_new(transaction, creator_id)


def with_hold(reply: _Reply, is_held: bool) -> _Reply:
    """Return a publish's reply that says so if the app is held, also to a client that only shows warnings."""
    if not is_held:
        return reply
    return reply.model_copy(update={"held": True, "warnings": [HELD_WARNING, *reply.warnings]})


async def note_origin(registry: Registry, transaction: Connection, app: int, sender: Sender) -> None:
    if not sender.address:
        return
    address = throttle.origin_hash(registry, sender.address)
    expires_at = registry.now() + ORIGIN_SECONDS
    await origins.add(transaction, app, address, throttle.is_loopback(sender.address), expires_at)
