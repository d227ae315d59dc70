"""Rate limits by address. An address is only ever stored as a keyed hash."""

import hmac
import math
from typing import Literal

from ..storage import rate_limits
from ..storage.tokens import Token
from .context import Registry
from .errors import RateLimited

Action = Literal["publish", "star", "run", "report", "search", "manage"]


def address_hash(registry: Registry, address: str, purpose: str = "") -> bytes:
    return hmac.digest(registry.address_key, f"{purpose} {address}".encode(), "sha256")[:16]


async def admit(registry: Registry, action: Action, address: str, token: Token | None = None) -> None:
    """Count a request against its address's rate, or raise `RateLimited`."""
    if not registry.settings.rate_limits or registry.settings.read_only:
        return
    if token and token.unlimited:
        return
    burst, seconds = getattr(registry.settings, f"{action}_limit")
    interval = seconds / burst
    bucket = address_hash(registry, address, action)
    async with registry.db.autocommit() as connection:
        admitted = await rate_limits.take(connection, bucket, registry.clock(), interval, burst)
    if not admitted:
        wait = math.ceil(interval)
        raise RateLimited(f"too many {action} requests from your address: try again in {wait} s", wait)
