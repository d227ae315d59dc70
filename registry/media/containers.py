"""Each picture format has one walker here, which finds a file's parts without decoding any."""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from ..bundle.errors import InvalidApp
from ..bundle.limits import MAX_PICTURE_PARTS

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
JPEG_SIGNATURE = b"\xff\xd8\xff"
JPEG_SCAN = b"\xff\xda"
JPEG_END = b"\xff\xd9"

# The formats go by Pillow's names.
_SIGNATURES = {"PNG": rb"\x89PNG", "JPEG": JPEG_SIGNATURE, "WEBP": rb"RIFF....WEBP", "GIF": rb"GIF8[79]a"}
# This finds a marker that has a length, or the end. The others stand alone, or are escapes inside a scan.
_JPEG_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")


def picture_format(start: bytes) -> str | None:
    """Return PNG, JPEG, WEBP or GIF for a file that starts with these bytes, and None for any other."""
    for name, signature in _SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            return name
    return None


class PngChunk(NamedTuple):
    """A PngChunk spans four bytes of length, four of kind, the data, and four of checksum."""

    kind: bytes
    start: int
    end: int  # beyond the file, if that is cut short


def png_chunks(raw: bytes, *, past_end: bool = False) -> Iterator[PngChunk]:
    """Yield the chunks before IEND. With `past_end`, yield that one too, and whatever follows it."""
    position = len(PNG_SIGNATURE)
    while position + 4 < len(raw):
        kind = raw[position + 4 : position + 8]
        if kind == b"IEND" and not past_end:
            return
        length = int.from_bytes(raw[position : position + 4])
        end = position + 12 + length
        yield PngChunk(kind, position, end)
        position = end


class JpegSegment(NamedTuple):
    """A JpegSegment spans its marker, its length and its data. A scan's pixels lie between it and the next."""

    marker: bytes
    start: int
    end: int
    data: bytes


def jpeg_segments(raw: bytes) -> Iterator[JpegSegment]:
    """Yield every segment, even after a JPEG_END, since decoders differ on which of those ends the picture."""
    position = 2
    while True:
        marker = _JPEG_MARKER.search(raw, position)
        if marker is None:
            return
        position = marker.end()
        if marker[0] != JPEG_END:
            position += int.from_bytes(raw[position : position + 2])
        yield JpegSegment(marker[0], marker.start(), position, raw[marker.end() + 2 : position])


def webp_chunks(body: bytes, what: str) -> Iterator[tuple[bytes, bytes]]:
    """Yield the kind and the data of each chunk. `body` is what follows the header of a file or of a frame."""
    position = 0
    for _ in range(MAX_PICTURE_PARTS + 1):
        if position + 8 > len(body):
            return
        kind, size = struct.unpack_from("<4sI", body, position)
        yield kind, body[position + 8 : position + 8 + size]
        position += 8 + size + size % 2
    raise InvalidApp(f"{what} is made of more than {MAX_PICTURE_PARTS:,} parts")


def gif_header(raw: bytes) -> bytes:
    """Return all that comes before a GIF's first block, the shared palette included."""
    return raw[: 13 + _palette_bytes(raw[10])]


def gif_blocks(raw: bytes, what: str) -> Iterator[bytes]:
    """Yield each frame, which starts with a comma, and each extension, which starts with an exclamation mark."""
    position = len(gif_header(raw))
    while raw.startswith((b",", b"!"), position):
        try:
            end = _gif_block_end(raw, position)
        except IndexError:
            raise InvalidApp(f"{what} is cut short") from None
        yield raw[position:end]
        position = end


def _gif_block_end(raw: bytes, start: int) -> int:
    position = start + 2
    if raw.startswith(b",", start):
        position = start + 11 + _palette_bytes(raw[start + 9])
    while raw[position]:  # each piece starts with its length, and an empty one comes last
        position += raw[position] + 1
    return position + 1


def _palette_bytes(flags: int) -> int:
    has_palette = flags & 0x80
    if not has_palette:
        return 0
    colours = 2 << (flags & 7)
    return 3 * colours
