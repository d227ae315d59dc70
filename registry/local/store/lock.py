"""One lock for a folder of apps, across threads and processes. A thread that holds it may take it again."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import filelock

from ...bundle.errors import AppError
from . import atomic_dir

_NAME = ".comfy-apps.lock"
_WAIT_SECONDS = 60


@contextmanager
def writing(root: Path) -> Iterator[None]:
    root.mkdir(parents=True, exist_ok=True)
    # Open to all, since users can share a folder of apps.
    lock = filelock.FileLock(root.resolve() / _NAME, _WAIT_SECONDS, mode=0o666, is_singleton=True)
    try:
        lock.acquire(poll_interval=0.005)
    except filelock.Timeout:
        raise AppError(f"another program has been changing {root} for over a minute: try again") from None
    try:
        atomic_dir.recover(root)
        yield
    finally:
        lock.release()


@contextmanager
def reading(root: Path) -> Iterator[None]:
    """A folder that is absent is not made, and one that cannot be written is read as it is."""
    with ExitStack() as stack:
        if root.is_dir():
            with suppress(OSError):
                stack.enter_context(writing(root))
        yield


def guards(root: Path) -> bool:
    return (root / _NAME).exists()
