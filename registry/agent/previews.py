"""Small pictures of a run's outputs, so that a model can see what it made."""

import asyncio
import io
from contextlib import suppress

from PIL import Image

from ..bundle.errors import AppError
from ..comfyui import files
from ..local import ComfyUI, Output
from ..media import recordings
from ..media.thumbnail import open_image

_MOST, _EDGE, _SECONDS = 4, 384, 10


async def of(comfyui: ComfyUI, outputs: list[Output]) -> list[bytes]:
    """JPEGs of the first images and videos. One that cannot be had is left out: the result has its link."""
    found = []
    with suppress(TimeoutError):
        async with asyncio.timeout(_SECONDS):
            for output in [output for output in outputs if output.kind in ("image", "video")][:_MOST]:
                with suppress(AppError):
                    found.append(await asyncio.to_thread(_small, await files.read(comfyui, output)))
    return found


def _small(raw: bytes) -> bytes:
    if container := recordings.container_of(raw):
        with recordings.opened(io.BytesIO(raw), container, "the video") as media:
            raw = recordings.first_frame(media) or b""
    with open_image(raw, "the output", ("PNG", "JPEG", "WEBP", "GIF")) as image:
        small = image.convert("RGBA")
    small.thumbnail((_EDGE, _EDGE))
    on_grey = Image.alpha_composite(Image.new("RGBA", small.size, "grey"), small).convert("RGB")
    on_grey.save(encoded := io.BytesIO(), "JPEG", quality=75)
    return encoded.getvalue()
