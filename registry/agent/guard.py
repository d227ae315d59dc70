"""Keeps other web sites away from an HTTP server on the user's own machine."""

import hmac
import os
import re
import socket
from collections.abc import Mapping
from ipaddress import ip_address

_HOST = re.compile(r"(?:([a-z0-9._-]+)|\[([0-9a-f:.]+)\])(?::[0-9]{1,5})?")


def refusal(headers: Mapping[str, str]) -> tuple[int, str] | None:
    """The status and sentence for a request that a page from elsewhere made, or could have."""
    host, origin = headers.get("host", "").lower(), headers.get("origin")
    if not _is_our_name(host):
        return 403, "that host name is not known here: add it to COMFY_APPS_ALLOWED_HOSTS"
    if (site := headers.get("sec-fetch-site", "none")) not in ("same-origin", "none"):
        return 403, "requests from other web origins are refused"
    if origin is not None and not _is_our_page(origin.lower(), host, site):
        advice = "behind a proxy, add the page's address, with its http://, to COMFY_APPS_ALLOWED_HOSTS"
        return 403, f"requests from other web origins are refused: {advice}"
    return None


def token_refusal(headers: Mapping[str, str]) -> tuple[int, str] | None:
    token, (scheme, _, given) = os.environ.get("COMFY_APPS_MCP_TOKEN"), headers.get("authorization", "").partition(" ")
    matches = hmac.compare_digest(given.strip().encode(errors="replace"), (token or "").encode(errors="replace"))
    if token and not (scheme.lower() == "bearer" and matches):
        return 401, "this server needs the header Authorization: Bearer <token>"
    return None


def _is_our_page(origin: str, host: str, site: str) -> bool:
    scheme, _, address = origin.partition("://")
    if scheme not in ("http", "https"):
        return False
    if address == host or origin in _listed():
        return True
    # A proxy has rewritten Host. The browser's word holds, unless the name was rebound, which a certificate rules out.
    return site == "same-origin" and (scheme == "https" or _is_our_name(address))


def _listed() -> list[str]:
    return [item.strip().rstrip("/") for item in os.environ.get("COMFY_APPS_ALLOWED_HOSTS", "").lower().split(",")]


def _is_our_name(host: str) -> bool:
    """DNS rebinding needs a name of the attacker's, so any plain address is safe."""
    if not (parts := _HOST.fullmatch(host)):
        return False
    name, own = parts[1] or parts[2], socket.gethostname().lower()
    listed = [item.rpartition("://")[2] for item in _listed()]
    if name in ("localhost", own, f"{own}.local", *listed) or host in listed:
        return True
    try:
        return bool(ip_address(name))
    except ValueError:
        return False
