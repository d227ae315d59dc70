"""Access tokens and creator keys have these scopes, and a token is sent in these ways."""

import re
from typing import Literal
from urllib.parse import unquote

REGISTRY_VARIABLE = "COMFY_APPS_REGISTRY"  # a registry's base URL
TOKEN_HEADER = "x-access-token"
TOKEN_PREFIX = "cmfy_"  # so that a scan for credentials knows one
# A base URL can end in /t/<token>, for clients that can be given nothing else.
TOKEN_IN_PATH = re.compile(r"/t/([^/?#\s]+)")
_WITH_TOKEN = re.compile(rf"([^/]*//[^/]+.*?){TOKEN_IN_PATH.pattern}/*")

Access = Literal["open", "publish", "private"]
TokenScope = Literal["read", "publish", "moderate"]  # each includes those before it
KeyScope = Literal["full", "publish", "recovery"]


def split_token(url: str) -> tuple[str, str | None]:
    """Return a registry's address without its `/t/<token>`, and that token."""
    match = _WITH_TOKEN.fullmatch(url.strip())
    if match is None:
        return url, None
    return match[1], unquote(match[2])


def without_tokens(text: str) -> str:
    """Return an address that is safe to show."""
    return TOKEN_IN_PATH.sub("", text)
