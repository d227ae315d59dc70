"""What a run made, and saving it."""

import itertools
import json
import mimetypes
import re
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from urllib.parse import quote, urlencode

from ..bundle.fields import one_line
from ..bundle.jsonio import Json, member
from ..bundle.needs import file_name
from ._comfyui import ComfyUI

_RESERVED_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_KINDS = {".webp": "image", ".flac": "audio", ".opus": "audio", ".webm": "video", ".mkv": "video"}


@dataclass(frozen=True)
class Output:
    """A text, or a file that ComfyUI holds. `kind` is image, video, audio, file or text."""

    node_id: str
    kind: str
    text: str | None = None
    filename: str = ""
    subfolder: str = ""
    type: str = "output"


def location(output: Output) -> dict[str, str]:
    """The query for ComfyUI's /view."""
    return {"filename": output.filename, "subfolder": output.subfolder, "type": output.type}


def view_url(base: str, output: Output) -> str:
    return f"{base}/view?{urlencode(location(output), quote_via=quote, errors='replace')}"


def read_outputs(history: Json, form: Json) -> list[Output]:
    """Those of the form's output nodes or, if they made nothing, of all nodes."""
    found = []
    for node_id, groups in member(history, "outputs").items():
        for key, items in groups.items() if isinstance(groups, dict) else ():
            for item in items if isinstance(items, list) else [items]:
                if isinstance(item, dict) and isinstance(name := item.get("filename"), str):
                    place = str(item.get("subfolder") or ""), str(item.get("type") or "output")
                    found.append(Output(node_id, _kind(name), None, name, *place))
                elif key in ("text", "string") and item is not None:
                    found.append(Output(node_id, "text", item if isinstance(item, str) else json.dumps(item)))
    declared = {str(output["nodeId"]) for output in form["outputs"]}
    return [output for output in found if output.node_id in declared] or found


def _kind(name: str) -> str:
    """By the file's own ending: an MP4 arrives under "images"."""
    suffix = "." + name.rpartition(".")[2].lower()
    kind = _KINDS.get(suffix) or mimetypes.types_map.get(suffix, "").partition("/")[0]
    return kind if kind in ("image", "video", "audio") else "file"


async def save_output(comfyui: ComfyUI, output: Output, folder: Path) -> Path:
    """Always directly inside `folder`, and never over a file that is there."""
    path, file = _new_file(folder, output.filename if output.text is None else f"text_{output.node_id}.txt")
    try:
        with file:
            if output.text is not None:
                file.write(output.text.encode(errors="replace"))
                return path
            async with comfyui._view(location(output)) as reply:
                async for chunk in reply.aiter_bytes():
                    file.write(chunk)
    except BaseException:
        path.unlink()
        raise
    return path


def safe_name(reported: str) -> str:
    name = re.sub(r'[<>:"|?*]', "_", one_line(file_name(reported))).strip(". ") or "output"
    stem, suffix = Path(name).stem, Path(name).suffix[:12]
    name = stem.encode()[:180].decode(errors="ignore") + suffix
    return f"_{name}" if _RESERVED_ON_WINDOWS.fullmatch(name) else name


def _new_file(folder: Path, reported: str) -> tuple[Path, IO[bytes]]:
    first = folder / safe_name(reported)
    for number in itertools.count(1):
        path = first if number == 1 else first.with_stem(f"{first.stem} ({number})")
        try:
            return path, path.open("xb")
        except FileExistsError:
            continue
    raise AssertionError
