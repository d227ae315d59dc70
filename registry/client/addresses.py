"""Tells the internet from this machine and its network, for requests to URLs that someone else chose."""

import asyncio
import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

_GLOBAL_UNICAST, _NAT64 = ip_network("2000::/3"), ip_network("64:ff9b::/96")


def is_public(address: str) -> bool:
    parsed = ip_address(address)
    if isinstance(parsed, IPv6Address):
        inner = (
            parsed.ipv4_mapped
            or parsed.sixtofour
            or (IPv4Address(int(parsed) & 0xFFFFFFFF) if parsed in _NAT64 else None)
        )
        return is_public(str(inner)) if inner else parsed in _GLOBAL_UNICAST and parsed.is_global
    return parsed.is_global and not parsed.is_multicast and parsed not in ip_network("192.0.0.0/24")


async def resolve(host: str) -> list[str]:
    """Connect to one that was checked, since a second look-up could give another."""
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return [str(entry[4][0]) for entry in found]
