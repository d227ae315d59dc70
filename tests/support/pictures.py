"""Pictures taken apart and put together again."""

import struct
import zlib

PNG = b"\x89PNG\r\n\x1a\n"


def chunk(kind, data=b""):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def blank_png(width, height, *more):
    """Of one bit a pixel, with `more` chunks before its data."""
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0))
    rows = zlib.compress(bytes((1 + (width + 7) // 8) * height), 1)
    return b"".join([PNG, header, *more, chunk(b"IDAT", rows), chunk(b"IEND")])


def with_last_scan_repeated(jpeg, times):
    return jpeg[:-2] + jpeg[jpeg.rindex(b"\xff\xda") : -2] * times + jpeg[-2:]


def overlapping_exif(tags, length=30_000):
    """A directory whose tags all name the same bytes."""
    listed = b"".join(struct.pack(">HHII", 999 + n, 7, length, 8) for n in range(tags))
    return b"Exif\0\0MM\0*\0\0\0\x08" + tags.to_bytes(2) + listed + bytes(length)
