import os
from collections.abc import Iterator
from pathlib import Path

from ... import disk
from .store import MissingBlob, Stream


class FileStore:
    """Blobs as `<root>/<first two digits>/<digest>`."""

    failures: tuple[type[Exception], ...] = (OSError,)

    def __init__(self, root: Path) -> None:
        self._root = root

    def put(self, digest: str, data: bytes) -> None:
        folder = self._root / digest[:2]
        if not folder.is_dir():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            disk.sync(self._root)
        disk.write_file(folder / digest, data, private=True)

    def open(self, digest: str) -> Stream:
        try:
            return self._path(digest).open("rb")
        except FileNotFoundError:
            raise MissingBlob(f"blob {digest} is missing") from None

    def delete(self, digest: str) -> None:
        self._path(digest).unlink(missing_ok=True)

    def digests(self, prefix: str) -> Iterator[str]:
        return (path.name for path in self._root.glob(f"{prefix}/{prefix}{'[0-9a-f]' * 62}"))

    def check(self) -> None:
        if not os.access(self._root, os.R_OK | os.X_OK):
            raise OSError(f"{self._root} cannot be read")

    def _path(self, digest: str) -> Path:
        return self._root / digest[:2] / digest
