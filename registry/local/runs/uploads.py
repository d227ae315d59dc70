"""A run's files come as paths or as bytes. They are checked here, and put among ComfyUI's inputs."""

import hashlib
import io
from pathlib import Path, PurePosixPath

from PIL import Image

from ...bundle.errors import InvalidApp
from ...bundle.fields import excerpt
from ...bundle.sizes import in_mib
from ...comfyui import files
from ...comfyui.connection import ComfyUI
from ...disk import safe_name
from ...media import recordings
from .values import InputTarget

LocalFile = Path | bytes


def check(file: LocalFile, kind: str | None, label: str) -> None:
    """Refuse a file that is absent or too large, or is no image though `kind` asks for one."""
    if isinstance(file, Path):
        if not file.is_file():
            raise InvalidApp(f"there is no file {file}")
        name = str(file)
        size = file.stat().st_size
    else:
        name = f'the file for "{excerpt(label)}"'
        size = len(file)
    if size > files.MAX_UPLOAD_BYTES:
        raise InvalidApp(f"{name} is larger than {in_mib(files.MAX_UPLOAD_BYTES)}")
    if kind == "image":  # ComfyUI takes any bytes, and fails only when the node runs
        try:
            Image.open(file if isinstance(file, Path) else io.BytesIO(file)).close()
        except (OSError, ValueError, Image.DecompressionBombError):
            raise InvalidApp(f"{name} is not an image that ComfyUI can read") from None


def name_of(file: LocalFile, target: InputTarget) -> str:
    """Return the name to upload a checked file under. Bytes are named by their content."""
    if isinstance(file, Path):
        return safe_name(file.name)
    return safe_name(f"upload-{hashlib.sha256(file).hexdigest()[:12]}{_suffix_of(file, target)}")


def picture_suffix(raw: bytes) -> str:
    with Image.open(io.BytesIO(raw)) as image:
        return ".jpg" if image.format in ("JPEG", "MPO") else f".{str(image.format).lower()}"


def _suffix_of(raw: bytes, target: InputTarget) -> str:
    if target.upload == "image":
        return picture_suffix(raw)
    if raw.startswith(b"glTF"):
        return ".glb"
    container = recordings.container_of(raw)
    if container:
        return recordings.SUFFIXES[container][0]
    return PurePosixPath(files.as_input(str(target.current)).filename).suffix


async def upload(comfyui: ComfyUI, name: str, file: LocalFile) -> str:
    """Upload a file, and return the value that names it to a loader."""
    content = file.open("rb") if isinstance(file, Path) else io.BytesIO(file)
    with content:
        uploaded = await files.upload(comfyui, name, content)
    return uploaded.value
