"""Which registries an app may be imported from."""

import os
import re
from urllib.parse import unquote

import httpx

from ..bundle.errors import InvalidApp
from ..bundle.fields import excerpt
from ..protocol.access import TOKEN_IN_PATH
from .errors import NotAllowed

DEFAULT_REGISTRY = "http://127.0.0.1:8100"
PANEL_REGISTRY = "https://cmcp-apps-registry.artokun.workers.dev"
_WITH_TOKEN = re.compile(rf"([^/]*//[^/]+.*?){TOKEN_IN_PATH.pattern}/*")


def own_registry() -> str:
    return split_token(os.environ.get("COMFY_APPS_REGISTRY") or DEFAULT_REGISTRY)[0]


def listed_registries() -> list[str]:
    return [item for item in os.environ.get("COMFYUI_MCP_REGISTRY_URLS", "").split(",") if item.strip()]


def split_token(url: str) -> tuple[str, str | None]:
    """A registry's address without its `/t/<token>`, and that token."""
    found = _WITH_TOKEN.fullmatch(url.strip())
    return (found[1], unquote(found[2])) if found else (url, None)


def without_tokens(text: str) -> str:
    """For an address that is only shown."""
    return TOKEN_IN_PATH.sub("", text)


def base_url(text: str, what: str = "the registry") -> str:
    """One spelling for each scheme, host, port and path, made by the parser that will also connect. It has no token."""
    try:
        url = httpx.URL(split_token(text)[0].strip())
        url = url.copy_with(scheme=url.scheme)  # a default port is dropped only once the scheme is lowercase
        plain = url.scheme in ("http", "https") and url.host and 0 < (url.port or 1) < 65536
    except (httpx.InvalidURL, ValueError):
        plain = False
    if not plain or url.userinfo or url.query or url.fragment:
        raise InvalidApp(f"the address of {what} must be a plain http or https URL, such as http://host:port")
    return f"{url.scheme}://{url.netloc.decode()}{url.raw_path.decode().rstrip('?').rstrip('/')}"


def require_allowed(url: str, own: str) -> str:
    listed = (base_url(item, "a registry in COMFYUI_MCP_REGISTRY_URLS") for item in listed_registries())
    allowed = {own, PANEL_REGISTRY, *listed}
    try:
        wanted = base_url(url)
    except InvalidApp as error:
        raise NotAllowed(f"{error}, and on the import allowlist") from None
    if wanted not in allowed:
        shown = excerpt(without_tokens(wanted), 200)
        raise NotAllowed(f"the registry {shown} is not on the import allowlist: add it to COMFYUI_MCP_REGISTRY_URLS")
    return wanted
