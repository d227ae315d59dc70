"""Reads the graphs that ComfyUI and node packs embed in pictures, video, audio and latents."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import IO, Any

from PIL import ExifTags

from ...bundle import jsonio
from ...bundle.errors import InvalidApp, TooLarge
from ...bundle.jsonio import Json, member
from ...bundle.sizes import in_mib
from ...bundle.surrogates import to_utf8
from ...media import recordings
from ...media.thumbnail import open_image
from ..store.folder import MAX_FILE_BYTES
from . import output_form

_IMAGE_START = re.compile(rb"\x89PNG|\xff\xd8\xff|RIFF")
_OTHER_PROGRAMS = {
    "parameters": 'AUTOMATIC1111, Forge and their like ("parameters")',
    "invokeai_metadata": "InvokeAI",
    "sd-metadata": "InvokeAI",
}


@dataclass(frozen=True)
class EmbeddedGraphs:
    prompt: Json | None
    workflow: Json | None
    form: Json | str | None  # of the app whose run made the file
    other_program: str | None = None  # whose metadata the file has instead


def is_image(start: bytes) -> bool:
    return bool(_IMAGE_START.match(start))


def is_latent(start: bytes) -> bool:
    """A `.latent` is a safetensors file: the length of a JSON header, in eight bytes, and then that header."""
    return start[4:10] == b'\0\0\0\0{"'


def in_image(raw: bytes, name: str) -> EmbeddedGraphs:
    """A PNG has its graphs as text chunks, or as "comf" chunks if it is animated. A WebP or a JPEG has EXIF."""
    with open_image(raw, name) as image:
        tags = dict(getattr(image, "text", {}))
        for chunk_type, data, *_ in getattr(image, "private_chunks", ()):
            if chunk_type == b"comf":
                key, _, text = data.decode("latin-1").partition("\0")
                tags[key] = text
        exif = image.getexif()
        for value in exif.values():
            if isinstance(value, str):
                key, _, text = value.partition(":")
                tags[key] = text
        user_comment = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.UserComment)
    # A user comment's first eight bytes name its encoding.
    comment = user_comment[8:] if isinstance(user_comment, bytes) else b""
    return replace(_from_tags(tags, comment, name), other_program=_other_program(tags, comment))


def in_recording(file: IO[bytes], container: str, name: str) -> tuple[EmbeddedGraphs, bytes | None]:
    """Return a recording's graphs, and its first frame if it is a video."""
    tags = {}
    with recordings.open_recording(file, container, name) as media:
        for part in (*media.streams, media):
            tags.update({key.lower(): text for key, text in part.metadata.items()})
        first_frame = recordings.first_frame(media)
    comment = to_utf8(tags.get("comment", ""))
    return _from_tags(tags, comment, name), first_frame


def in_latent(file: IO[bytes], name: str) -> EmbeddedGraphs:
    length = int.from_bytes(file.read(8), "little")
    if length > MAX_FILE_BYTES:
        raise TooLarge(f"the header of {name} is larger than {in_mib(MAX_FILE_BYTES)}")
    header = jsonio.loads_object(file.read(length), f"the header of {name}")
    return _from_tags(member(header, "__metadata__"), b"", name)


def _from_tags(tags: dict[str, str], comment: bytes, name: str) -> EmbeddedGraphs:
    """Each graph has a tag of its own, or all are in one comment."""
    parts: Json = {}
    with suppress(InvalidApp):  # other programs' comments are plain text
        parts = jsonio.loads_object(comment, "the comment")
    parts.update({key.lower(): text for key, text in tags.items() if text})
    return EmbeddedGraphs(_graph(parts, "prompt", name), _graph(parts, "workflow", name), parts.get(output_form.KEY))


def _graph(parts: Json, key: str, name: str) -> Any:
    text = parts.get(key)
    if isinstance(text, str):
        return jsonio.loads(to_utf8(text), f"the {key} inside {name}") or None
    return member(parts, key) or None


def _other_program(tags: dict[str, str], comment: bytes) -> str | None:
    """Return whose format a picture's metadata is in, if that is another generator's."""
    for tag, program in _OTHER_PROGRAMS.items():
        if tag in tags:
            return program
    if tags.get("Software", "").startswith("NovelAI"):
        return "NovelAI"
    if b"Steps: " in comment.replace(b"\0", b""):  # as it is in UTF-16
        return _OTHER_PROGRAMS["parameters"]
    return None
