"""An agent reads a finished run as its outputs by name, with small pictures so that it can see what it made."""

import asyncio
import io
import re
from contextlib import suppress

from PIL import Image

from ..bundle.errors import AppError
from ..bundle.jsonio import Json
from ..bundle.model import Form
from ..comfyui import files
from ..comfyui.connection import ComfyUI
from ..comfyui.jobs import JobHistory
from ..comfyui.outputs import Output, read_outputs
from ..local.runs.runner import RunStatus
from ..media import recordings
from ..media.thumbnail import open_image
from .calls import Call
from .templates import output_name

_MAX_PREVIEWS = 4
_PREVIEW_EDGE = 384
_PREVIEW_SECONDS = 10
_MARKDOWN_SPECIAL = re.compile(r"[\\\[\]<`]")


def outputs_by_name(history: JobHistory, form: Form | None = None) -> dict[str, list[Output]]:
    by_name: dict[str, list[Output]] = {}
    for output in read_outputs(history, form):
        name = output_name(output.node_id, history.prompt)
        by_name.setdefault(name, []).append(output)
    return by_name


def describe(call: Call, status: RunStatus, form: Form, step_id: str | None = None) -> Json:
    """Return a run's result, and have the call preview its outputs. In a pipeline, the hints name `step_id`."""
    prompt_id = status.prompt_id
    if status.history is None:
        return {"status": status.state, "prompt_id": prompt_id}
    if status.failure:
        return {"status": "failed", "prompt_id": prompt_id, "error": status.failure}
    choose_previews(call, status, form)
    outputs = {}
    hints = {}
    for name, items in outputs_by_name(status.history, form).items():
        outputs[name] = _describe_output(call, status, name, items)
        binding_type = "image" if "media" in outputs[name] else "text"
        hints[name] = {"from": step_id or prompt_id, "output": name, "type": binding_type, "index": 0}
    result: Json = {"status": "completed", "prompt_id": prompt_id, "outputs": outputs, "binding_hint": hints}
    if status.replaced:
        result["notes"] = list(status.replaced.values())
    return result


def _describe_output(call: Call, status: RunStatus, name: str, items: list[Output]) -> Json:
    texts = [item.text for item in items if item.text is not None]
    media = [_describe_file(call, status, item) for item in items if item.text is None]
    links = [_markdown_link(name, file) for file in media if "url" in file]
    description: Json = {}
    if texts:
        description["text"] = texts
    if media:
        description["media"] = media
    if links:
        description["markdown"] = "\n".join(links)
    return description


def _describe_file(call: Call, status: RunStatus, output: Output) -> Json:
    address: Json = {}
    if output in status.replaced:  # it keeps its place, since a binding names the others by their index
        address["replaced"] = True
    else:
        address["url"] = call.link(output, status.prompt_id)
    return {
        **address,
        "type": output.kind,
        "medium": output.medium,
        "filename": output.filename,
        "subfolder": output.subfolder,
        "item_type": output.type,
    }


def _markdown_link(name: str, file: Json) -> str:
    label = _MARKDOWN_SPECIAL.sub(r"\\\g<0>", name)
    link = f"[{label}]({file['url']})"
    if file["type"] == "image":
        return f"!{link}"
    return link


def choose_previews(call: Call, status: RunStatus, form: Form | None = None) -> None:
    """Have a call's result show a run's outputs, but for those whose names other files have taken."""
    if status.history:
        outputs = read_outputs(status.history, form)
        call.to_preview = [output for output in outputs if output not in status.replaced]


async def make_previews(comfyui: ComfyUI, outputs: list[Output]) -> list[bytes]:
    """Return JPEGs of the first images and videos. One that cannot be had is left out: the result has its link."""
    visual = [output for output in outputs if output.kind in ("image", "video")]
    previews = []
    with suppress(TimeoutError):
        async with asyncio.timeout(_PREVIEW_SECONDS):
            for output in visual[:_MAX_PREVIEWS]:
                with suppress(AppError):
                    raw = await files.read(comfyui, output)
                    previews.append(await asyncio.to_thread(_small_jpeg, raw))
    return previews


def _small_jpeg(raw: bytes) -> bytes:
    container = recordings.container_of(raw)
    if container:
        with recordings.open_recording(io.BytesIO(raw), container, "the video") as media:
            raw = recordings.first_frame(media) or b""
    with open_image(raw, "the output", ("PNG", "JPEG", "WEBP", "GIF")) as image:
        small = image.convert("RGBA")
    small.thumbnail((_PREVIEW_EDGE, _PREVIEW_EDGE))
    background = Image.new("RGBA", small.size, "grey")
    opaque = Image.alpha_composite(background, small).convert("RGB")
    encoded = io.BytesIO()
    opaque.save(encoded, "JPEG", quality=75)
    return encoded.getvalue()
