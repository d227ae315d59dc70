"""A picture that is built to keep a decoder busy is refused here, by counting its parts before any is decoded."""

import re
import struct
from collections import Counter
from collections.abc import Iterator
from itertools import islice, repeat
from typing import Literal, NamedTuple

from ..bundle.errors import InvalidApp
from ..bundle.limits import MAX_JPEG_SCANS, MAX_PACKED_CHUNKS, MAX_PICTURE_PARTS
from .containers import JPEG_END, JPEG_SCAN, JPEG_SIGNATURE, PNG_SIGNATURE, PngChunk, jpeg_segments, png_chunks

_EXIF_PREFIX = b"Exif\0\0"
_EXIF_PREFIXES = re.compile(b"^(?:%b)*+" % _EXIF_PREFIX)
_EXIF_TAG_BYTES = 12
_EXIF_SLACK = 256 * 1024  # for a picture whose tags are merely damaged


class _PicturePart(NamedTuple):
    kind: bytes
    data: bytes = b""


_STRAY_BYTE = _PicturePart(b"")


def check_layout(raw: bytes, what: str) -> None:
    """Raise `InvalidApp` for a PNG or JPEG that would be costly to open. `what` names it in the message."""
    if raw.startswith(PNG_SIGNATURE):
        walk = _png_parts(raw)
    elif raw.startswith(JPEG_SIGNATURE):
        walk = _jpeg_parts(raw)
    else:
        return
    parts = list(islice(walk, MAX_PICTURE_PARTS + 1))
    counts = Counter(part.kind for part in parts)
    if counts[JPEG_SCAN] > MAX_JPEG_SCANS:  # each is a pass over the whole picture
        raise InvalidApp(f"{what} is a JPEG of more than {MAX_JPEG_SCANS} scans")
    if counts[b"iCCP"] + counts[b"zTXt"] > MAX_PACKED_CHUNKS:  # each can unpack to a megabyte
        raise InvalidApp(f"{what} has more than {MAX_PACKED_CHUNKS} chunks of compressed metadata")
    if len(parts) > MAX_PICTURE_PARTS:
        raise InvalidApp(f"{what} is made of more than {MAX_PICTURE_PARTS:,} parts")

    # As it opens a JPEG, Pillow reads the EXIF and the last index of further pictures, which has the same form.
    exif_pieces = _payloads(parts, b"\xff\xe1", _EXIF_PREFIX)
    check_exif(b"".join(exif_pieces), what)
    indexes = _payloads(parts, b"\xff\xe2", b"MPF\0")
    if indexes:
        check_exif(indexes[-1], what)


def check_exif(exif: object, what: str) -> None:
    """Refuse EXIF that is costly to read: each tag's value is copied out, and many tags can name the same bytes."""
    if not isinstance(exif, bytes):
        return
    tiff = _EXIF_PREFIXES.sub(b"", exif, count=1)
    claimed = sum(length for length in _tag_lengths(tiff) if length <= len(tiff))
    if claimed > 2 * len(tiff) + _EXIF_SLACK:
        raise InvalidApp(f"{what} has EXIF tags that claim more bytes than there are")


def _tag_lengths(tiff: bytes) -> list[int]:
    """Return how many values each tag of the first directory says that it has."""
    byte_order: Literal["little", "big"] = "big"
    tag_layout = ">4xI4x"
    if tiff.startswith(b"II"):
        byte_order = "little"
        tag_layout = "<4xI4x"
    directory = int.from_bytes(tiff[4:8], byte_order)
    first_tag = directory + 2
    tag_count = int.from_bytes(tiff[directory:first_tag], byte_order)
    tags = tiff[first_tag : first_tag + _EXIF_TAG_BYTES * tag_count]
    whole_tags = tags[: len(tags) - len(tags) % _EXIF_TAG_BYTES]
    return [length for (length,) in struct.iter_unpack(tag_layout, whole_tags)]


def _payloads(parts: list[_PicturePart], kind: bytes, prefix: bytes) -> list[bytes]:
    return [part.data.removeprefix(prefix) for part in parts if part.kind == kind and part.data.startswith(prefix)]


def _png_parts(raw: bytes) -> Iterator[_PicturePart]:
    """Yield each chunk's kind. Compressed international text counts as compressed text."""
    for chunk in png_chunks(raw):
        if chunk.kind == b"iTXt" and _is_compressed(raw, chunk):
            yield _PicturePart(b"zTXt")
        else:
            yield _PicturePart(chunk.kind)


def _is_compressed(raw: bytes, text_chunk: PngChunk) -> bool:
    flag = raw.find(0, text_chunk.start + 8) + 1  # it follows the keyword
    return raw[flag : flag + 1] != b"\0"


def _jpeg_parts(raw: bytes) -> Iterator[_PicturePart]:
    """Yield each segment, and each stray byte before the first scan, which Pillow steps over just as slowly."""
    position = 2
    in_header = True
    for segment in jpeg_segments(raw):
        if in_header:
            yield from repeat(_STRAY_BYTE, segment.start - position)
        elif segment.marker == JPEG_END:
            return
        if segment.marker == JPEG_SCAN:
            in_header = False
        position = segment.end
        yield _PicturePart(segment.marker, segment.data)
    if in_header:
        yield from repeat(_STRAY_BYTE, len(raw) - position)
