"""A run's files are identified, masked, served and saved here.

ComfyUI uses a deleted file's name again, so each file is known by its content.
"""

import asyncio
import hashlib
import mimetypes
import secrets
from collections.abc import Collection
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from pathlib import Path
from typing import IO

import httpx

from ...bundle.errors import Conflict
from ...bundle.fields import excerpt
from ...bundle.limits import MIB
from ...bundle.surrogates import to_utf8
from ...comfyui import files
from ...comfyui.connection import ComfyUI, ComfyUIError, Unreachable
from ...comfyui.jobs import JobHistory
from ...comfyui.outputs import Output, location, read_outputs
from ...disk import long_path, move, safe_name
from ...media.metadata import without_metadata
from ..history import file_masks
from ..history.records import FileFingerprint, RunRecord, file_key

_CLOCK_SKEW_SECONDS = 60  # by which a disk's clock may differ
_KEPT_BYTES = 4 * MIB  # of one run's files, in memory


def files_of(history: JobHistory) -> list[Output]:
    """Return those of a job's outputs that are files, and not texts."""
    return [output for output in read_outputs(history) if output.text is None]


def written_by(history: JobHistory) -> set[str]:
    """Return the keys of the files that a job wrote itself, and did not only name from ComfyUI's cache."""
    return {file_key(output) for output in files_of(history) if output.node_id not in history.cached_nodes}


async def take_fingerprints(
    comfyui: ComfyUI, history: JobHistory, credentials: Collection[str], kept: dict[str, bytes] | None
) -> dict[str, FileFingerprint]:
    """Read the files of a job that has ended. One that ComfyUI refuses to show is left out.

    Small ones are added to `kept`, if there is one, by their digest, so that saving them takes no second request.
    """
    fingerprints = {}
    for output in files_of(history):
        try:
            fingerprints[file_key(output)] = await _take_fingerprint(comfyui, output, credentials, kept)
        except Unreachable:
            raise
        except ComfyUIError as error:
            if error.detail == 404:
                fingerprints[file_key(output)] = FileFingerprint()
    return fingerprints


async def _take_fingerprint(
    comfyui: ComfyUI, output: Output, credentials: Collection[str], kept: dict[str, bytes] | None
) -> FileFingerprint:
    room = 0 if kept is None else _KEPT_BYTES - sum(map(len, kept.values()))
    digest = hashlib.sha256()
    content = bytearray()
    async with files.view(comfyui, location(output)) as reply:
        async for chunk in reply.aiter_bytes():
            digest.update(chunk)
            if credentials or len(content) <= room:
                content += chunk
    if kept is not None and len(content) <= room:
        kept[digest.hexdigest()] = bytes(content)
    etag = reply.headers.get("etag")
    if not credentials:
        return FileFingerprint(digest.hexdigest(), etag)
    patches = await asyncio.to_thread(file_masks.patches_for, bytes(content), credentials)
    return FileFingerprint(digest.hexdigest(), etag, patches)


async def find_replaced(comfyui: ComfyUI, record: RunRecord, outputs: list[Output]) -> dict[Output, str]:
    """Return the outputs whose name is another file's now, each with a sentence that says so."""
    file_outputs = [output for output in outputs if output.text is None]
    verdicts = await asyncio.gather(*(_is_replaced(comfyui, record, output) for output in file_outputs))
    replaced = {}
    for output, is_replaced in zip(file_outputs, verdicts, strict=True):
        if is_replaced:
            replaced[output] = _replaced_message(output)
    return replaced


async def check_not_replaced(comfyui: ComfyUI, record: RunRecord, output: Output) -> None:
    if await find_replaced(comfyui, record, [output]):
        raise Conflict(_replaced_message(output))


async def _is_replaced(comfyui: ComfyUI, record: RunRecord, output: Output) -> bool:
    """Say whether another file has an output's name. A file that is gone, or cannot be asked about, is not replaced."""
    fingerprint = record.fingerprints.get(file_key(output))
    try:
        async with files.view(comfyui, location(output), "HEAD") as reply:
            headers = reply.headers
        if fingerprint is None:
            return _was_written_after(headers, record.history)
        is_untouched = fingerprint.etag and fingerprint.etag == headers.get("etag")
        if is_untouched:  # so a long video need not be read
            return False
        current = await _take_fingerprint(comfyui, output, (), kept=None)
    except ComfyUIError:
        return False
    return current.sha256 != fingerprint.sha256


def _was_written_after(headers: httpx.Headers, history: JobHistory | None) -> bool:
    """Say whether a file is later than its run. Without a fingerprint, the time is all that there is to go by."""
    if history is None or history.ended_at is None:
        return False
    # A file is never later than now, which it can seem on a network disk.
    written_at = min(_seconds_of(headers.get("last-modified")), _seconds_of(headers.get("date")))
    return written_at > history.ended_at / 1000 + _CLOCK_SKEW_SECONDS


def _seconds_of(http_date: str | None) -> int:
    parsed = parsedate_tz(http_date)
    return mktime_tz(parsed) if parsed else 0


def _replaced_message(output: Output) -> str:
    return f'ComfyUI has a newer file under the name "{excerpt(output.filename)}" than that run made'


async def masked_copy(comfyui: ComfyUI, record: RunRecord, output: Output) -> bytes | None:
    """Return a file without the run's credentials, or None if ComfyUI's own copy holds none."""
    fingerprint = record.fingerprints.get(file_key(output))
    if fingerprint is None and not any(used.masked for used in record.used):
        return None
    if fingerprint is not None and fingerprint.patches == []:
        return None
    async with files.view(comfyui, location(output)) as reply:
        raw = await reply.aread()
    if fingerprint is not None and fingerprint.sha256 != hashlib.sha256(raw).hexdigest():
        raise Conflict(_replaced_message(output))
    if fingerprint is None or fingerprint.patches is None:
        subject = f'"{excerpt(output.filename)}", whose metadata may hold a credential,'
        return await asyncio.to_thread(without_metadata, raw, subject)
    return file_masks.patched(raw, fingerprint.patches)


def inert_headers(output: Output) -> dict[str, str]:
    """Return the headers for serving a file. A node can save a page, which must not run as one of ours."""
    media_type, _ = mimetypes.guess_type(output.filename)
    return {
        "content-type": media_type or "application/octet-stream",
        "content-security-policy": "sandbox",
        "x-content-type-options": "nosniff",
    }


async def save_all(comfyui: ComfyUI, record: RunRecord, folder: Path, stem: str | None = None) -> list[Path]:
    """Save a run's outputs directly inside `folder`, never over a file that is there, and named `stem` if given."""
    return [await _save(comfyui, record, output, folder, stem) for output in record.outputs]


async def _save(comfyui: ComfyUI, record: RunRecord, output: Output, folder: Path, stem: str | None) -> Path:
    name = output.filename
    if output.text is not None:
        name = f"text_{output.node_id}.txt"
    if stem:
        name = stem + Path(name).suffix
    # A killed process leaves no half file under an output's name.
    draft = long_path(folder / f".draft-{secrets.token_hex(8)}")
    try:
        with draft.open("xb") as file:
            await _write(comfyui, record, output, file)
        path = _claim_name(folder, name)
        move(draft, long_path(path), replace=True)
    finally:
        draft.unlink(missing_ok=True)
    return path


async def _write(comfyui: ComfyUI, record: RunRecord, output: Output, file: IO[bytes]) -> None:
    if output.text is not None:
        file.write(to_utf8(output.text))
        return
    masked = await masked_copy(comfyui, record, output)
    if masked is not None:
        file.write(masked)
        return
    fingerprint = record.fingerprints.get(file_key(output))
    if fingerprint and record.kept_files and fingerprint.sha256 in record.kept_files:
        file.write(record.kept_files[fingerprint.sha256])
        return
    async with files.view(comfyui, location(output)) as reply:
        async for chunk in reply.aiter_bytes():
            file.write(chunk)


def _claim_name(folder: Path, name: str) -> Path:
    """Create an empty file under this name, or under the first free one such as `name (2)`, and return its path."""
    first_choice = folder / safe_name(name)
    path = first_choice
    number = 1
    while True:
        if not long_path(path).is_dir():  # for which Windows has another error
            with suppress(FileExistsError):
                long_path(path).touch(exist_ok=False)
                return path
        number += 1
        path = first_choice.with_stem(f"{first_choice.stem} ({number})")
