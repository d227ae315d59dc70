"""ComfyUI's input files and model folders."""

import asyncio
import hashlib
import io
import re
from dataclasses import asdict
from pathlib import Path
from urllib.parse import unquote

from pydantic import Field

from ..bundle.errors import InvalidApp
from ..bundle.fields import excerpt
from ..bundle.jsonio import Json
from ..bundle.limits import MIB
from ..client.addresses import is_public
from ..comfyui import files
from ..disk import safe_name
from ..local.store.folder import read_file
from ..media import recordings
from ..media.thumbnail import decode_base64, open_image
from . import url_uploads
from .calls import Arguments, Call, Tools

tools = Tools()
MAX_IMAGE_BYTES = 32 * MIB
_SUFFIXES = {"PNG": (".png",), "JPEG": (".jpg", ".jpeg"), "MPO": (".jpg", ".jpeg"), "WEBP": (".webp",)}
_BASE64_IMAGE = ("data:", "iVBORw0KGgo", "/9j/", "UklGR")
_BASE64_MEDIA = ("data:", "AAAA", "GkXf", "ZkxhQ", "T2dnU", "SUQz", "//", "UklGR", "Z2xUR")


class UploadArguments(Arguments):
    source: str = Field(description="An http(s) URL, base64 or a data: URL, or (not over HTTP) a path.")
    overwrite: bool = Field(False, description="Replace a file of that name. Otherwise this one gets another name.")


class ModelsArguments(Arguments):
    folder: str = ""


@tools(UploadArguments)
async def upload_image(call: Call, given: UploadArguments) -> Json:
    """Upload a PNG, JPEG or WebP that the user gave, then pass the returned name as an image input.
    For an image that a template made, use its binding_hint instead.
    """
    name, raw = await _obtain(call, given.source.strip(), _BASE64_IMAGE, "a PNG, JPEG or WebP")
    name = await asyncio.to_thread(_checked_name, name, raw)
    return asdict(await files.upload(call.comfyui, name, raw, given.overwrite))


@tools(UploadArguments)
async def upload_media(call: Call, given: UploadArguments) -> Json:
    """Upload a video (MP4, WebM, MKV), audio (MP3, WAV, FLAC, Ogg) or a 3D model (GLB) that the user gave,
    then pass the returned value as that input.
    """
    name, raw = await _obtain(call, given.source.strip(), _BASE64_MEDIA, "video, audio or a GLB")
    name = await asyncio.to_thread(_checked_media_name, name, raw)
    uploaded = await files.upload(call.comfyui, name, raw, given.overwrite)
    return asdict(uploaded) | {"value": uploaded.value}


async def _obtain(call: Call, source: str, base64_starts: tuple[str, ...], wanted: str) -> tuple[str, bytes]:
    """Its name, if it has one, and its bytes."""
    if source.startswith(base64_starts) and "." not in source.rpartition(",")[2]:
        return "", await asyncio.to_thread(decode_base64, source, "the file", MAX_IMAGE_BYTES)
    if re.match(r"[A-Za-z][A-Za-z0-9+.-]{1,20}://", source):
        name = unquote(re.split("[?#]", source)[0].rpartition("/")[2])
        return name, await url_uploads.fetch(source, MAX_IMAGE_BYTES, is_public if call.from_network else None)
    if call.from_network:
        raise InvalidApp("a client on the network cannot name this machine's files: send base64 or a public URL")
    return source, await asyncio.to_thread(_read, source, wanted)


def _read(source: str, wanted: str) -> bytes:
    if len(source) > 1000 or not Path(source).expanduser().is_file():
        raise InvalidApp(f'"{excerpt(source)}" is not a file, a URL, or {wanted} in base64')
    return read_file(Path(source).expanduser(), MAX_IMAGE_BYTES)


def _checked_media_name(name: str, raw: bytes) -> str:
    if raw.startswith(b"glTF"):
        return _named(name, raw, (".glb",))
    if not (container := recordings.container_of(raw)):
        raise InvalidApp("the source is not MP4, WebM, MKV, MP3, WAV, FLAC, Ogg or GLB")
    with recordings.opened(io.BytesIO(raw), container, "the source") as media:
        if not media.streams.video and not media.streams.audio:
            raise InvalidApp("the source holds neither video nor audio")
    return _named(name, raw, recordings.SUFFIXES[container])


def _checked_name(name: str, raw: bytes) -> str:
    with open_image(raw, "the source") as image:
        image.load()
        return _named(name, raw, _SUFFIXES[str(image.format)])


def _named(name: str, raw: bytes, suffixes: tuple[str, ...]) -> str:
    """With the ending of what it really is, since ComfyUI takes any bytes and serves them by their ending."""
    given = Path(safe_name(name or f"upload-{hashlib.sha256(raw).hexdigest()[:12]}"))
    return given.name if given.suffix.lower() in suffixes else given.stem + suffixes[0]


@tools(ModelsArguments, read_only=True)
async def list_models(call: Call, given: ModelsArguments) -> Json:
    """Without folder, ComfyUI's model folders. With one, such as checkpoints or loras, the files for model inputs."""
    if not given.folder:
        return {"folders": await files.model_folders(call.comfyui)}
    return {"folder": given.folder, "models": await files.models_in(call.comfyui, given.folder)}
