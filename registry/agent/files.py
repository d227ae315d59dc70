"""ComfyUI's input images and model folders."""

import asyncio
import hashlib
import re
from dataclasses import asdict
from pathlib import Path
from urllib.parse import unquote

from pydantic import Field

from ..bundle.errors import InvalidApp
from ..bundle.fields import excerpt
from ..bundle.jsonio import Json
from ..bundle.limits import MIB
from ..bundle.thumbnail import decode_base64, open_image
from ..comfyui import files
from ..comfyui.files import safe_name
from ..local.store.folder import read_file
from . import fetching
from .calls import Arguments, Call, Tools

tools = Tools()
MAX_IMAGE_BYTES = 32 * MIB
_SUFFIXES = {"PNG": ".png", "JPEG": ".jpg", "MPO": ".jpg", "WEBP": ".webp"}
_BASE64_IMAGE = ("data:", "iVBORw0KGgo", "/9j/", "UklGR")


class UploadArguments(Arguments):
    source: str = Field(description="An http(s) URL, base64 or a data: URL, or (not over HTTP) a path.")
    overwrite: bool = True


class ModelsArguments(Arguments):
    folder: str = ""


@tools(UploadArguments)
async def upload_image(call: Call, given: UploadArguments) -> Json:
    """Upload a PNG, JPEG or WebP that the user gave, then pass the returned name as an image input.
    For an image that a template made, use its binding_hint instead.
    """
    source = given.source.strip()
    if source.startswith(_BASE64_IMAGE):
        name, raw = "", await asyncio.to_thread(decode_base64, source, "the image", MAX_IMAGE_BYTES)
    elif re.match(r"[A-Za-z][A-Za-z0-9+.-]{1,20}://", source):
        name = unquote(re.split("[?#]", source)[0].rpartition("/")[2])
        raw = await fetching.fetch(source, MAX_IMAGE_BYTES, fetching.is_public if call.from_network else None)
    elif call.from_network:
        raise InvalidApp("a client on the network cannot name this machine's files: send base64 or a public URL")
    else:
        name, raw = source, await asyncio.to_thread(_read, source)
    name = await asyncio.to_thread(_checked_name, name, raw)
    return asdict(await files.upload(call.comfyui, name, raw, given.overwrite))


def _read(source: str) -> bytes:
    if len(source) > 1000 or not Path(source).expanduser().is_file():
        raise InvalidApp(f'"{excerpt(source)}" is not a file, a URL, or a PNG, JPEG or WebP in base64')
    return read_file(Path(source).expanduser(), MAX_IMAGE_BYTES)


def _checked_name(name: str, raw: bytes) -> str:
    """With the ending of what it really is, since ComfyUI takes any bytes and serves them by their ending."""
    with open_image(raw, "the source") as image:
        image.load()
        suffix = _SUFFIXES[str(image.format)]
    given = Path(safe_name(name or f"upload-{hashlib.sha256(raw).hexdigest()[:12]}"))
    return given.name if given.suffix.lower().replace("jpeg", "jpg") == suffix else given.stem + suffix


@tools(ModelsArguments, read_only=True)
async def list_models(call: Call, given: ModelsArguments) -> Json:
    """Without folder, ComfyUI's model folders. With one, such as checkpoints or loras, the files for model inputs."""
    if not given.folder:
        return {"folders": await files.model_folders(call.comfyui)}
    return {"folder": given.folder, "models": await files.models_in(call.comfyui, given.folder)}
