"""Saves a run's outputs on this machine."""

import itertools
from contextlib import suppress
from pathlib import Path
from typing import IO

from ...comfyui import files
from ...comfyui.connection import ComfyUI
from ...comfyui.outputs import Output, location
from ...disk import long_path, safe_name


async def save_output(comfyui: ComfyUI, output: Output, folder: Path, stem: str | None = None) -> Path:
    """Always directly inside `folder`, and never over a file that is there."""
    name = output.filename if output.text is None else f"text_{output.node_id}.txt"
    path, file = _new_file(folder, stem + Path(name).suffix if stem else name)
    try:
        with file:
            if output.text is not None:
                file.write(output.text.encode(errors="replace"))
                return path
            async with files.view(comfyui, location(output)) as reply:
                async for chunk in reply.aiter_bytes():
                    file.write(chunk)
    except BaseException:
        long_path(path).unlink()
        raise
    return path


def _new_file(folder: Path, reported: str) -> tuple[Path, IO[bytes]]:
    first = folder / safe_name(reported)
    for number in itertools.count(1):
        path = first if number == 1 else first.with_stem(f"{first.stem} ({number})")
        if not long_path(path).is_dir():  # for which Windows has another error
            with suppress(FileExistsError):
                return path, long_path(path).open("xb")
    raise AssertionError
