"""This module takes out of a picture or recording all that is not its content, without encoding anything anew."""

import io
import json
import re
import struct
import zlib
from collections.abc import Iterator
from typing import Any

from PIL import ExifTags

from ..bundle.errors import InvalidApp
from . import containers, recordings
from .thumbnail import open_image, orientation

_PICTURE_TYPES = {"PNG": "image/png", "JPEG": "image/jpeg", "WEBP": "image/webp"}
_RECORDING_TYPES = {
    "mp4": "video/mp4",
    "matroska": "video/webm",
    "flac": "audio/flac",
    "ogg": "audio/ogg",
    "mp3": "audio/mpeg",
    "wav": "audio/wav",
}

_PNG_KEPT = {b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"acTL", b"fcTL", b"fdAT", b"gAMA", b"cHRM", b"sRGB", b"cICP"}

_WEBP_KEPT = {b"VP8X", b"VP8 ", b"VP8L", b"ALPH", b"ANIM", b"ANMF"}
_WEBP_ALPHA_AND_ANIMATION_FLAGS = 0x12
_WEBP_EXIF_FLAG = 0x08

# A JPEG's metadata is in the segments from JFIF's marker upwards.
_JFIF_MARKER = b"\xff\xe0"
_EXIF_MARKER = b"\xff\xe1"
_ADOBE_MARKER = b"\xff\xee"
_JFIF_WITHOUT_PREVIEW = b"JFIF\0\1\1\0\0\1\0\1\0\0"

_GIF_FRAME = b","
_GIF_TIMING = b"\x21\xf9"
_GIF_LOOP = b"\x21\xff\x0bNETSCAPE2.0\x03"

# FFmpeg writes these into every file, whichever release the creator has.
_FFMPEG_TAG = re.compile(
    r"(major_brand|vendor_id)=(.{4}|(\[0\]){4})|minor_version=\d+|compatible_brands=[\w ]{0,40}|language=und"
    r"|alpha_mode=1|handler_name=(Video|Sound)Handler|duration=[\d:.]+|encoder=(lav[fc][\w. -]{0,30}|ffmpeg)",
    re.IGNORECASE,
)


def without_metadata(raw: bytes, what: str) -> bytes:
    """Return the bare file, the same bytes each time. A picture keeps one tag, if it has it: which way is up."""
    container = recordings.container_of(raw)
    if container:
        return recordings.remux(raw, container, _same_format(raw, container), what)
    picture_format = containers.picture_format(raw)
    if picture_format not in _PICTURE_TYPES:
        raise InvalidApp(f"{what} is not a PNG, JPEG, WebP, MP4, WebM, Matroska, FLAC, Ogg, MP3 or WAV file")
    exif = _orientation_exif(raw, what)
    if picture_format == "PNG":
        return _bare_png(raw, exif, what)
    if picture_format == "WEBP":
        return _bare_webp(raw, exif, what)
    return _bare_jpeg(raw, exif, what)


def gif_without_metadata(raw: bytes, what: str) -> bytes:
    """Return a GIF with only its frames, their timing, and whether it loops."""
    with open_image(raw, what, ["GIF"]) as image:
        image.load()
    kept = [containers.gif_header(raw)]
    for block in containers.gif_blocks(raw, what):
        if block.startswith((_GIF_FRAME, _GIF_TIMING, _GIF_LOOP)):
            kept.append(block)
    return b"".join([*kept, b";"])


def glb_without_metadata(raw: bytes, what: str) -> bytes:
    """Return a binary glTF without its `extras`, where ComfyUI puts the prompt and the workflow."""

    def without_extras(members: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in members.items() if name != "extras"}

    scene_end = 20 + int.from_bytes(raw[12:16], "little")
    try:
        scene = json.loads(raw[20:scene_end], object_hook=without_extras)
        scene["asset"] = {"version": "2.0"}
    except (ValueError, TypeError, RecursionError):
        raise InvalidApp(f"{what} is damaged or cut short") from None
    text = json.dumps(scene).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text + raw[scene_end:]
    return raw[:8] + struct.pack("<I", 12 + len(chunks)) + chunks


def has_metadata(raw: bytes, what: str) -> bool:
    """Say whether `without_metadata` has something to take out. It refuses the same files."""
    container = recordings.container_of(raw)
    if container is None:
        return without_metadata(raw, what) != raw
    if container == "flac" and raw.startswith(b"ID3"):
        return True
    # A recording is not judged by its bytes, which differ between releases of FFmpeg.
    with recordings.open_recording(io.BytesIO(raw), container, what) as media:
        has_other_streams = len(recordings.tracks_of(media, what)) < len(media.streams)
        if has_other_streams or media.chapters():
            return True
        tags = list(media.metadata.items())
        for stream in media.streams:
            tags += stream.metadata.items()
        return not all(_FFMPEG_TAG.fullmatch(f"{name}={value}") for name, value in tags)


def media_type(start: bytes) -> str | None:
    """Return the type of a file that `without_metadata` takes, from its first 16 bytes."""
    picture_format = containers.picture_format(start)
    if picture_format in _PICTURE_TYPES:
        return _PICTURE_TYPES[picture_format]
    container = recordings.container_of(start)
    return _RECORDING_TYPES[container] if container else None


def _same_format(raw: bytes, container: str) -> str:
    """Return the format in which FFmpeg writes this kind of file. It reads a MOV as MP4, and a WebM as Matroska."""
    if raw[4:12] == b"ftypqt  ":
        return "mov"
    if b"\x42\x82\x84webm" in raw[:64]:
        return "webm"
    return container


def _orientation_exif(raw: bytes, what: str) -> bytes:
    """Return EXIF with the orientation alone, or nothing for a picture that is upright."""
    with open_image(raw, what) as image:
        turn = orientation(image, what)
    if not isinstance(turn, int) or not 2 <= turn <= 8:
        return b""
    return b"MM\0*" + struct.pack(">IHHHIH6x", 8, 1, ExifTags.Base.Orientation, 3, 1, turn)


def _bare_png(raw: bytes, exif: bytes, what: str) -> bytes:
    kept = []
    for chunk in containers.png_chunks(raw):
        if chunk.end > len(raw):
            raise InvalidApp(f"{what} is cut short")
        if chunk.kind in _PNG_KEPT:
            kept.append(raw[chunk.start : chunk.end])
    if exif:
        kept.insert(1, _png_chunk(b"eXIf", exif))
    return b"".join([raw[:8], *kept, _png_chunk(b"IEND", b"")])


def _png_chunk(kind: bytes, data: bytes) -> bytes:
    return len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4)


def _bare_jpeg(raw: bytes, exif: bytes, what: str) -> bytes:
    jfif_segment = b""
    exif_segment = _jpeg_segment(_EXIF_MARKER, b"Exif\0\0" + exif) if exif else b""
    kept: list[bytes] = []
    previous = None
    for segment in containers.jpeg_segments(raw):
        if previous and previous.marker == containers.JPEG_SCAN:
            kept.append(raw[previous.end : segment.start])
        if segment.marker == containers.JPEG_END:  # previews and films can follow
            return b"".join([raw[:2], jfif_segment, exif_segment, *kept, containers.JPEG_END])
        # JFIF's and Adobe's segments say how the colours are coded.
        if segment.marker == _JFIF_MARKER and segment.data.startswith(b"JFIF\0"):
            jfif_segment = _jpeg_segment(_JFIF_MARKER, _JFIF_WITHOUT_PREVIEW)
        elif segment.marker == _ADOBE_MARKER and segment.data.startswith(b"Adobe") and len(segment.data) >= 12:
            kept.append(_jpeg_segment(_ADOBE_MARKER, segment.data[:12]))
        elif segment.marker < _JFIF_MARKER:
            kept.append(raw[segment.start : segment.end])
        previous = segment
    raise InvalidApp(f"{what} is cut short")


def _jpeg_segment(marker: bytes, data: bytes) -> bytes:
    return marker + (len(data) + 2).to_bytes(2) + data


def _bare_webp(raw: bytes, exif: bytes, what: str) -> bytes:
    end = 8 + int.from_bytes(raw[4:8], "little")
    kept = [b"WEBP"]
    for kind, data in _kept_webp_chunks(raw[12:end], what):
        if kind == b"VP8X":
            data = _bare_webp_header(data, has_exif=bool(exif))
        elif kind == b"ANMF":  # a frame has chunks of its own
            frame_chunks = [_riff_chunk(*chunk) for chunk in _kept_webp_chunks(data[16:], what)]
            data = b"".join([data[:16], *frame_chunks])
        kept.append(_riff_chunk(kind, data))
    can_hold_exif = raw[12:16] == b"VP8X"
    if exif and can_hold_exif:
        kept.append(_riff_chunk(b"EXIF", exif))
    return _riff_chunk(b"RIFF", b"".join(kept))


def _bare_webp_header(header: bytes, has_exif: bool) -> bytes:
    flags = int.from_bytes(header[:1]) & _WEBP_ALPHA_AND_ANIMATION_FLAGS
    if has_exif:
        flags |= _WEBP_EXIF_FLAG
    return bytes([flags]) + header[1:10]


def _kept_webp_chunks(body: bytes, what: str) -> Iterator[tuple[bytes, bytes]]:
    for kind, data in containers.webp_chunks(body, what):
        if kind in _WEBP_KEPT:
            yield kind, data


def _riff_chunk(kind: bytes, data: bytes) -> bytes:
    padding = bytes(len(data) % 2)
    return kind + len(data).to_bytes(4, "little") + data + padding
