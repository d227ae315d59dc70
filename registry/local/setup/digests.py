"""The SHA-256 of each model file is cached. A file is read once, and again only if its size or time changes."""

import asyncio
import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ...client.config import config_file, write_config
from ...comfyui.jobs import Progress

CHUNK = 4 * 1024 * 1024


async def of_file(path: Path, progress: Progress | None = None) -> str:
    """Return a file's SHA-256, from the cache if the file has not changed."""
    known = cached(path)
    if known:
        return known
    before = stamp(path)
    size = path.stat().st_size

    def report(done: int) -> None:
        if progress:
            progress(f"Hashing {path.name}", done, size)

    digest = (await hash_file(path, report)).hexdigest()
    if before == stamp(path):  # it did not change while it was read
        remember(path, digest)
    return digest


def cached(path: Path) -> str | None:
    """Return a file's SHA-256 if that is known without reading it."""
    with suppress(OSError):
        cached_stamp, _, cached_digest = _cache_file(path).read_text(encoding="ascii").rpartition(" ")
        if cached_stamp == stamp(path):
            return cached_digest
    return None


async def hash_file(path: Path, progress: Callable[[int], object]) -> "hashlib._Hash":
    """Read a file into a SHA-256 that more can be added to. `progress` is told how many bytes are done."""
    digest = hashlib.sha256()
    with path.open("rb") as file:

        def hash_next_chunk() -> int:
            chunk = file.read(8 * CHUNK)
            digest.update(chunk)
            return len(chunk)

        while await asyncio.to_thread(hash_next_chunk):
            progress(file.tell())
    return digest


def remember(path: Path, digest: str) -> None:
    """Put a file's digest into the cache."""
    with suppress(OSError):  # the cache only saves time
        write_config(_cache_file(path), f"{stamp(path)} {digest}".encode())


def stamp(path: Path) -> str:
    """Return a text that changes when the file does."""
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns}"


def _cache_file(path: Path) -> Path:
    name = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()
    return config_file("model-digests") / name
