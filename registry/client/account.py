"""These requests take a creator's data along, and delete their account."""

from ..bundle.limits import MIB
from ..protocol.publish_request import check_creator_key
from ..protocol.replies import Counted
from .transport import Connected, transport_of

_SECONDS = 3_600
_MAX_EXPORT_BYTES = 4_096 * MIB


async def export(client: Connected, creator_key: str) -> bytes:
    """Return a zip archive of all that the registry has of this creator."""
    key = check_creator_key(creator_key)
    return await transport_of(client).fetch("GET", "/v1/me/export", key=key, limit=_MAX_EXPORT_BYTES, seconds=_SECONDS)


async def delete(client: Connected, creator_key: str) -> int:
    """Delete the account with its apps, and return how many those were."""
    key = check_creator_key(creator_key)
    deleted = await transport_of(client).request(Counted, "DELETE", "/v1/me", key=key, seconds=_SECONDS)
    return deleted.count
