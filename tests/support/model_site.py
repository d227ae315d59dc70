"""A model site on loopback, which serves ranges and can be told to misbehave."""

import hashlib
import io
import json
import math
import re
import struct
import zipfile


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


def serve_hub_file(raw):
    """A route that answers as Hugging Face does: a HEAD gets the digest and the size, on a redirect."""
    file = serve_file(raw)

    def answer(handler):
        if handler.command != "HEAD":
            file(handler)
            return
        handler.begin(302, location="/cdn", x_linked_etag=f'"{digest(raw)}"', x_linked_size=len(raw), content_length=0)

    return answer


def weights(name, data=bytes(64)):
    """A well-formed file for the ending of `name`, with one tensor that holds `data`."""
    if name.endswith((".safetensors", ".sft")):
        header = json.dumps({"w": {"dtype": "U8", "shape": [len(data)], "data_offsets": [0, len(data)]}}).encode()
        return struct.pack("<Q", len(header)) + header + data
    if name.endswith(".gguf"):
        header = b"GGUF" + struct.pack("<IQQ", 3, 1, 1)
        header += struct.pack("<Q4sIIQQ2s", 4, b"tags", 9, 8, 1, 2, b"hi")  # an array of one string
        header += struct.pack("<Q1sIQIQ", 1, b"w", 1, len(data) // 2, 1, 0)  # a vector of F16
        return header + bytes(-len(header) % 32) + data
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as file:
        file.writestr(zipfile.ZipInfo("model/data/0"), data)
    return archive.getvalue()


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
