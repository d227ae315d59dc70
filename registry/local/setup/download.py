"""Downloads one model. It grows in a hidden file beside its place, and gets its name only once it is checked."""

import asyncio
import errno
import hashlib
import os
import re
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import filelock
import httpx

from ... import disk
from ...bundle.fields import excerpt
from . import digests, model_requests, sites
from .model_requests import DownloadError
from .sites import Link

_ATTEMPTS = 4  # in a row that bring nothing
_FIRST_PAUSE = 0.5
_NO_MODEL = re.compile(rb"\s*<(!doctype|html|\?xml)|version https://git-lfs", re.IGNORECASE)

Moved = Callable[[int, int | None], object]


@dataclass(frozen=True)
class Wanted:
    link: Link
    target: Path
    sha256: str | None
    size: int | None


@dataclass
class _Part:
    path: Path
    size: int = 0
    digest: "hashlib._Hash" = field(default_factory=hashlib.sha256)

    @property
    def validator(self) -> Path:
        """Holds the ETag that it was begun under: without a digest, nothing else says that the rest is of this file."""
        return self.path.with_suffix(".etag")

    def discard(self) -> None:
        for path in (self.path, self.validator):
            path.unlink(missing_ok=True)
        self.size, self.digest = 0, hashlib.sha256()


def part_of(wanted: Wanted) -> Path:
    key = hashlib.sha256(f"{wanted.target.name} {wanted.sha256 or wanted.link.url}".encode()).hexdigest()[:20]
    return disk.long_path(wanted.target.with_name(f".comfy-apps-{key}.part"))


async def download(wanted: Wanted, progress: Moved) -> None:
    part = _Part(part_of(wanted))
    lock = filelock.FileLock(part.path.with_suffix(".lock"), timeout=0)
    try:
        part.path.parent.mkdir(parents=True, exist_ok=True)
        with lock:
            await _complete(wanted, part, progress)
            await asyncio.to_thread(_finish, wanted, part)
        with suppress(OSError):
            Path(lock.lock_file).unlink()
    except filelock.Timeout:
        raise DownloadError("another setup is downloading it") from None
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise DownloadError(f"the disk is full: what has come is kept in {part.path}, to go on from") from None
        raise DownloadError(f"cannot write into {wanted.target.parent}: {error.strerror}") from None


async def _complete(wanted: Wanted, part: _Part, progress: Moved) -> None:
    if part.path.exists():
        part.digest = await digests.hashed(part.path, lambda done: progress(done, wanted.size))
        part.size = part.path.stat().st_size
    failures, furthest = 0, part.size
    while not (wanted.sha256 and part.digest.hexdigest() == wanted.sha256):
        try:
            return await _attempt(wanted, part, progress)
        except (httpx.HTTPError, httpx.InvalidURL, socket.gaierror, UnicodeError) as error:
            failures, furthest = 1 if part.size > furthest else failures + 1, max(furthest, part.size)
            if failures == _ATTEMPTS:
                cause = excerpt(str(error) or type(error).__name__, 200)
                raise DownloadError(f"the download failed ({cause}): run setup again to go on") from None
            await asyncio.sleep(_FIRST_PAUSE * 2 ** (failures - 1))
    return None


async def _attempt(wanted: Wanted, part: _Part, progress: Moved) -> None:
    etag = part.validator.read_text(encoding="latin-1") if part.validator.exists() and not wanted.sha256 else ""
    resuming = {"range": f"bytes={part.size}-"} if part.size and (wanted.sha256 or etag) else {}
    async with model_requests.get(wanted.link, resuming | ({"if-range": etag} if resuming and etag else {})) as reply:
        goes_on = reply.status_code == 206 and reply.headers.get("content-range", "").startswith(f"bytes {part.size}-")
        if reply.status_code in (206, 416) and not goes_on:
            part.discard()
            raise httpx.HTTPError("the site did not send the rest of the file")
        if reply.status_code == 429 or reply.is_server_error:
            raise httpx.HTTPError(sites.refusal(wanted.link, reply.status_code))
        if not goes_on and reply.status_code != 200:
            raise DownloadError(sites.refusal(wanted.link, reply.status_code))
        if "text/html" in reply.headers.get("content-type", ""):
            gated = f", as when {sites.refusal(wanted.link, 401)}" if wanted.link.token_variable else ""
            raise DownloadError(f"its link leads to a web page{gated}")
        if not goes_on:
            part.discard()
            if (etag := reply.headers.get("etag", "")).startswith('"') and etag.isascii():
                part.validator.write_text(etag, encoding="latin-1")
        length = reply.headers.get("content-length", "")
        total = part.size + int(length) if length.isdecimal() else wanted.size
        if wanted.size is not None and total != wanted.size:
            part.discard()
            raise DownloadError(f"its link has a file of {total:,} bytes, and the app needs one of {wanted.size:,}")
        with part.path.open("ab") as file:
            await _receive(reply, file, part, total, progress)
    if total is not None and part.size < total:
        raise httpx.HTTPError("the connection was cut")


async def _receive(reply: httpx.Response, file: IO[bytes], part: _Part, total: int | None, progress: Moved) -> None:
    """A thread writes and hashes one batch while the next arrives."""

    def keep(chunks: list[bytes]) -> None:
        file.write(batch := b"".join(chunks))
        file.flush()
        part.digest.update(batch)
        part.size += len(batch)

    start, held, chunks = part.size, 0, list[bytes]()
    with ThreadPoolExecutor(1) as writer:
        writing = writer.submit(keep, [])
        try:
            async for chunk in reply.aiter_raw():
                if total is not None and start + reply.num_bytes_downloaded > total:
                    raise DownloadError("its link sends more bytes than the file has")
                chunks.append(chunk)
                if (held := held + len(chunk)) >= digests.CHUNK:
                    await asyncio.shield(asyncio.wrap_future(writing))
                    writing, held, chunks = writer.submit(keep, chunks), 0, []
                progress(start + reply.num_bytes_downloaded, total)
        finally:
            writing.result()
            keep(chunks)


def _finish(wanted: Wanted, part: _Part) -> None:
    digest, target = part.digest.hexdigest(), disk.long_path(wanted.target)
    with part.path.open("r+b") as file:
        start = file.read(64)
        os.fsync(file.fileno())
    if digest != wanted.sha256 and (wanted.sha256 or not start or _NO_MODEL.match(start)):
        part.discard()
        raise DownloadError("what came does not match its SHA-256" if wanted.sha256 else "what came is not a model")
    try:
        target.hardlink_to(part.path)  # unlike a rename, it cannot replace a file
    except OSError:
        if os.path.lexists(target):
            raise DownloadError("another file has taken its name meanwhile, and was left as it is") from None
        disk.move(part.path, target)  # on a disk without hard links
    part.discard()
    digests.remember(wanted.target, digest)
