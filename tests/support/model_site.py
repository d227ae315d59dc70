"""A model site on loopback, which serves ranges and can be told to misbehave."""

import hashlib
import json
import math
import re
import struct


def digest(raw):
    return hashlib.sha256(raw).hexdigest()


def serve_file(raw, cut_after=None, etag='"one"', ranges=True):
    """A route for `mock_server`. Each reply is cut after that many bytes, and `asked` has each request's headers."""

    def answer(handler):
        answer.asked.append(handler.headers)
        wanted = re.fullmatch(r"bytes=(\d+)-", handler.headers.get("range", ""))
        start = int(wanted[1]) if wanted and ranges and handler.headers.get("if-range", etag) == etag else 0
        place = {"content_range": f"bytes {start}-{len(raw) - 1}/{len(raw)}"} if start else {}
        handler.begin(206 if start else 200, content_length=len(raw) - start, etag=etag, **place)
        handler.wfile.write(raw[start:][:cut_after])

    answer.asked = []
    return answer


def redirect(location):
    return lambda handler: handler.reply(b"", 302, location=location)


def tiny_upscaler():
    """Real weights, all zero, in spandrel's Compact layout: it doubles a picture's size."""
    shapes = {"0.weight": [4, 3, 3, 3], "0.bias": [4], "1.weight": [4], "2.weight": [4, 4, 3, 3], "2.bias": [4]}
    shapes |= {"3.weight": [4], "4.weight": [12, 4, 3, 3], "4.bias": [12]}
    header, end = {}, 0
    for name, shape in shapes.items():
        start, end = end, end + 4 * math.prod(shape)
        header[f"body.{name}"] = {"dtype": "F32", "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + bytes(end)
