"""These routes offer the command line, which already points at this registry: as a wheel, and by a script."""

import asyncio
import base64
import hashlib
import re
import shlex
from functools import lru_cache
from importlib.metadata import metadata, requires

from litestar import Response, Router, get

from .. import pack_files
from ..api.http import responses
from ..api.http.content import OPAQUE, Content
from ..api.http.requests import Request
from ..client.allowlist import base_url
from ..web.visitor import origin

_SCRIPT_PATH = "/install.sh"
PATHS = (_SCRIPT_PATH, pack_files.WHEEL_PATH)
# Their address may come from the request's Host, so no shared cache may keep them.
_CACHE_CONTROL = "private, max-age=0"
_CLIENT_LIBRARIES = {"aiohttp", "av", "pillow", "pydantic", "click", "rich"} | pack_files.LIBRARIES

# All is in one function, so that a download that is cut short runs nothing.
_SCRIPT = """#!/bin/sh
# Installs comfy-apps for this user, into ~/.local/bin. It uses uv, which also brings a Python if none fits.
set -eu
main() {{
  if ! command -v uv >/dev/null; then
    borrowed=$(mktemp -d)
    trap 'rm -rf "$borrowed"' EXIT
    curl -fsSL -o "$borrowed/install" https://astral.sh/uv/install.sh
    UV_UNMANAGED_INSTALL="$borrowed" sh "$borrowed/install" >/dev/null
    PATH="$PATH:$borrowed"
  fi
  uv tool install --quiet --force --refresh --python {python} {wheel}
  folder=$(uv tool dir --bin)
  echo "Installed $folder/comfy-apps."
  case ":$PATH:" in
    *":$folder:"*) ;;
    *) echo "To use it by its name, run: export PATH=\\"$folder:\\$PATH\\"" ;;
  esac
}}
main
"""


@get(_SCRIPT_PATH)
async def install_script(request: Request) -> Response[bytes]:
    python = metadata(pack_files.DISTRIBUTION)["Requires-Python"]
    wheel = base_url(origin(request)) + pack_files.WHEEL_PATH
    script = _SCRIPT.format(python=shlex.quote(python), wheel=shlex.quote(wheel))
    return await responses.cacheable(request, Content(script.encode(), "text/plain"), _CACHE_CONTROL)


@get(pack_files.WHEEL_PATH)
async def wheel(request: Request) -> Response[bytes]:
    packed = await asyncio.to_thread(_wheel, base_url(origin(request)))
    return await responses.cacheable(request, packed, _CACHE_CONTROL)


@lru_cache(maxsize=4)
def _wheel(registry: str) -> Content:
    """Return a wheel of the client alone, which spares its users the server's libraries."""
    contents = pack_files.source_files("registry", with_command=True)
    contents[f"registry/{pack_files.POINTER}"] = f"{registry}\n".encode()
    folder = f"{pack_files.WHEEL_STEM}.dist-info"
    contents[f"{folder}/METADATA"] = _metadata().encode()
    contents[f"{folder}/WHEEL"] = (
        b"Wheel-Version: 1.0\nGenerator: comfy-apps\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    )
    contents[f"{folder}/entry_points.txt"] = b"[console_scripts]\ncomfy-apps = registry.cli:main\n"
    record = [f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in contents.items()]
    contents[f"{folder}/RECORD"] = "".join([*record, f"{folder}/RECORD,,\n"]).encode()
    return Content(pack_files.zipped(contents), OPAQUE)


def _metadata() -> str:
    own = metadata(pack_files.DISTRIBUTION)
    lines = ["Metadata-Version: 2.1"]
    lines += [f"{field}: {own[field]}" for field in ("Name", "Version", "Requires-Python")]
    for requirement in requires(pack_files.DISTRIBUTION) or ():
        if re.split(r"[^\w-]", requirement)[0] in _CLIENT_LIBRARIES:
            lines.append(f"Requires-Dist: {requirement}")
    return "\n".join(lines) + "\n"


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()


ROUTER = Router("/", route_handlers=[install_script, wheel])
