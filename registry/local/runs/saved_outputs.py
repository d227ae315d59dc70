"""Saves a run's outputs on this machine."""

import itertools
import secrets
from contextlib import suppress
from pathlib import Path
from typing import IO

from ...comfyui import files
from ...comfyui.connection import ComfyUI
from ...comfyui.outputs import Output, location
from ...disk import long_path, move, safe_name
from ..history.records import Record
from . import output_files


async def save_output(comfyui: ComfyUI, record: Record, output: Output, folder: Path, stem: str | None = None) -> Path:
    """Always directly inside `folder`, and never over a file that is there."""
    name = output.filename if output.text is None else f"text_{output.node_id}.txt"
    # A killed process leaves no half file under an output's name.
    draft = long_path(folder / f".draft-{secrets.token_hex(8)}")
    try:
        with draft.open("xb") as file:
            await _write(comfyui, record, output, file)
        path = _claim_name(folder, stem + Path(name).suffix if stem else name)
        move(draft, long_path(path), replace=True)
    finally:
        draft.unlink(missing_ok=True)
    return path


async def _write(comfyui: ComfyUI, record: Record, output: Output, file: IO[bytes]) -> None:
    if output.text is not None:
        file.write(output.text.encode(errors="replace"))
        return
    masked = await output_files.masked_copy(comfyui, record, output)
    if masked is not None:
        file.write(masked)
        return
    async with files.view(comfyui, location(output)) as reply:
        async for chunk in reply.aiter_bytes():
            file.write(chunk)


def _claim_name(folder: Path, reported: str) -> Path:
    first = folder / safe_name(reported)
    for number in itertools.count(1):
        path = first if number == 1 else first.with_stem(f"{first.stem} ({number})")
        if not long_path(path).is_dir():  # for which Windows has another error
            with suppress(FileExistsError):
                long_path(path).touch(exist_ok=False)
                return path
    raise AssertionError
