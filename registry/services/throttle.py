"""Rate limits by address. An address is only ever stored as a keyed hash."""

import hmac
import math
from typing import Literal

from ..storage import rate_limits
from ..storage.database.connections import Connection
from ..storage.tokens import Token
from .context import Registry
from .errors import RateLimited

Action = Literal["publish", "star", "run", "report", "search", "manage", "creator"]
_IPV6_LOOPBACK = "::/64"  # since an IPv6 address comes as its network


def address_hash(registry: Registry, address: str, purpose: str = "") -> bytes:
    return hmac.digest(registry.address_key, f"{purpose} {address}".encode(), "sha256")[:16]


def origin_hash(registry: Registry, address: str) -> bytes:
    """Return what stands for an address among the origins of apps."""
    return address_hash(registry, address, "origin")


def is_loopback(address: str) -> bool:
    return address.startswith("127.") or address == _IPV6_LOOPBACK


def is_stranger(registry: Registry, address: str) -> bool:
    """Say whether anyone at all may be at this address: the registry is open, and it is not the registry's machine."""
    return registry.settings.access == "open" and bool(address) and not is_loopback(address)


async def admit(registry: Registry, action: Action, address: str, token: Token | None = None) -> None:
    """Count a request against its address's rate, or raise `RateLimited`."""
    if not registry.settings.rate_limits or registry.settings.read_only:
        return
    if token and token.unlimited:
        return
    async with registry.db.autocommit() as connection:
        wait = await _take(registry, connection, action, address)
    if wait:
        raise RateLimited(f"too many {action} requests from your address: try again in {wait} s", wait)


async def admit_new_creator(registry: Registry, transaction: Connection, address: str) -> None:
    """Count a new creator against a stranger's rate. If the transaction fails, it takes the count back."""
    if not registry.settings.rate_limits or not is_stranger(registry, address):
        return
    wait = await _take(registry, transaction, "creator", address)
    if wait:
        raise RateLimited(f"too many new creators from your address: try again in {wait} s", wait)


async def _take(registry: Registry, connection: Connection, action: Action, address: str) -> int:
    """Take a token and return 0, or return the seconds to wait for one."""
    burst, seconds = getattr(registry.settings, f"{action}_limit")
    interval: float = seconds / burst
    bucket = address_hash(registry, address, action)
    if await rate_limits.take(connection, bucket, registry.clock(), interval, burst):
        return 0
    return math.ceil(interval)
