"""Reads the graphs that ComfyUI and node packs embed in pictures, video and audio."""

import re
from contextlib import suppress
from pathlib import Path
from typing import IO

from PIL import ExifTags

from ...bundle import jsonio
from ...bundle.errors import InvalidApp, TooLarge
from ...bundle.jsonio import Json, member
from ...bundle.limits import MIB
from ...media import recordings
from ...media.thumbnail import open_image
from ..store.folder import MAX_FILE_BYTES
from . import output_form

IMAGE_START = re.compile(rb"\x89PNG|\xff\xd8\xff|RIFF")
_OTHER_PROGRAMS = {
    "parameters": 'AUTOMATIC1111, Forge and their like ("parameters")',
    "invokeai_metadata": "InvokeAI",
    "sd-metadata": "InvokeAI",
}


def start_of(path: Path) -> bytes:
    """Enough of a file to tell its format."""
    with suppress(OSError), path.open("rb") as file:  # whoever reads it next says why it cannot be read
        return file.read(16)
    return b""


def graphs_in_image(raw: bytes, path: str) -> Json:
    """A PNG has them as text chunks, or as "comf" chunks if animated; a WebP or a JPEG in its EXIF."""
    with open_image(raw, path) as image:
        pairs = list(getattr(image, "text", {}).items())
        chunks = [chunk[1].decode("latin-1") for chunk in getattr(image, "private_chunks", ()) if chunk[0] == b"comf"]
        pairs += [chunk.partition("\0")[::2] for chunk in chunks]
        pairs += [value.partition(":")[::2] for value in image.getexif().values() if isinstance(value, str)]
        comment = image.getexif().get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.UserComment)
    # Its first eight bytes name its encoding.
    comment = comment[8:] if isinstance(comment, bytes) else b""
    tags = dict(pairs)
    return _graphs(tags, comment, path) | {"other_program": _other_program(tags, comment)}


def _other_program(tags: dict[str, str], comment: bytes) -> str | None:
    """Whose format the picture's metadata is in, if that is another generator's."""
    for tag, program in _OTHER_PROGRAMS.items():
        if tag in tags:
            return program
    if tags.get("Software", "").startswith("NovelAI"):
        return "NovelAI"
    if b"Steps: " in comment.replace(b"\0", b""):  # as it is in UTF-16
        return _OTHER_PROGRAMS["parameters"]
    return None


def is_latent(start: bytes) -> bool:
    """A `.latent` is a safetensors file: the length of a JSON header, in eight bytes, and then that header."""
    return start[4:10] == b'\0\0\0\0{"'


def graphs_in_latent(file: IO[bytes], path: str) -> Json:
    length = int.from_bytes(file.read(8), "little")
    if length > MAX_FILE_BYTES:
        raise TooLarge(f"the header of {path} is larger than {MAX_FILE_BYTES // MIB} MiB")
    header = jsonio.loads_object(file.read(length), f"the header of {path}")
    return _graphs(member(header, "__metadata__"), b"", path)


def graphs_in_recording(file: IO[bytes], container: str, path: str) -> tuple[Json, bytes | None]:
    """With a video's first frame."""
    with recordings.opened(file, container, path) as media:
        tags = {name.lower(): text for part in (*media.streams, media) for name, text in part.metadata.items()}
        picture = recordings.first_frame(media)
    return _graphs(tags, tags.get("comment", "").encode(errors="replace"), path), picture


def _graphs(tags: dict[str, str], comment: bytes, path: str) -> Json:
    """Each has a tag of its own, or all are in one comment."""
    found: Json = {}
    with suppress(InvalidApp):  # other programs' comments are plain text
        found = jsonio.loads_object(comment, "the comment")
    found |= {name.lower(): text for name, text in tags.items() if text}
    graphs = {
        name: jsonio.loads(text.encode(errors="replace"), f"the {name} inside {path}") or None
        if isinstance(text := found.get(name), str)
        else member(found, name) or None
        for name in ("prompt", "workflow")
    }
    return graphs | {"form": found.get(output_form.KEY)}
