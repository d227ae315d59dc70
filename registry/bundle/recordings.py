"""Opens video and audio. FFmpeg is told the container, or it would also take playlists, which name files and URLs."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, TYPE_CHECKING, Any, NoReturn

from .errors import InvalidApp
from .limits import MAX_PIXELS

if TYPE_CHECKING:
    from av.container import InputContainer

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


def container_of(start: bytes) -> str | None:
    return next((name for name, mark in _CONTAINERS.items() if re.match(mark, start, re.DOTALL)), None)


@contextmanager
def opened(file: IO[bytes], container: str, what: str) -> Iterator["InputContainer"]:
    """Failures inside the block become `InvalidApp` too."""
    import av  # slow to load, and seldom needed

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
            if video.codec_context and 0 < video.width * video.height <= MAX_PIXELS:
                next(media.decode(video)).to_image().save(picture, "JPEG", quality=95)  # type: ignore[no-untyped-call]
    return picture.getvalue() or None


def _refuse(*_: Any) -> NoReturn:
    raise InvalidApp("the recording refers to another file")
