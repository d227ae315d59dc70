"""Changes an app's folder all at once, so that no reader and no crash meets half an app."""

import secrets
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from ...bundle.errors import Conflict
from ...disk import WINDOWS, long_path, move, sync, write_file

Files = Mapping[str, bytes | None]  # by name, with None for one that must not exist

# A draft is one level down, because the panel lists every subfolder that has a manifest.
_PREFIX = ".comfy-apps-draft-"
_ABANDONED_SECONDS = 600


def create_folder(target: Path, files: Files) -> None:
    target = long_path(target)
    with _workspace(target.parent) as workspace:
        draft = workspace / "new"
        draft.mkdir()
        _write_files(draft, files)
        try:
            _move(draft, target)
        except OSError:
            if target.exists():
                raise Conflict("app id already exists") from None
            raise


def copy_folder(source: Path, target: Path) -> None:
    target = long_path(target)
    with _workspace(target.parent) as workspace:
        _copy_folder(long_path(source), workspace / "new")
        _move(workspace / "new", target)


def change_folder(target: Path, files: Files) -> None:
    """Change these files of a folder. The others stay as they are."""
    target = long_path(target)
    with _workspace(target.parent) as workspace:
        draft = workspace / "new"
        _copy_folder(target, draft)
        _write_files(draft, files)
        _set_aside(target, workspace / f"old-{target.name}")
        _move(draft, target)


def put_folder(target: Path, files: Files) -> None:
    """Write a folder of just these files, in place of whatever is there."""
    target = long_path(target)
    with _workspace(target.parent) as workspace:
        draft = workspace / "new"
        _write_files(draft, files)
        if target.exists():
            _set_aside(target, workspace / f"old-{target.name}")
        _move(draft, target)


def replace_files(target: Path, files: Files) -> None:
    """Change files in a folder of the user's own, which may be their working directory and so must not move."""
    target = long_path(target)
    _require_closed(target / name for name in files)
    with _workspace(target) as workspace:
        _write_files(workspace, files)
        for name, data in files.items():
            if data is None:
                (target / name).unlink(missing_ok=True)
            else:
                move(workspace / name, target / name, replace=True)
        sync(target)


def delete_folder(target: Path) -> None:
    target = long_path(target)
    with _workspace(target.parent) as workspace:
        _set_aside(target, workspace / "deleted")
        sync(target.parent)


def recover(root: Path) -> None:
    """Put back any app that a killed process had moved aside, and clear away what it left long ago.

    The caller holds the store's lock, or this could undo a change that is under way.
    """
    for workspace in root.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if time.time() - workspace.stat().st_mtime > _ABANDONED_SECONDS:
                _clear(workspace)
            elif (workspace / "new").exists():
                _put_back(workspace)


def _write_files(folder: Path, files: Files) -> None:
    for name, data in files.items():
        if data is None:
            (folder / name).unlink(missing_ok=True)
        else:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            write_file(folder / name, data)


def _copy_folder(source: Path, target: Path) -> None:
    """Stops at the first failure, where `shutil.copytree` would go on and raise a list of tuples."""
    target.mkdir()
    for entry in source.iterdir():
        if entry.is_dir():
            _copy_folder(entry, target / entry.name)
        else:
            sync(Path(shutil.copy2(entry, target / entry.name)))
    shutil.copystat(source, target)


def _set_aside(folder: Path, place: Path) -> None:
    _require_closed(folder.rglob("*"))
    with _unless_in_use(folder):
        move(folder, place)


def _require_closed(paths: Iterable[Path]) -> None:
    """Finds an open file before anything has changed: Windows refuses even to give it the name that it has."""
    if not WINDOWS:
        return
    for path in filter(Path.is_file, paths):
        with _unless_in_use(path):
            move(path, path)


@contextmanager
def _unless_in_use(path: Path) -> Iterator[None]:
    try:
        yield
    except PermissionError:
        if not WINDOWS:
            raise
        raise Conflict(
            f"{path} is open in another program, or is not yours to change: close it, and try again"
        ) from None


def _move(draft: Path, target: Path) -> None:
    sync(draft)
    move(draft, target)
    sync(target.parent)


@contextmanager
def _workspace(root: Path) -> Iterator[Path]:
    root.mkdir(parents=True, exist_ok=True)
    # Not mkdtemp: on Windows, what is made in its folder would stay closed to other users after the move.
    workspace = root / f"{_PREFIX}{secrets.token_hex(4)}"
    workspace.mkdir()
    try:
        yield workspace
    finally:
        _clear(workspace)


def _clear(workspace: Path) -> None:
    if (workspace / "new").exists():  # the swap did not finish
        _put_back(workspace)
    shutil.rmtree(workspace, ignore_errors=True)


def _put_back(workspace: Path) -> None:
    for old in workspace.glob("old-*"):
        home = workspace.parent / old.name.removeprefix("old-")
        if not home.exists():
            move(old, home)
