"""Reads the graphs that ComfyUI and node packs embed in pictures, video and audio."""

import io
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from PIL import ExifTags

from ...bundle import jsonio
from ...bundle.errors import InvalidApp
from ...bundle.jsonio import Json, member
from ...bundle.thumbnail import open_image

IMAGE_START = re.compile(rb"\x89PNG|\xff\xd8\xff|RIFF")
# FFmpeg is told the container, or it would also take playlists, which name other files and URLs.
_CONTAINERS = {
    "mp4": rb"....ftyp",
    "matroska": rb"\x1a\x45\xdf\xa3",
    "flac": rb"fLaC",
    "ogg": rb"OggS",
    "mp3": rb"ID3",
}
_MOST_PIXELS = 8192 * 4320


def container_of(path: Path) -> str | None:
    with suppress(OSError), path.open("rb") as file:  # whoever reads it next says why it cannot be read
        start = file.read(8)
        return next((name for name, mark in _CONTAINERS.items() if re.match(mark, start, re.DOTALL)), None)
    return None


def graphs_in_image(raw: bytes, path: Path) -> Json:
    """A PNG has them as text chunks, or as "comf" chunks if animated; a WebP or a JPEG in its EXIF."""
    with open_image(raw, str(path)) as image:
        pairs = list(getattr(image, "text", {}).items())
        chunks = [chunk[1].decode("latin-1") for chunk in getattr(image, "private_chunks", ()) if chunk[0] == b"comf"]
        pairs += [chunk.partition("\0")[::2] for chunk in chunks]
        pairs += [value.partition(":")[::2] for value in image.getexif().values() if isinstance(value, str)]
        comment = image.getexif().get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.UserComment)
    # Its first eight bytes name its encoding.
    return _graphs(dict(pairs), comment[8:] if isinstance(comment, bytes) else b"", path)


def graphs_in_recording(path: Path, container: str) -> tuple[Json, bytes | None]:
    """With a video's first frame."""
    import av  # slow to load, and seldom needed

    try:
        with (
            path.open("rb") as file,
            av.open(file, "r", container, io_open=_refuse, metadata_errors="replace") as media,
        ):
            tags = {name.lower(): text for part in (*media.streams, media) for name, text in part.metadata.items()}
            picture = io.BytesIO()
            for video in media.streams.video[:1]:
                with suppress(av.FFmpegError, StopIteration):  # an app is whole without a thumbnail
                    if video.codec_context and 0 < video.width * video.height <= _MOST_PIXELS:
                        next(media.decode(video)).to_image().save(picture, "JPEG", quality=95)  # type: ignore[no-untyped-call]
    except av.FFmpegError as error:
        raise InvalidApp(f"{path} is damaged or cut short: {error.strerror}") from None
    return _graphs(tags, tags.get("comment", "").encode(errors="replace"), path), picture.getvalue() or None


def _refuse(*_: Any) -> NoReturn:
    raise InvalidApp("the recording refers to another file")


def _graphs(tags: dict[str, str], comment: bytes, path: Path) -> Json:
    """Each has a tag of its own, or both are in one comment."""
    found: Json = {}
    with suppress(InvalidApp):  # other programs' comments are plain text
        found = jsonio.loads_object(comment, "the comment")
    found |= {name.lower(): text for name, text in tags.items() if text}
    return {
        name: jsonio.loads(text.encode(errors="replace"), f"the {name} inside {path}") or None
        if isinstance(text := found.get(name), str)
        else member(found, name) or None
        for name in ("prompt", "workflow")
    }
