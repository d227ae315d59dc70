"""This module tells the internet's addresses from those of this machine and its network."""

from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")
# A proxy such as Clash or sing-box answers each lookup from these, and carries the connection to the real host.
_PROXY_RANGES = (ip_network("198.18.0.0/15"), ip_network("fc00::/18"), ip_network("fdfe:dcba:9876::/64"))


def is_public_or_proxied(host: str, address: str) -> bool:
    """Say whether a host's address is public, or is what a proxy gives out for a name.

    This is safe only with TLS, whose certificate shows that the host of that name was reached.
    """
    is_name = ":" not in host and any(character.isalpha() for character in host.rpartition(".")[2])
    is_from_proxy = is_name and any(ip_address(address) in network for network in _PROXY_RANGES)
    return is_from_proxy or is_public(address)


def is_public(address: str) -> bool:
    """Say whether an IP address is on the internet, and not on this machine or its network."""
    parsed = ip_address(address)
    if isinstance(parsed, IPv4Address):
        return parsed.is_global and not parsed.is_multicast and parsed not in _PROTOCOL_ASSIGNMENTS
    embedded = _embedded_ipv4(parsed)
    if embedded is not None:
        return is_public(str(embedded))
    return parsed in _GLOBAL_UNICAST and parsed.is_global


def _embedded_ipv4(address: IPv6Address) -> IPv4Address | None:
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour
