"""These records say which files setup brought, and who uses them. Without them, `prune` deletes nothing.

Each is a file of its own in the config folder, written whole, so neither a kill nor a second process can spoil one.
"""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ...client.config import config_file, write_config

if TYPE_CHECKING:  # reading the apps needs no HTTP client
    from ...comfyui.folders import Folders


def note_brought(partial: Path, target: Path, sha256: str) -> None:
    """Record a finished download before it gets its name. The record fits no other file that may take that name."""
    with suppress(OSError):  # a file without a record is kept
        write_config(_brought_file(target, partial.stat()), sha256.encode())


def brought_digest(path: Path, status: os.stat_result) -> str | None:
    """Return the digest with which setup brought this very file, unless its size or time has changed."""
    try:
        return _brought_file(path, status).read_text(encoding="ascii")
    except (OSError, ValueError):
        return None


def forget_brought(path: Path, status: os.stat_result) -> None:
    _brought_file(path, status).unlink(missing_ok=True)


def note_apps_folder(root: Path) -> None:
    """Record a folder that holds apps, so that they count when another folder is in use."""
    _note("apps-folders", [str(root.resolve())])


def apps_folders() -> list[Path]:
    return [Path(paths[0]) for paths in _notes("apps-folders")]


def note_comfyui(folders: "Folders") -> None:
    """Record where a ComfyUI on this machine lies, and where it looks for models."""
    homes = folders.homes()
    if not homes:
        return
    roots = {str(Path(root).resolve()) for name in folders.of_models for root in folders.paths[name]}
    _note("comfyui-folders", [str(homes[0]), *sorted(roots)])


def roots_of_other_comfyuis(folders: "Folders") -> list[Path]:
    """Return the model folders of every other ComfyUI that was seen here and is still there."""
    own_home = folders.homes()[:1]
    shared: list[Path] = []
    for home, *roots in _notes("comfyui-folders"):
        if Path(home) not in own_home and Path(home).exists():
            shared.extend(Path(root) for root in roots)
    return shared


def _brought_file(path: Path, status: os.stat_result) -> Path:
    place = path.parent.resolve() / path.name
    plain_place = str(place).removeprefix("\\\\?\\")
    identity = json.dumps([plain_place, status.st_ino, status.st_size, status.st_mtime_ns])
    return config_file("brought-models") / hashlib.sha256(identity.encode()).hexdigest()


def _note(kind: str, paths: list[str]) -> None:
    content = json.dumps(paths).encode()
    file = config_file(kind) / f"{hashlib.sha256(content).hexdigest()}.json"
    with suppress(OSError):  # where the config folder cannot be written, no download is recorded either
        if not file.exists():
            write_config(file, content)


def _notes(kind: str) -> list[list[str]]:
    return [json.loads(file.read_bytes()) for file in config_file(kind).glob("*.json")]
