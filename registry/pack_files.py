"""The node pack is made of the light half of this package and the tab. The server hands it out, and runs none."""

import io
import json
import zipfile
from importlib.metadata import metadata, version
from pathlib import Path

NAME = "comfy-apps"
_SOURCE = Path(__file__).resolve().parent
_LIGHT_HALF = ("bundle", "media", "protocol", "client", "comfyui", "local", "agent", "nodepack")
_SUFFIXES = (".py", ".js", ".css", ".json")
MARKER = "COMFY_APPS_VERSION"
POINTER = "registry.txt"
# Pillow, PyAV, pydantic and aiohttp are ComfyUI's own, and their versions are its business.
# `mcp` has no lower bound, so that installing these never takes version 1 from a pack that needs it.
_REQUIREMENTS = [
    "filelock>=3.16",
    "httpx[socks]>=0.27",
    "mcp<3",
    "platformdirs>=4",
    "python-socks>=2.4.4",
    "websockets>=15",
]
_ENTRY = f'''"""Made by `comfy-apps node-pack`, which replaces this folder when it upgrades it."""

from pathlib import Path

from .comfy_apps.nodepack.startup import load

NODE_CLASS_MAPPINGS = {{}}
WEB_DIRECTORY = "comfy_apps/nodepack/web"

load(Path(__file__).with_name("{POINTER}"))
'''


def files(registry: str | None = None) -> dict[str, bytes]:
    """Return the pack's files by path. With `registry`, the pack uses that one unless COMFY_APPS_REGISTRY is set."""
    release = version("comfy-app-registry")
    texts = {
        "__init__.py": _ENTRY,
        "pyproject.toml": _pyproject(release),
        "requirements.txt": "\n".join(_REQUIREMENTS) + "\n",
        MARKER: f"{release}\n",
    }
    if registry:
        texts[POINTER] = f"{registry}\n"
    contents = {name: text.encode() for name, text in texts.items()}
    for path in _source_files():
        contents[f"comfy_apps/{path.relative_to(_SOURCE).as_posix()}"] = path.read_bytes()
    return contents


def _source_files() -> list[Path]:
    paths = [_SOURCE / "__init__.py", _SOURCE / "disk.py"]
    for package in _LIGHT_HALF:
        paths += [path for path in (_SOURCE / package).rglob("*") if path.suffix in _SUFFIXES]
    return sorted(paths)


def _pyproject(release: str) -> str:
    """Whoever publishes the pack on the Comfy Registry adds their own PublisherId."""
    return f"""[project]
name = "{NAME}"
version = "{release}"
description = "Make, find and run ComfyUI apps in a sidebar tab, and serve them to agents over MCP"
requires-python = "{metadata("comfy-app-registry")["Requires-Python"]}"
dependencies = {json.dumps(_REQUIREMENTS)}
classifiers = ["Operating System :: OS Independent"]

[tool.comfy]
PublisherId = ""
DisplayName = "Comfy Apps"
"""


def as_zip(registry: str | None = None) -> bytes:
    """Return the pack as a zip archive. The same files give the same bytes."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in files(registry).items():
            entry = zipfile.ZipInfo(f"{NAME}/{name}")
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return packed.getvalue()
