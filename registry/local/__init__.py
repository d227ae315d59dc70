"""Apps on this machine: storing, packing and running them. Only the names in `__all__` are public."""

from ..bundle.errors import Conflict, NotFound
from ._comfyui import ComfyUI, ComfyUIError
from ._folder import LocalApp
from ._install import find_update, install
from ._missing import missing
from ._outputs import Output
from ._pack import Packed, pack
from ._run import Run, run
from ._store import AppStore

__all__ = [
    "AppStore",
    "ComfyUI",
    "ComfyUIError",
    "Conflict",
    "LocalApp",
    "NotFound",
    "Output",
    "Packed",
    "Run",
    "find_update",
    "install",
    "missing",
    "pack",
    "run",
]
