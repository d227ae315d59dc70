"""The SHA-256 of model files. Each is read once, and again only if its size or time changes."""

import asyncio
import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ...client.identity import config_file, write_config
from ...comfyui.jobs import Progress

CHUNK = 4 * 1024 * 1024


async def of_file(path: Path, progress: Progress | None = None) -> str:
    with suppress(OSError):
        stamp, _, digest = _note(path).read_text(encoding="ascii").rpartition(" ")
        if stamp == _stamp(path):
            return digest
    stamp, size = _stamp(path), path.stat().st_size
    digest = (await hashed(path, lambda done: progress and progress(f"Hashing {path.name}", done, size))).hexdigest()
    if stamp == _stamp(path):
        remember(path, digest)
    return digest


async def hashed(path: Path, progress: Callable[[int], object]) -> "hashlib._Hash":
    digest = hashlib.sha256()
    with path.open("rb") as file:

        def step() -> int:
            digest.update(chunk := file.read(8 * CHUNK))
            return len(chunk)

        while await asyncio.to_thread(step):
            progress(file.tell())
    return digest


def remember(path: Path, digest: str) -> None:
    with suppress(OSError):  # it only saves time
        write_config(_note(path), f"{_stamp(path)} {digest}".encode())


def _stamp(path: Path) -> str:
    return f"{(facts := path.stat()).st_size} {facts.st_mtime_ns}"


def _note(path: Path) -> Path:
    return config_file("model-digests") / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()
