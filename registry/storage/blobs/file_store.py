"""Keeps blobs in a folder."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ... import disk
from .store import MissingBlob, Stream

_HEX_DIGIT = "[0-9a-f]"


class FileStore:
    """A FileStore keeps each blob as `<root>/<first two digits>/<digest>`."""

    failures: tuple[type[Exception], ...] = (OSError,)
    timeouts: tuple[type[Exception], ...] = ()

    def __init__(self, root: Path) -> None:
        self._root = root

    def put(self, digest: str, data: bytes) -> None:
        folder = self._root / digest[:2]
        if not folder.is_dir():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            disk.sync(self._root)
        with _locked(folder, fcntl.LOCK_SH):  # so that `delete_drafts` leaves this write alone
            disk.write_file(folder / digest, data, private=True)

    def open(self, digest: str, start: int = 0) -> Stream:
        try:
            file = self._path(digest).open("rb")
        except FileNotFoundError:
            raise MissingBlob(f"blob {digest} is missing") from None
        file.seek(start)
        return file

    def delete(self, digest: str) -> None:
        self._path(digest).unlink(missing_ok=True)

    def digests(self, prefix: str) -> Iterator[str]:
        folder_pattern = prefix or _HEX_DIGIT * 2
        for folder in sorted(self._root.glob(folder_pattern)):
            file_pattern = folder.name + _HEX_DIGIT * 62
            yield from sorted(path.name for path in folder.glob(file_pattern))

    def check(self) -> None:
        if not os.access(self._root, os.R_OK | os.X_OK):
            raise OSError(f"{self._root} cannot be read")

    def delete_drafts(self) -> None:
        for draft in self._root.glob(f"{_HEX_DIGIT * 2}/.draft-*"):
            with _locked(draft.parent, fcntl.LOCK_EX):  # waits for its writer, if that is alive
                draft.unlink(missing_ok=True)

    def read_record(self, name: str) -> bytes | None:
        try:
            return (self._root / name).read_bytes()
        except FileNotFoundError:
            return None

    def write_record(self, name: str, data: bytes) -> None:
        disk.write_file(self._root / name, data, private=True)

    def _path(self, digest: str) -> Path:
        return self._root / digest[:2] / digest


@contextmanager
def _locked(folder: Path, kind: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, kind)
        yield
    finally:
        os.close(descriptor)
