"""Where a ComfyUI keeps its models and node packs, and whether that is on this machine's disk."""

import asyncio
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from ..bundle.dependencies.requirements import with_slashes
from ..bundle.jsonio import member
from ..client.transport import is_loopback
from .connection import ComfyUI, OwnComfyUI

NOT_MODELS = ("custom_nodes", "configs")
_OLD_NAMES = {"unet": "diffusion_models", "clip": "text_encoders"}


@dataclass(frozen=True)
class Folders:
    paths: dict[str, list[str]]  # by folder, as ComfyUI spells them, its extra paths included
    is_here: bool

    @property
    def of_models(self) -> list[str]:
        return [name for name in self.paths if name not in NOT_MODELS]

    def named(self, given: str | None) -> str | None:
        """The model folder that a creator means by `loras`, `unet` or `models/loras/flux`."""
        parts = with_slashes(given or "").removeprefix("models/").strip("/").split("/")
        names = ("_".join(parts), _OLD_NAMES.get(parts[0], parts[0]))
        return next((name for name in names if name in self.of_models), None)

    def file(self, folder: str, name: str) -> Path | None:
        if not self.is_here or ".." in (parts := with_slashes(name).split("/")) or ":" in name:
            return None
        places = (Path(root, *parts) for root in self.paths.get(folder, ()))
        return next((place for place in places if place.is_file()), None)


async def read(comfyui: ComfyUI) -> Folders:
    reply = await comfyui._object("GET", "/internal/folder_paths", absent={})
    paths = {name: list(map(str, roots)) for name, roots in reply.items() if isinstance(roots, list)}
    # A tunnel or a container also answers on loopback, and its paths are not ours.
    is_near = isinstance(comfyui, OwnComfyUI) or is_loopback(comfyui.url)
    packs = [Path(root) for root in paths.get("custom_nodes", ())]
    return Folders(paths, is_near and await asyncio.to_thread(any, (p.is_absolute() and p.is_dir() for p in packs)))


async def listed(comfyui: ComfyUI, folder: str) -> list[str]:
    return list(map(str, await comfyui._json("GET", f"/models/{quote(folder, safe='')}", absent=[])))


async def version(comfyui: ComfyUI) -> str | None:
    found = member(await comfyui._object("GET", "/system_stats", absent={}), "system").get("comfyui_version")
    return found[:40] if isinstance(found, str) else None
