"""These checks keep other web sites away from an HTTP server on the user's own machine."""

import hmac
import os
import re
import socket
from collections.abc import Mapping, Sequence
from ipaddress import ip_address

from ..bundle.surrogates import to_utf8

_HOST = re.compile(r"(?:(?P<name>[a-z0-9._-]+)|\[(?P<ipv6>[0-9a-f:.]+)\])(?::[0-9]{1,5})?")


def refusal(headers: Mapping[str, str], own_names: Sequence[str] = ()) -> tuple[int, str] | None:
    """Return the status and the sentence that refuse a request which a page from elsewhere made, or could have.

    `own_names` count like those in COMFY_APPS_ALLOWED_HOSTS.
    """
    allowed = [*_allowed_hosts(), *own_names]
    host = headers.get("host", "").lower()
    if not _is_our_name(host, allowed):
        return 403, "that host name is not known here: add it to COMFY_APPS_ALLOWED_HOSTS"
    fetch_site = headers.get("sec-fetch-site", "none")
    if fetch_site not in ("same-origin", "none"):
        return 403, "requests from other web origins are refused"
    origin = headers.get("origin")
    if origin is not None and not _is_our_page(origin.lower(), host, fetch_site, allowed):
        advice = "behind a proxy, add the page's address, with its http://, to COMFY_APPS_ALLOWED_HOSTS"
        return 403, f"requests from other web origins are refused: {advice}"
    return None


def token_refusal(headers: Mapping[str, str]) -> tuple[int, str] | None:
    """Return the status and the sentence that refuse a request without the MCP token, if the user has set one."""
    token = os.environ.get("COMFY_APPS_MCP_TOKEN")
    if not token:
        return None
    scheme, _, presented = headers.get("authorization", "").partition(" ")
    matches = hmac.compare_digest(to_utf8(presented.strip()), to_utf8(token))
    if scheme.lower() == "bearer" and matches:
        return None
    return 401, "this server needs the header Authorization: Bearer <token>"


def _is_our_page(origin: str, host: str, fetch_site: str, allowed: list[str]) -> bool:
    scheme, _, address = origin.partition("://")
    if scheme not in ("http", "https"):
        return False
    if address == host or origin in allowed:
        return True
    # A proxy has rewritten Host. The browser's word holds, unless the name was rebound, which a certificate rules out.
    if fetch_site != "same-origin":
        return False
    return scheme == "https" or _is_our_name(address, allowed)


def _is_our_name(host: str, allowed: list[str]) -> bool:
    """Say whether a Host header names this machine. DNS rebinding needs a name, so any plain address is safe."""
    parts = _HOST.fullmatch(host)
    if parts is None:
        return False
    name = parts["name"] or parts["ipv6"]
    machine = socket.gethostname().lower()
    if name in ("localhost", machine, f"{machine}.local"):
        return True
    names = [entry.rpartition("://")[2] for entry in allowed]
    domains = tuple(entry.removeprefix("*") for entry in names if entry.startswith("*."))
    if name in names or host in names or name.endswith(domains):
        return True
    try:
        ip_address(name)
    except ValueError:
        return False
    return True


def _allowed_hosts() -> list[str]:
    entries = os.environ.get("COMFY_APPS_ALLOWED_HOSTS", "").lower().split(",")
    return [entry.strip().rstrip("/") for entry in entries]
