"""Makes the node pack: a folder with the light half of this package, and the tab's files."""

import zipfile
from importlib.metadata import version
from pathlib import Path

from ..bundle.errors import Conflict, InvalidApp
from ..local.store import swap

NAME = "comfy-apps"
_SOURCE = Path(__file__).resolve().parent.parent
_LIGHT_HALF = ("bundle", "protocol", "client", "comfyui", "local", "agent", "nodepack")
_MARKER = "COMFY_APPS_VERSION"
# Pillow, PyAV, pydantic and aiohttp are ComfyUI's own, and their versions are its business.
_REQUIREMENTS = "filelock>=3.16\nhttpx>=0.27\nmcp>=2.4,<3\nplatformdirs>=4\nwebsockets>=15\n"
_ENTRY = '''"""Made by `comfy-apps node-pack`, which replaces this folder when it upgrades it."""

from .comfy_apps.nodepack.loading import load

NODE_CLASS_MAPPINGS = {}
WEB_DIRECTORY = "comfy_apps/nodepack/web"

load()
'''


def files() -> dict[str, bytes]:
    sources = [
        path for part in _LIGHT_HALF for path in (_SOURCE / part).rglob("*") if path.suffix in (".py", ".js", ".css")
    ]
    texts = {"__init__.py": _ENTRY, "requirements.txt": _REQUIREMENTS, _MARKER: version("comfy-app-registry") + "\n"}
    return {name: text.encode() for name, text in texts.items()} | {
        f"comfy_apps/{path.relative_to(_SOURCE).as_posix()}": path.read_bytes()
        for path in sorted([_SOURCE / "__init__.py", _SOURCE / "disk.py", *sources])
    }


def install(comfyui_dir: Path) -> Path:
    if not (custom_nodes := comfyui_dir / "custom_nodes").is_dir():
        raise InvalidApp(f"{comfyui_dir} has no custom_nodes folder: give ComfyUI's own folder")
    if (target := custom_nodes / NAME).exists() and not (target / _MARKER).is_file():
        raise Conflict(f"{target} is not a pack that comfy-apps made: move it away first")
    swap.put_folder(target, files())
    return target


def write_zip(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files().items():
            archive.writestr(f"{NAME}/{name}", data)
