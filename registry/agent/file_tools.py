"""These tools upload ComfyUI's input files, and list its models."""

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
MAX_UPLOAD_BYTES = 32 * MIB
_MAX_PATH_LENGTH = 1000
_URL_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]{1,20}://")
_IMAGE_SUFFIXES = {"PNG": (".png",), "JPEG": (".jpg", ".jpeg"), "MPO": (".jpg", ".jpeg"), "WEBP": (".webp",)}
# How each format's first bytes read in base64.
_BASE64_IMAGE_STARTS = ("data:", "iVBORw0KGgo", "/9j/", "UklGR")
_BASE64_MEDIA_STARTS = ("data:", "AAAA", "GkXf", "ZkxhQ", "T2dnU", "SUQz", "//", "UklGR", "Z2xUR")


class UploadArguments(Arguments):
    source: str = Field(description="An http(s) URL, base64 or a data: URL, or (not over HTTP) a path.")
    overwrite: bool = Field(False, description="Replace a file of that name. Otherwise this one gets another name.")


class ModelsArguments(Arguments):
    folder: str = ""


@tools.register(UploadArguments, destructive=True)
async def upload_image(call: Call, arguments: UploadArguments) -> Json:
    """Upload a PNG, JPEG or WebP that the user gave, then pass the returned name as an image input.
    For an image that a template made, use its binding_hint instead.
    """
    name, raw = await _read_source(call, arguments.source.strip(), _BASE64_IMAGE_STARTS, "a PNG, JPEG or WebP")
    suffixes = await asyncio.to_thread(_image_suffixes, raw)
    uploaded = await files.upload(call.comfyui, _upload_name(name, raw, suffixes), raw, arguments.overwrite)
    return asdict(uploaded)


@tools.register(UploadArguments, destructive=True)
async def upload_media(call: Call, arguments: UploadArguments) -> Json:
    """Upload a video (MP4, WebM, MKV), audio (MP3, WAV, FLAC, Ogg) or a 3D model (GLB) that the user gave,
    then pass the returned value as that input.
    """
    name, raw = await _read_source(call, arguments.source.strip(), _BASE64_MEDIA_STARTS, "video, audio or a GLB")
    suffixes = await asyncio.to_thread(_media_suffixes, raw)
    uploaded = await files.upload(call.comfyui, _upload_name(name, raw, suffixes), raw, arguments.overwrite)
    return {**asdict(uploaded), "value": uploaded.value}


@tools.register(ModelsArguments, read_only=True)
async def list_models(call: Call, arguments: ModelsArguments) -> Json:
    """Without folder, ComfyUI's model folders. With one, such as checkpoints or loras, the files for model inputs."""
    if not arguments.folder:
        return {"folders": await files.model_folders(call.comfyui)}
    return {"folder": arguments.folder, "models": await files.models_in(call.comfyui, arguments.folder)}


async def _read_source(call: Call, source: str, base64_starts: tuple[str, ...], expected: str) -> tuple[str, bytes]:
    """Return the name, which may be empty, and the bytes of a file that is given as base64, a URL or a path."""
    _, _, payload = source.rpartition(",")
    is_base64 = source.startswith(base64_starts) and "." not in payload
    if is_base64:
        return "", await asyncio.to_thread(decode_base64, source, "the file", MAX_UPLOAD_BYTES)
    if _URL_SCHEME.match(source):
        without_query = re.split("[?#]", source)[0]
        name = unquote(without_query.rpartition("/")[2])
        address_rule = is_public if call.from_network else None
        return name, await url_uploads.fetch(source, MAX_UPLOAD_BYTES, address_rule)
    if call.from_network:
        raise InvalidApp("a client on the network cannot name this machine's files: send base64 or a public URL")
    return source, await asyncio.to_thread(_read_path, source, expected)


def _read_path(source: str, expected: str) -> bytes:
    if len(source) > _MAX_PATH_LENGTH or not Path(source).expanduser().is_file():
        raise InvalidApp(f'"{excerpt(source)}" is not a file, a URL, or {expected} in base64')
    return read_file(Path(source).expanduser(), MAX_UPLOAD_BYTES)


def _image_suffixes(raw: bytes) -> tuple[str, ...]:
    """Check that a file is a whole image, and return the endings of its format."""
    with open_image(raw, "the source") as image:
        image.load()
        return _IMAGE_SUFFIXES[str(image.format)]


def _media_suffixes(raw: bytes) -> tuple[str, ...]:
    """Check that a file is video, audio or a GLB, and return the endings of its format."""
    if raw.startswith(b"glTF"):
        return (".glb",)
    container = recordings.container_of(raw)
    if not container:
        raise InvalidApp("the source is not MP4, WebM, MKV, MP3, WAV, FLAC, Ogg or GLB")
    with recordings.open_recording(io.BytesIO(raw), container, "the source") as media:
        if not media.streams.video and not media.streams.audio:
            raise InvalidApp("the source holds neither video nor audio")
    return recordings.SUFFIXES[container]


def _upload_name(name: str, raw: bytes, suffixes: tuple[str, ...]) -> str:
    """Return a name with the ending of what the file really is. ComfyUI takes any bytes, and serves them by that."""
    if not name:
        name = f"upload-{hashlib.sha256(raw).hexdigest()[:12]}"
    path = Path(safe_name(name))
    if path.suffix.lower() in suffixes:
        return path.name
    return path.stem + suffixes[0]
