"""Puts the node pack into a ComfyUI, or into a zip."""

from pathlib import Path

from ..bundle.errors import Conflict, InvalidApp
from ..disk import long_path
from ..local.store import atomic_dir
from ..pack_files import MARKER, NAME, POINTER, as_zip, files, home_registry

# What ComfyUI-Manager leaves in a pack that it installed, from git or from the Comfy Registry.
_MANAGER_MARKS = (".git", ".tracking")


def install(comfyui_dir: Path) -> Path:
    """Install or upgrade the pack in a ComfyUI, and return the pack's folder."""
    custom_nodes = long_path(comfyui_dir / "custom_nodes")
    if not custom_nodes.is_dir():
        raise InvalidApp(f"{comfyui_dir} has no custom_nodes folder: give ComfyUI's own folder")
    target = custom_nodes / NAME
    if target.exists() and not (target / MARKER).is_file():
        raise Conflict(f"{target} is not a pack that comfy-apps made: move it away first")
    if any((target / name).exists() for name in _MANAGER_MARKS):
        raise Conflict(f"{target} was installed by ComfyUI-Manager or git: update it there, or move it away first")

    contents = files(home_registry())
    pointer = target / POINTER
    if pointer.is_file():  # an upgrade keeps the registry that the pack was downloaded from
        contents[POINTER] = pointer.read_bytes()
    atomic_dir.put_folder(target, contents)
    return target


def write_zip(path: Path) -> None:
    path = long_path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(as_zip(home_registry()))
