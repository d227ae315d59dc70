"""The node pack is made of the light half of this package and the tab. The server hands it out, and runs none."""

import io
import json
import re
import zipfile
from importlib.metadata import metadata, version
from pathlib import Path

NAME = "comfy-apps"
DISTRIBUTION = "comfy-app-registry"
WHEEL_STEM = f"{DISTRIBUTION.replace('-', '_')}-{version(DISTRIBUTION)}"
WHEEL_PATH = f"/client/{WHEEL_STEM}-py3-none-any.whl"  # where a registry offers the command line
_SOURCE = Path(__file__).resolve().parent
_LIGHT_HALF = ("bundle", "media", "protocol", "client", "comfyui", "local", "agent", "nodepack")
_SUFFIXES = (".py", ".js", ".mjs", ".css", ".html", ".json")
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
    "segno>=1.6",
    "websockets>=15",
]
LIBRARIES = {re.split(r"[^\w-]", requirement)[0] for requirement in _REQUIREMENTS}
_ENTRY = f'''"""Made by `comfy-apps node-pack`, which replaces this folder when it upgrades it."""

from pathlib import Path

from .comfy_apps.nodepack.startup import load

NODE_CLASS_MAPPINGS = {{}}
WEB_DIRECTORY = "comfy_apps/nodepack/web"

load(Path(__file__).with_name("{POINTER}"))
'''


def files(registry: str | None = None) -> dict[str, bytes]:
    """Return the pack's files by path. With `registry`, the pack uses that one unless COMFY_APPS_REGISTRY is set."""
    release = version(DISTRIBUTION)
    texts = {
        "__init__.py": _ENTRY,
        "pyproject.toml": _pyproject(release),
        "requirements.txt": "\n".join(_REQUIREMENTS) + "\n",
        MARKER: f"{release}\n",
    }
    if registry:
        texts[POINTER] = f"{registry}\n"
    contents = {name: text.encode() for name, text in texts.items()}
    return contents | source_files("comfy_apps")


def source_files(package: str, with_command: bool = False) -> dict[str, bytes]:
    """Return the light half's files by path, as a package of that name."""
    paths = [_SOURCE / "__init__.py", _SOURCE / "disk.py"]
    folders = list(_LIGHT_HALF)
    if with_command:
        paths += [_SOURCE / "pack_files.py", _SOURCE / "py.typed"]
        folders.append("cli")
    for folder in folders:
        paths += [path for path in (_SOURCE / folder).rglob("*") if path.suffix in _SUFFIXES]
    return {f"{package}/{path.relative_to(_SOURCE).as_posix()}": path.read_bytes() for path in sorted(paths)}


def home_registry() -> str | None:
    """Return the registry that this copy of the command line was downloaded from, if it was."""
    pointer = _SOURCE / POINTER
    return pointer.read_text("utf-8").strip() if pointer.is_file() else None


def _pyproject(release: str) -> str:
    """Whoever publishes the pack on the Comfy Registry adds their own PublisherId."""
    return f"""[project]
name = "{NAME}"
version = "{release}"
description = "Make, find and run ComfyUI apps in a sidebar tab, and serve them to agents over MCP"
requires-python = "{metadata(DISTRIBUTION)["Requires-Python"]}"
dependencies = {json.dumps(_REQUIREMENTS)}
classifiers = ["Operating System :: OS Independent"]

[tool.comfy]
PublisherId = ""
DisplayName = "Comfy Apps"
"""


def as_zip(registry: str | None = None) -> bytes:
    """Return the pack as a zip archive."""
    return zipped({f"{NAME}/{name}": data for name, data in files(registry).items()})


def zipped(contents: dict[str, bytes]) -> bytes:
    """Return a zip archive. The same files give the same bytes."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in contents.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return packed.getvalue()
