"""Opens video and audio. FFmpeg is told the container, or it would also take playlists, which name files and URLs."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, TYPE_CHECKING, Any, NoReturn

from ..bundle.errors import InvalidApp
from ..bundle.limits import MAX_PIXELS

if TYPE_CHECKING:
    from av.container import InputContainer
    from av.stream import Stream

_CONTAINERS = {
    "mp4": rb"....ftyp",
    "matroska": rb"\x1a\x45\xdf\xa3",
    "flac": rb"fLaC",
    "ogg": rb"OggS",
    "mp3": rb"ID3|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]",
    "wav": rb"RIFF....WAVE",
}
_SEVERAL = {"mp4": (".mp4", ".mov", ".m4a"), "matroska": (".webm", ".mkv"), "ogg": (".ogg", ".opus")}
SUFFIXES = {name: _SEVERAL.get(name, (f".{name}",)) for name in _CONTAINERS}


MAX_FRAME_PIXELS = 8192 * 4352  # cinema's 8K, as decoders round it up
# These pictures are packed as an MP4 is, and FFmpeg would take them for a video of one frame.
_PICTURE_BRANDS = {"an AVIF": rb"....ftypavi[fs]", "a HEIF": rb"....ftyp(hei[cxms]|hev[cxms]|m[is]f1)"}


def container_of(start: bytes) -> str | None:
    """A FLAC behind an ID3 tag passes for an MP3 if `start` ends inside the tag."""
    if start.startswith(b"fLaC", _id3_length(start)):
        return "flac"
    return next((name for name, mark in _CONTAINERS.items() if re.match(mark, start, re.DOTALL)), None)


def _id3_length(start: bytes) -> int:
    if not start.startswith(b"ID3") or len(start) < 10:
        return 0
    length = 0
    for byte in start[6:10]:  # seven bits each
        length = length * 128 + byte % 128
    has_footer = start[5] & 0x10
    return length + (20 if has_footer else 10)


@contextmanager
def opened(file: IO[bytes], container: str, what: str) -> Iterator["InputContainer"]:
    """Failures inside the block become `InvalidApp` too."""
    import av  # slow to load, and seldom needed

    start = file.read(16)
    for name, mark in _PICTURE_BRANDS.items():
        if re.match(mark, start, re.DOTALL):
            raise InvalidApp(f"{what} is {name} picture: save it as PNG, JPEG or WebP")
    file.seek(_id3_length(start))
    if file.read(4) == b"fLaC":
        container = "flac"
    file.seek(0)
    try:
        with av.open(file, "r", container, io_open=_refuse, metadata_errors="replace") as media:
            yield media
    except av.FFmpegError as error:
        raise InvalidApp(f"{what} is damaged or cut short: {error.strerror}") from None


def first_frame(media: "InputContainer") -> bytes | None:
    """As a JPEG, if it has one that can be decoded."""
    import av

    picture = io.BytesIO()
    for video in media.streams.video[:1]:
        with suppress(av.FFmpegError, StopIteration):
            if video.codec_context and 0 < video.width * video.height <= MAX_FRAME_PIXELS:
                image = next(media.decode(video)).to_image()  # type: ignore[no-untyped-call]
                if image.width * image.height > MAX_PIXELS:
                    image = image.reduce(2)
                image.save(picture, "JPEG", quality=95)
    return picture.getvalue() or None


def is_transparent(track: "Stream") -> bool:
    """A WebM's transparency is stored beside its frames, and players use it only if this tag says so."""
    return any(name.lower() == "alpha_mode" and value == "1" for name, value in track.metadata.items())


def _refuse(*_: Any) -> NoReturn:
    raise InvalidApp("the recording refers to another file")
