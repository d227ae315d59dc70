"""A run's files in ComfyUI. ComfyUI uses a deleted file's name again, so each is known by its content."""

import asyncio
import hashlib
import mimetypes
from collections.abc import Collection
from email.utils import mktime_tz, parsedate_tz

import httpx

from ...bundle.errors import Conflict
from ...bundle.fields import excerpt
from ...comfyui import files
from ...comfyui.connection import ComfyUI, ComfyUIError, Unreachable
from ...comfyui.jobs import History
from ...comfyui.outputs import Output, location, read_outputs
from ...media.metadata import without_metadata
from ..history import file_masks
from ..history.records import Fingerprint, Record, file_key

_CLOCK_SECONDS = 60  # by which a disk's clock may differ


def files_of(history: History) -> list[Output]:
    return [output for output in read_outputs(history) if output.text is None]


def written_by(history: History) -> set[str]:
    """Returns the keys of the files that a job wrote itself, and did not only name from ComfyUI's cache."""
    return {file_key(output) for output in files_of(history) if output.node_id not in history.cached_nodes}


async def fingerprints(comfyui: ComfyUI, history: History, secrets: Collection[str]) -> dict[str, Fingerprint]:
    """Reads the files of a job that has ended. One that ComfyUI refuses to show is left out."""
    found = {}
    for output in files_of(history):
        try:
            found[file_key(output)] = await _fingerprint(comfyui, output, secrets)
        except Unreachable:
            raise
        except ComfyUIError as error:
            if error.detail == 404:
                found[file_key(output)] = Fingerprint()
    return found


async def replaced(comfyui: ComfyUI, record: Record, outputs: list[Output]) -> dict[Output, str]:
    """Returns those whose name is another file's now, each with a sentence that says so."""
    made = [output for output in outputs if output.text is None]
    verdicts = await asyncio.gather(*(_is_replaced(comfyui, record, output) for output in made))
    return {output: _was_replaced(output) for output, verdict in zip(made, verdicts, strict=True) if verdict}


async def check_not_replaced(comfyui: ComfyUI, record: Record, output: Output) -> None:
    if await replaced(comfyui, record, [output]):
        raise Conflict(_was_replaced(output))


async def masked_copy(comfyui: ComfyUI, record: Record, output: Output) -> bytes | None:
    """Returns the file without the run's credentials, or None if ComfyUI's own copy holds none."""
    known = record.fingerprints.get(file_key(output))
    if known is None and not any(used.masked for used in record.used):
        return None
    if known is not None and known.patches == []:
        return None
    async with files.view(comfyui, location(output)) as reply:
        raw = await reply.aread()
    if known is not None and known.sha256 != hashlib.sha256(raw).hexdigest():
        raise Conflict(_was_replaced(output))
    if known is None or known.patches is None:
        what = f'"{excerpt(output.filename)}", whose metadata may hold a credential,'
        return await asyncio.to_thread(without_metadata, raw, what)
    return file_masks.patched(raw, known.patches)


def inert_headers(output: Output) -> dict[str, str]:
    """Returns the headers for serving a file. A node can save a page, which must not run as one of ours."""
    return {
        "content-type": mimetypes.guess_type(output.filename)[0] or "application/octet-stream",
        "content-security-policy": "sandbox",
        "x-content-type-options": "nosniff",
    }


async def _fingerprint(comfyui: ComfyUI, output: Output, secrets: Collection[str]) -> Fingerprint:
    digest = hashlib.sha256()
    content = bytearray()
    async with files.view(comfyui, location(output)) as reply:
        async for chunk in reply.aiter_bytes():
            digest.update(chunk)
            if secrets:
                content += chunk
    etag = reply.headers.get("etag")
    if not secrets:
        return Fingerprint(digest.hexdigest(), etag)
    patches = await asyncio.to_thread(file_masks.patches_for, bytes(content), secrets)
    return Fingerprint(digest.hexdigest(), etag, patches)


async def _is_replaced(comfyui: ComfyUI, record: Record, output: Output) -> bool:
    """A file that is gone, or cannot be asked about, is not replaced."""
    known = record.fingerprints.get(file_key(output))
    try:
        async with files.view(comfyui, location(output), "HEAD") as reply:
            headers = reply.headers
        if known is None:
            return _was_written_after(headers, record.history)
        if known.etag and known.etag == headers.get("etag"):  # untouched, so a long video need not be read
            return False
        return known.sha256 != (await _fingerprint(comfyui, output, ())).sha256
    except ComfyUIError:
        return False


def _was_written_after(headers: httpx.Headers, history: History | None) -> bool:
    """The time is all that there is to go by for a run that was recorded without fingerprints."""
    if history is None or history.ended_at is None:
        return False
    # A file is never later than now, which it can seem on a network disk.
    times = [parsedate_tz(headers.get(name)) for name in ("last-modified", "date")]
    written_at = min(mktime_tz(time) if time else 0 for time in times)
    return written_at > history.ended_at / 1000 + _CLOCK_SECONDS


def _was_replaced(output: Output) -> str:
    return f'ComfyUI has a newer file under the name "{excerpt(output.filename)}" than that run made'
