"""Which folder of apps is used when none is named.

The node pack's folder is fixed, since the panel uses it too. So the pack records it here, and the terminal follows.
"""

import os
from pathlib import Path

import platformdirs

from ...disk import write_file


def default_folder() -> Path:
    return comfyui_folder() or terminal_folder()


def terminal_folder() -> Path:
    """The terminal uses this folder until a ComfyUI has started with the node pack."""
    return _data_folder() / "apps"


def comfyui_folder() -> Path | None:
    """Returns the folder that a node pack has recorded, unless it is gone."""
    try:
        recorded = _pointer().read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    folder = Path(os.fsdecode(recorded))
    if folder.is_absolute() and folder.is_dir():
        return folder
    return None


def record_comfyui_folder(folder: Path) -> None:
    _data_folder().mkdir(parents=True, exist_ok=True)
    write_file(_pointer(), os.fsencode(folder.absolute()))


def _pointer() -> Path:
    return _data_folder() / "comfyui-apps-folder"


def _data_folder() -> Path:
    return platformdirs.user_data_path("comfy-apps", appauthor=False)
