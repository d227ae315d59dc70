"""This module reads the addresses of registries, and knows from which of them an app may be imported."""

import os

import httpx

from ..bundle.errors import InvalidApp
from ..bundle.fields import excerpt
from ..protocol.access import REGISTRY_VARIABLE, split_token, without_tokens
from .errors import NotAllowed

DEFAULT_REGISTRY = "http://127.0.0.1:8100"
PANEL_REGISTRY = "https://cmcp-apps-registry.artokun.workers.dev"


def own_registry() -> str:
    """Return the address of the user's own registry, without its token."""
    address, _ = split_token(os.environ.get(REGISTRY_VARIABLE) or DEFAULT_REGISTRY)
    return address


def listed_registries() -> list[str]:
    """Return the further registries that the user allows, as they wrote them."""
    entries = os.environ.get("COMFYUI_MCP_REGISTRY_URLS", "").split(",")
    return [entry for entry in entries if entry.strip()]


def base_url(text: str, what: str = "the registry") -> str:
    """Return an address without its token, in the one spelling that its scheme, host, port and path have.

    The spelling is made by the parser that will also connect, so the two cannot disagree.
    """
    not_plain = InvalidApp(f"the address of {what} must be a plain http or https URL, such as http://host:port")
    address, _ = split_token(text)
    try:
        url = httpx.URL(address.strip())
        url = url.copy_with(scheme=url.scheme)  # a default port is dropped only once the scheme is lowercase
        is_plain = _is_plain(url)
    except (httpx.InvalidURL, ValueError):
        raise not_plain from None
    if not is_plain:
        raise not_plain
    path = url.raw_path.decode().rstrip("?").rstrip("/")
    return f"{url.scheme}://{url.netloc.decode()}{path}"


def _is_plain(url: httpx.URL) -> bool:
    if url.scheme not in ("http", "https") or not url.host:
        return False
    if url.port is not None and not 0 <= url.port < 65536:
        return False
    return not (url.userinfo or url.query or url.fragment)


def require_allowed(url: str, own: str) -> str:
    """Return the registry's `base_url`. Raise `NotAllowed` unless it is the user's own, the panel's or a listed one."""
    allowed = {own, PANEL_REGISTRY}
    for entry in listed_registries():
        allowed.add(base_url(entry, "a registry in COMFYUI_MCP_REGISTRY_URLS"))
    try:
        registry = base_url(url)
    except InvalidApp as error:
        raise NotAllowed(f"{error}, and on the import allowlist") from None
    if registry not in allowed:
        shown = excerpt(without_tokens(registry), 200)
        raise NotAllowed(f"the registry {shown} is not on the import allowlist: add it to COMFYUI_MCP_REGISTRY_URLS")
    return registry
