"""Changes an app's folder all at once, so that no reader and no crash meets half an app."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..bundle.errors import Conflict
from ._folder import write_files

# A draft is one level down, because the panel lists every subfolder that has a manifest.
_PREFIX = ".comfy-apps-draft-"
_ABANDONED_SECONDS = 600


def create_folder(target: Path, files: dict[str, bytes | None]) -> None:
    with _workspace(target.parent) as workspace:
        (draft := workspace / "new").mkdir()
        write_files(draft, files)
        try:
            draft.rename(target)
        except OSError:
            if target.exists():
                raise Conflict("app id already exists") from None
            raise


def change_folder(target: Path, files: dict[str, bytes | None]) -> None:
    """Files that are not named stay as they are."""
    with _workspace(target.parent) as workspace:
        draft = workspace / "new"
        shutil.copytree(target, draft)
        write_files(draft, files)
        target.rename(workspace / f"old-{target.name}")
        draft.rename(target)


def put_folder(target: Path, files: dict[str, bytes | None]) -> None:
    """Just these files, in place of whatever is there."""
    with _workspace(target.parent) as workspace:
        write_files(draft := workspace / "new", files)
        if target.exists():
            target.rename(workspace / f"old-{target.name}")
        draft.rename(target)


def replace_files(target: Path, files: dict[str, bytes | None]) -> None:
    """For a folder of the user's own, which may be their working directory and so must stay where it is."""
    with _workspace(target) as workspace:
        write_files(workspace, files)
        for name, data in files.items():
            if data is None:
                (target / name).unlink(missing_ok=True)
            else:
                (workspace / name).replace(target / name)


def delete_folder(target: Path) -> None:
    with _workspace(target.parent) as workspace:
        target.rename(workspace / "deleted")


def recover(root: Path) -> None:
    """Put back any app that a killed process had moved aside, and clear away what it left long ago."""
    for workspace in root.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if time.time() - workspace.stat().st_mtime > _ABANDONED_SECONDS:
                _clear(workspace)
            elif (workspace / "new").exists():
                _put_back(workspace)


@contextmanager
def _workspace(root: Path) -> Iterator[Path]:
    root.mkdir(parents=True, exist_ok=True)
    workspace = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=root))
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
        if not (home := workspace.parent / old.name.removeprefix("old-")).exists():
            old.rename(home)
