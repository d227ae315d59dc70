"""This module finds where a ComfyUI keeps its models and node packs, and whether that is on this machine's disk."""

import asyncio
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from ..bundle.dependencies.requirements import with_slashes
from ..bundle.jsonio import member
from ..client.transport import is_loopback
from .connection import ComfyUI, OwnComfyUI

NOT_MODELS = ("custom_nodes", "configs")
_RENAMED_FOLDERS = {"unet": "diffusion_models", "clip": "text_encoders"}


@dataclass(frozen=True)
class Folders:
    """Folders holds the paths behind each of ComfyUI's folder names, such as `loras`."""

    paths: dict[str, list[str]]  # as ComfyUI spells them, its extra paths included
    is_here: bool  # whether they are on this machine's disk

    @property
    def of_models(self) -> list[str]:
        return [name for name in self.paths if name not in NOT_MODELS]

    def homes(self) -> list[Path]:
        """Return the folders on this disk that hold its `custom_nodes`. The first is the ComfyUI's own."""
        if not self.is_here:
            return []
        return [Path(root).parent.resolve() for root in self.paths.get("custom_nodes", ())]

    def named(self, given: str | None) -> str | None:
        """Return the model folder that a creator means by `loras`, `unet` or `models/loras/flux`."""
        parts = with_slashes(given or "").removeprefix("models/").strip("/").split("/")
        whole_name = "_".join(parts)
        first_part = _RENAMED_FOLDERS.get(parts[0], parts[0])
        for name in (whole_name, first_part):
            if name in self.of_models:
                return name
        return None

    def file(self, folder: str, name: str) -> Path | None:
        """Return where a model is on this disk, if it is."""
        parts = with_slashes(name).split("/")
        could_leave_folder = ".." in parts or ":" in name
        if not self.is_here or could_leave_folder:
            return None
        for root in self.paths.get(folder, ()):
            path = Path(root, *parts)
            if path.is_file():
                return path
        return None


async def read(comfyui: ComfyUI) -> Folders:
    """Ask a ComfyUI for its folders."""
    reply = await comfyui._request_object("GET", "/internal/folder_paths", if_missing={})
    paths = {}
    for name, roots in reply.items():
        if isinstance(roots, list):
            paths[name] = [str(root) for root in roots]
    if not isinstance(comfyui, OwnComfyUI) and not is_loopback(comfyui.url):
        return Folders(paths, is_here=False)
    # A tunnel or a container also answers on loopback, and its paths are not ours.
    is_here = await asyncio.to_thread(_any_is_on_disk, paths.get("custom_nodes", []))
    return Folders(paths, is_here)


def _any_is_on_disk(roots: list[str]) -> bool:
    return any(Path(root).is_absolute() and Path(root).is_dir() for root in roots)


async def list_models(comfyui: ComfyUI, folder: str) -> list[str]:
    """Return the names of the models in a folder, and none for a folder that ComfyUI does not have."""
    names = await comfyui._request_json("GET", f"/models/{quote(folder, safe='')}", if_missing=[])
    return [str(name) for name in names]


async def comfyui_version(comfyui: ComfyUI) -> str | None:
    stats = await comfyui._request_object("GET", "/system_stats", if_missing={})
    release = member(stats, "system").get("comfyui_version")
    return release[:40] if isinstance(release, str) else None
