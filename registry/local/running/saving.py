"""Saves a run's outputs on this machine."""

import itertools
from pathlib import Path
from typing import IO

from ...comfyui import files
from ...comfyui.connection import ComfyUI
from ...comfyui.files import safe_name
from ...comfyui.outputs import Output, location


async def save_output(comfyui: ComfyUI, output: Output, folder: Path) -> Path:
    """Always directly inside `folder`, and never over a file that is there."""
    path, file = _new_file(folder, output.filename if output.text is None else f"text_{output.node_id}.txt")
    try:
        with file:
            if output.text is not None:
                file.write(output.text.encode(errors="replace"))
                return path
            async with files.view(comfyui, location(output)) as reply:
                async for chunk in reply.aiter_bytes():
                    file.write(chunk)
    except BaseException:
        path.unlink()
        raise
    return path


def _new_file(folder: Path, reported: str) -> tuple[Path, IO[bytes]]:
    first = folder / safe_name(reported)
    for number in itertools.count(1):
        path = first if number == 1 else first.with_stem(f"{first.stem} ({number})")
        try:
            return path, path.open("xb")
        except FileExistsError:
            continue
    raise AssertionError
