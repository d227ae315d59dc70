"""One model is downloaded here. It grows in a hidden file beside its place, and gets its name once it is checked."""

import asyncio
import errno
import hashlib
import os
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
from ...client.transport import describe_failure
from ..store import records
from . import digests, model_formats, sites
from .sites import DownloadError, ModelLink

_MAX_ATTEMPTS = 4  # in a row that bring nothing
_FIRST_PAUSE = 0.5
_LONGEST_WAIT = 300  # seconds, which is the window of Hugging Face's rate limits

# It is called with the bytes so far, and the total if that is known.
DownloadProgress = Callable[[int, int | None], object]


@dataclass(frozen=True)
class ModelDownload:
    """A ModelDownload says where a model comes from, where it goes, and what the app knows of its content."""

    link: ModelLink
    target: Path
    sha256: str | None
    size: int | None


class _SiteIsBusy(httpx.HTTPError):
    def __init__(self, message: str, seconds_to_wait: int) -> None:
        super().__init__(message)
        self.seconds_to_wait = seconds_to_wait


@dataclass
class _PartialFile:
    path: Path
    size: int = 0
    digest: "hashlib._Hash" = field(default_factory=hashlib.sha256)

    @property
    def etag_file(self) -> Path:
        """It holds the ETag of the first reply: without a digest, nothing else says that the rest is of this file."""
        return self.path.with_suffix(".etag")

    def has_digest(self, sha256: str | None) -> bool:
        return self.digest.hexdigest() == sha256

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
        self.etag_file.unlink(missing_ok=True)
        self.size = 0
        self.digest = hashlib.sha256()


def partial_path(model: ModelDownload) -> Path:
    """Return the hidden file in which this download grows, which a later attempt finds again."""
    identity = f"{model.target.name} {model.sha256 or model.link.url}"
    key = hashlib.sha256(identity.encode()).hexdigest()[:20]
    return disk.long_path(model.target.with_name(f".comfy-apps-{key}.part"))


async def download(model: ModelDownload, progress: DownloadProgress) -> None:
    """Download and check a model, going on from where an earlier attempt stopped. No file is ever replaced."""
    partial = _PartialFile(partial_path(model))
    lock = filelock.FileLock(partial.path.with_suffix(".lock"), timeout=0)
    try:
        partial.path.parent.mkdir(parents=True, exist_ok=True)
        with lock:
            await _download_with_retries(model, partial, progress)
            await asyncio.to_thread(_check_and_name, model, partial)
        with suppress(OSError):
            Path(lock.lock_file).unlink()
    except filelock.Timeout:
        raise DownloadError("another setup is downloading it") from None
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise DownloadError(f"the disk is full: what has come is kept in {partial.path}, to go on from") from None
        raise DownloadError(f"cannot write into {model.target.parent}: {error.strerror}") from None


async def _download_with_retries(model: ModelDownload, partial: _PartialFile, progress: DownloadProgress) -> None:
    if partial.path.exists():
        partial.digest = await digests.hash_file(partial.path, lambda done: progress(done, model.size))
        partial.size = partial.path.stat().st_size
    failures = 0
    furthest = partial.size
    while not partial.has_digest(model.sha256):
        try:
            await _attempt(model, partial, progress)
            return
        except (httpx.HTTPError, httpx.InvalidURL, socket.gaierror, UnicodeError) as error:
            if partial.size > furthest:
                furthest = partial.size
                failures = 0
            failures += 1
            if failures == _MAX_ATTEMPTS:
                cause = describe_failure(error)
                raise DownloadError(f"the download failed ({cause}): run setup again to go on") from None
            pause = _FIRST_PAUSE * 2 ** (failures - 1)
            if isinstance(error, _SiteIsBusy):
                pause += error.seconds_to_wait
            await asyncio.sleep(pause)


async def _attempt(model: ModelDownload, partial: _PartialFile, progress: DownloadProgress) -> None:
    """Make one request. An `httpx.HTTPError` means that another may do better, and a `DownloadError` that none will."""
    async with sites.open_link(model.link, _resume_headers(model, partial)) as reply:
        content_range = reply.headers.get("content-range", "")
        is_resumed = reply.status_code == 206 and content_range.startswith(f"bytes {partial.size}-")
        if sites.is_encoded(reply):
            is_resumed = False
        if reply.status_code in (206, 416) and not is_resumed:
            partial.discard()
            raise httpx.HTTPError("the site did not send the rest of the file")
        _check_reply(reply, model.link)
        if not is_resumed or not partial.size:
            _start_over(partial, reply)

        total = _stated_size(reply)
        if total is None:
            total = model.size
        if model.size is not None and total != model.size:
            partial.discard()
            raise DownloadError(f"its link has a file of {total:,} bytes, and the app needs one of {model.size:,}")
        with partial.path.open("ab") as file:
            await _receive(reply, file, partial, total, progress)
    if total is not None and partial.size < total:
        raise httpx.HTTPError("the connection was cut")
    if not partial.has_digest(model.sha256):
        is_length_sure = total is not None or _has_marked_end(reply)
        await asyncio.to_thread(_check_format, model, partial, is_length_sure)


def _stated_size(reply: httpx.Response) -> int | None:
    """Return the size of the whole file, of which a 206 may carry any part."""
    if sites.is_encoded(reply):
        return None
    if reply.status_code == 206:
        return sites.whole_number(reply.headers["content-range"].rpartition("/")[2])
    return sites.whole_number(reply.headers.get("content-length", ""))


def _has_marked_end(reply: httpx.Response) -> bool:
    """Say whether HTTP itself would have shown a cut. A reply that just closes the connection looks whole."""
    is_framed = "content-length" in reply.headers or "transfer-encoding" in reply.headers
    return is_framed and reply.status_code == 200


def _check_format(model: ModelDownload, partial: _PartialFile, is_length_sure: bool) -> None:
    """Hold a file that no digest vouches for to what its own header says."""
    if model.sha256 and is_length_sure:
        return  # it is all here, and its digest will refuse it
    try:
        is_length_in_header = model_formats.check(partial.path, model.target.name)
    except model_formats.NotAModel:
        partial.discard()
        raise DownloadError("what came is not a model") from None
    except model_formats.CutShort:
        if not is_length_sure:
            raise httpx.HTTPError("the connection was cut") from None
        partial.discard()
        raise DownloadError("its link has only a part of the model") from None
    if not (model.sha256 or is_length_sure or is_length_in_header):
        partial.discard()
        raise DownloadError("neither its site nor its format tells its length, so what came may not be all of it")


def _resume_headers(model: ModelDownload, partial: _PartialFile) -> dict[str, str]:
    """Ask for only the rest, if a digest or an ETag can show that it belongs to the same file."""
    if not partial.size:
        return {}
    the_rest = f"bytes={partial.size}-"
    if model.sha256:
        return {"range": the_rest}
    if not partial.etag_file.exists():
        return {}
    etag = partial.etag_file.read_text(encoding="latin-1")
    if not etag:
        return {}
    return {"range": the_rest, "if-range": etag}


def _check_reply(reply: httpx.Response, link: ModelLink) -> None:
    if sites.is_busy(reply):
        seconds = sites.seconds_to_wait(reply)
        if seconds > _LONGEST_WAIT:
            raise DownloadError(f"the site asks for a pause: run setup again in {seconds // 60 + 1:,} minutes")
        raise _SiteIsBusy(sites.describe_refusal(link, reply), seconds)
    if reply.status_code not in (200, 206):
        raise DownloadError(sites.describe_refusal(link, reply))
    if "text/html" in reply.headers.get("content-type", ""):
        message = "its link leads to a web page"
        if link.site:
            message += f", as when {sites.describe_gate(link, link.site)}"
        raise DownloadError(message)


def _start_over(partial: _PartialFile, reply: httpx.Response) -> None:
    partial.discard()
    etag = reply.headers.get("etag", "")
    is_strong = etag.startswith('"')
    if is_strong and etag.isascii() and not sites.is_encoded(reply):
        partial.etag_file.write_text(etag, encoding="latin-1")


async def _receive(
    reply: httpx.Response, file: IO[bytes], partial: _PartialFile, total: int | None, progress: DownloadProgress
) -> None:
    """Append the reply's body to the file. A thread writes and hashes one batch while the next arrives."""

    def write(chunks: list[bytes]) -> None:
        data = b"".join(chunks)
        file.write(data)
        file.flush()
        partial.digest.update(data)
        partial.size += len(data)

    received = partial.size
    batch: list[bytes] = []
    batch_size = 0
    with ThreadPoolExecutor(1) as writer:
        writing = writer.submit(write, [])
        try:
            async for chunk in reply.aiter_bytes():
                received += len(chunk)
                if total is not None and received > total:
                    raise DownloadError("its link sends more bytes than the file has")
                batch.append(chunk)
                batch_size += len(chunk)
                if batch_size >= digests.CHUNK:
                    await asyncio.shield(asyncio.wrap_future(writing))
                    writing = writer.submit(write, batch)
                    batch = []
                    batch_size = 0
                progress(received, total)
        finally:
            writing.result()
            write(batch)


def _check_and_name(model: ModelDownload, partial: _PartialFile) -> None:
    with partial.path.open("r+b") as file:
        os.fsync(file.fileno())
    if model.sha256 and not partial.has_digest(model.sha256):
        partial.discard()
        raise DownloadError("what came does not match its SHA-256")

    sha256 = partial.digest.hexdigest()
    target = disk.long_path(model.target)
    records.note_brought(partial.path, target, sha256)
    try:
        target.hardlink_to(partial.path)  # unlike a rename, it cannot replace a file
    except OSError:
        if os.path.lexists(target):
            raise DownloadError("another file has taken its name meanwhile, and was left as it is") from None
        disk.move(partial.path, target)  # on a disk without hard links
    partial.discard()
    digests.remember(model.target, sha256)
