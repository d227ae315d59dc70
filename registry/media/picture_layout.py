"""Refuses a picture that is built to keep a decoder busy, by walking its parts before any is decoded."""

import re
import struct
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Literal

from ..bundle.errors import InvalidApp
from ..bundle.limits import MAX_JPEG_SCANS, MAX_PACKED_CHUNKS, MAX_PICTURE_PARTS

_PNG, _JPEG = b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff"
# A marker that has a length, or the end. The others stand alone, or are escapes inside a scan.
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")
_SCAN, _END, _STRAY = b"\xff\xda", b"\xff\xd9", b""
_EXIF = b"Exif\0\0"
_EXIF_SLACK = 256 * 1024  # for a picture whose tags are merely damaged

_Part = tuple[bytes, bytes]


def check_layout(raw: bytes, what: str) -> None:
    walk = _png_chunks if raw.startswith(_PNG) else _jpeg_segments if raw.startswith(_JPEG) else None
    found = list(islice(walk(raw), MAX_PICTURE_PARTS + 1)) if walk else []
    parts = Counter(kind for kind, _ in found)
    if parts[_SCAN] > MAX_JPEG_SCANS:  # each is a pass over the whole picture
        raise InvalidApp(f"{what} is a JPEG of more than {MAX_JPEG_SCANS} scans")
    if parts[b"iCCP"] + parts[b"zTXt"] > MAX_PACKED_CHUNKS:  # each can unpack to a megabyte
        raise InvalidApp(f"{what} has more than {MAX_PACKED_CHUNKS} chunks of compressed metadata")
    if parts.total() > MAX_PICTURE_PARTS:
        raise InvalidApp(f"{what} is made of more than {MAX_PICTURE_PARTS:,} parts")
    # Pillow reads these two as it opens a JPEG.
    check_exif(b"".join(data[6:] for kind, data in found if kind == b"\xff\xe1" and data[:6] == _EXIF), what)
    for index in [data[4:] for kind, data in found if kind == b"\xff\xe2" and data[:4] == b"MPF\0"][-1:]:
        check_exif(index, what)


def check_exif(exif: object, what: str) -> None:
    """Each tag's value is copied out, and any number of tags can name the same bytes."""
    tiff = re.sub(b"^(?:%b)*+" % _EXIF, b"", exif, count=1) if isinstance(exif, bytes) else b""
    order: Literal["little", "big"] = "little" if tiff.startswith(b"II") else "big"
    start = int.from_bytes(tiff[4:8], order) + 2
    tags = tiff[start : start + 12 * int.from_bytes(tiff[start - 2 : start], order)]
    counts = struct.iter_unpack("<4xI4x" if order == "little" else ">4xI4x", tags[: len(tags) // 12 * 12])
    if sum(count for (count,) in counts if count <= len(tiff)) > 2 * len(tiff) + _EXIF_SLACK:
        raise InvalidApp(f"{what} has EXIF tags that claim more bytes than there are")


def _png_chunks(raw: bytes) -> Iterator[_Part]:
    """Their kinds alone. Compressed international text counts as compressed text."""
    position = len(_PNG)
    while (kind := raw[position + 4 : position + 8]) not in (b"", b"IEND"):
        is_packed = kind == b"iTXt" and raw[(flag := raw.find(0, position + 8) + 1) : flag + 1] != b"\0"
        yield b"zTXt" if is_packed else kind, b""
        position += 12 + int.from_bytes(raw[position : position + 4])


def _jpeg_segments(raw: bytes) -> Iterator[_Part]:
    """Marker and data. Before the first scan, Pillow steps over each stray byte as slowly as over a segment."""
    position, in_header = 2, True
    while True:
        found = _MARKER.search(raw, position)
        if in_header:
            yield from ((_STRAY, b"") for _ in range(position, found.start() if found else len(raw)))
        if found is None or (found[0] == _END and not in_header):
            return
        in_header = in_header and found[0] != _SCAN
        position = found.end() + (0 if found[0] == _END else int.from_bytes(raw[found.end() : found.end() + 2]))
        yield found[0], raw[found.end() + 2 : position]
