"""What a device gets of its runs. Names, notes, failures and metadata can all tell of the host or of a workflow."""

import asyncio
import hashlib
from dataclasses import asdict, replace
from pathlib import PurePosixPath

from ...bundle.errors import Conflict, NotFound
from ...bundle.jsonio import Json
from ...comfyui import files
from ...comfyui.connection import ComfyUI
from ...comfyui.outputs import Output
from ...disk import safe_name
from ...media import metadata
from ...media.containers import picture_format
from ..history.records import RunRecord, file_key
from ..runs import output_files
from .state import Device

_FAILED = "the run failed: its owner can see why"


def outputs_of(record: RunRecord) -> list[Output]:
    """Return the outputs of the form's nodes. Those of others never stand in for them, as they do for the owner."""
    on_form = {str(node) for node in record.output_nodes}
    return [output for output in record.outputs if not on_form or output.node_id in on_form]


def output_at(record: RunRecord, index: int) -> Output:
    outputs = outputs_of(record)
    if index >= len(outputs):
        raise NotFound("that run has no such output")
    return outputs[index]


def file_name(record: RunRecord, index: int) -> str:
    """Return the name under which a device gets a file. ComfyUI's own can hold any of the workflow's values."""
    suffix = PurePosixPath(output_at(record, index).filename).suffix
    stem = record.app_name.replace("/", "-").replace("\\", "-")
    return safe_name(f"{stem}-{record.prompt_id[:8]}-{index + 1}{suffix}")


def as_json(record: RunRecord, device: Device, offered_keys: set[str]) -> Json:
    outputs = []
    for index, output in enumerate(outputs_of(record)):
        if output.text is None:
            output = replace(output, filename=file_name(record, index), subfolder="", type="output")
        outputs.append(asdict(output))
    values = [used.as_json() for used in record.used if used.key in offered_keys]
    shown = {**record.as_json(), "values": values, "outputs": outputs}
    if device.is_guest:
        shown["notes"] = []
        if record.history and record.failure:
            shown["failure"] = "the run was cancelled" if record.state == "cancelled" else _FAILED
    return shown


async def check_file(comfyui: ComfyUI, record: RunRecord, output: Output) -> None:
    """Refuse an output that has no file, or whose name another run's file has taken."""
    if output.text is not None:
        raise NotFound("that output is a text, and has no file")
    if await output_files.find_replaced(comfyui, record, [output]):
        raise _gone()


async def bare_file(comfyui: ComfyUI, record: RunRecord, output: Output) -> bytes:
    """Return the very file that a run made, without its metadata."""
    raw = await files.read(comfyui, output)
    fingerprint = record.fingerprints.get(file_key(output))
    digest = await asyncio.to_thread(hashlib.sha256, raw)
    if fingerprint is None or fingerprint.sha256 != digest.hexdigest():
        raise _gone()
    return await asyncio.to_thread(bare, raw)


def bare(raw: bytes) -> bytes:
    """Return a file without its metadata. A format that we cannot clean is refused."""
    what = "that file, which stays with the owner since it may hold the workflow,"
    if picture_format(raw) == "GIF":
        return metadata.gif_without_metadata(raw, what)
    if raw.startswith(b"glTF"):
        return metadata.glb_without_metadata(raw, what)
    return metadata.without_metadata(raw, what)


def _gone() -> Conflict:
    return Conflict("that run's file is gone")
