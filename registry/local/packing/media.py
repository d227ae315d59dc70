"""Reads the graphs that ComfyUI and node packs embed in pictures, video and audio."""

import re
from contextlib import suppress
from pathlib import Path
from typing import IO

from PIL import ExifTags

from ...bundle import jsonio, recordings
from ...bundle.errors import InvalidApp
from ...bundle.jsonio import Json, member
from ...bundle.thumbnail import open_image
from . import output_form

IMAGE_START = re.compile(rb"\x89PNG|\xff\xd8\xff|RIFF")


def container_of(path: Path) -> str | None:
    with suppress(OSError), path.open("rb") as file:  # whoever reads it next says why it cannot be read
        return recordings.container_of(file.read(16))
    return None


def graphs_in_image(raw: bytes, path: str) -> Json:
    """A PNG has them as text chunks, or as "comf" chunks if animated; a WebP or a JPEG in its EXIF."""
    with open_image(raw, path) as image:
        pairs = list(getattr(image, "text", {}).items())
        chunks = [chunk[1].decode("latin-1") for chunk in getattr(image, "private_chunks", ()) if chunk[0] == b"comf"]
        pairs += [chunk.partition("\0")[::2] for chunk in chunks]
        pairs += [value.partition(":")[::2] for value in image.getexif().values() if isinstance(value, str)]
        comment = image.getexif().get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.UserComment)
    # Its first eight bytes name its encoding.
    return _graphs(dict(pairs), comment[8:] if isinstance(comment, bytes) else b"", path)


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
