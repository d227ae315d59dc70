"""This module walks ComfyUI's model folders, for models and for partial downloads."""

import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ...bundle.dependencies.model_files import MODEL_SUFFIX
from ...comfyui.folders import Folders
from ...disk import long_path
from ..setup import digests
from ..store import records

_PARTIAL_NAME = re.compile(r"\.comfy-apps-[0-9a-f]{20}\.part")


@dataclass
class ModelFile:
    """A ModelFile is one file on the disk, however many names lead to it."""

    folder: str
    names: list[str]  # as loaders list it
    path: Path  # with links followed
    status: os.stat_result
    brought_digest: str | None
    sha256: str | None
    is_linked: bool = False

    @property
    def is_partial(self) -> bool:
        return bool(_PARTIAL_NAME.fullmatch(self.path.name))


def scan(folders: Folders) -> list[ModelFile]:
    files: dict[Path, ModelFile] = {}
    for folder in folders.of_models:
        for root in folders.paths[folder]:
            for path in _walk(Path(root), ()):
                _add(files, folder, path.relative_to(root).as_posix(), long_path(path))
    return list(files.values())


def _add(files: dict[Path, ModelFile], folder: str, name: str, path: Path) -> None:
    is_symlink = path.is_symlink()
    has_known_name = MODEL_SUFFIX.search(name) or _PARTIAL_NAME.fullmatch(path.name)
    if not has_known_name and not is_symlink:
        return
    try:
        status = path.stat()
    except OSError:  # a link to nothing, or a file that has just gone
        return
    if not stat.S_ISREG(status.st_mode):
        return
    real_path = path.resolve()
    if real_path not in files:
        brought = records.brought_digest(real_path, status)
        files[real_path] = ModelFile(folder, [], real_path, status, brought, brought or digests.cached(real_path))
    file = files[real_path]
    file.names.append(name)
    if is_symlink or status.st_nlink > 1:
        file.is_linked = True


def _walk(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """Yield the files below a folder. Links are followed, as ComfyUI follows them, but not in a circle."""
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        return
    real_folder = folder.resolve()
    if real_folder in above:
        return
    for entry in entries:
        path = folder / entry.name
        if os.path.isdir(path):  # noqa: PTH112 (it never raises)
            yield from _walk(path, (*above, real_folder))
        else:
            yield path
