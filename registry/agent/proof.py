"""An HTTP caller shows with a code that they are this machine's user.

A caller's address proves nothing, since a proxy or a tunnel brings strangers in from loopback, and need add no header.
"""

import hmac
import os
import re
import secrets
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ..client.config import config_file, write_config
from ..client.permission import CODE_HEADER
from . import guard

# Twenty hex digits are too many to guess, so wrong tries need no limit.
_GROUPS = 5
_SHORTEST_CODE = 4 * _GROUPS


def code_file() -> Path:
    return config_file("code")


def own_code() -> str:
    """Return the user's code. It is made on first use, and lasts until its file is deleted."""
    file = code_file()
    if not file.exists():
        code = "-".join(secrets.token_hex(2) for _ in range(_GROUPS))
        with suppress(FileExistsError):  # another process has just made it
            write_config(file, f"{code}\n".encode(), replace=False)
    return file.read_text("utf-8-sig", errors="replace").strip()


def is_user(headers: Mapping[str, str]) -> bool:
    """Say whether a request has the user's code, or the token that they set for MCP."""
    if os.environ.get("COMFY_APPS_MCP_TOKEN") and guard.token_refusal(headers) is None:
        return True
    presented = _normalised(headers.get(CODE_HEADER, ""))
    if len(presented) < _SHORTEST_CODE:
        return False
    return hmac.compare_digest(presented, _normalised(own_code()))


def _normalised(code: str) -> str:
    """Return a code without its case, dashes and spaces, which do not count since it may be typed."""
    return re.sub("[^0-9a-z]", "", code.lower())
