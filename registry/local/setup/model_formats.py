"""This module tells from a file's own bytes whether it is a whole model, for when no digest can.

It needs only the standard library, since the script for another machine carries it along.
"""

import json
import math
import struct
import zipfile
from pathlib import Path
from typing import IO

_MAX_SAFETENSORS_HEADER = 100_000_000
_GZIP = b"\x1f\x8b"
_ZIP = b"PK\x03\x04"
_GGUF_STRING = 8
_GGUF_ARRAY = 9
_GGUF_VALUE_BYTES = {0: 1, 1: 1, 2: 2, 3: 2, 4: 4, 5: 4, 6: 4, 7: 1, 10: 8, 11: 8, 12: 8}
# By a tensor's type: how many weights a block has, and how many bytes it takes.
_GGUF_BLOCKS = {
    0: (1, 4),  # F32
    1: (1, 2),  # F16
    2: (32, 18),  # Q4_0
    3: (32, 20),  # Q4_1
    6: (32, 22),  # Q5_0
    7: (32, 24),  # Q5_1
    8: (32, 34),  # Q8_0
    10: (256, 84),  # Q2_K
    11: (256, 110),  # Q3_K
    12: (256, 144),  # Q4_K
    13: (256, 176),  # Q5_K
    14: (256, 210),  # Q6_K
    30: (1, 2),  # BF16
}


class NotAModel(Exception):
    """The file is something else than its name says, such as a site's error message."""


class CutShort(Exception):
    """The file begins as a model, and ends too early."""


def check(path: Path, name: str) -> bool:
    """Raise unless the file can be a whole model of that name. Return whether its format vouches for its length."""
    size = path.stat().st_size
    with path.open("rb") as file:
        start = file.read(512)
        if _is_text(start):
            raise NotAModel
        file.seek(0)
        try:
            if name.lower().endswith((".safetensors", ".sft")):
                return _check_safetensors(file, size)
            if name.lower().endswith(".gguf"):
                return _check_gguf(file, size)
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError):
            raise NotAModel from None
    if start.startswith(_GZIP):
        raise NotAModel
    is_archive = start.startswith(_ZIP)  # as PyTorch saves
    if is_archive and not zipfile.is_zipfile(path):
        raise CutShort
    return is_archive


def _is_text(start: bytes) -> bool:
    """Every format of weights has a control character near its start, and no page or message has one."""
    return all(byte >= 32 or byte in b"\t\r\n" for byte in start)


def _check_safetensors(file: IO[bytes], size: int) -> bool:
    header_size = _number(file, "<Q")
    if header_size > _MAX_SAFETENSORS_HEADER:
        raise NotAModel
    if 8 + header_size > size:
        raise CutShort
    tensors = json.loads(file.read(header_size))
    ends = [tensor["data_offsets"][1] for name, tensor in tensors.items() if name != "__metadata__"]
    if 8 + header_size + max(ends, default=0) > size:
        raise CutShort
    return True


def _check_gguf(file: IO[bytes], size: int) -> bool:
    if file.read(4) != b"GGUF":
        raise NotAModel
    if _number(file, "<I") not in (2, 3):  # another version has another layout
        return False
    tensor_count = _number(file, "<Q")
    alignment = 32
    for _ in range(_number(file, "<Q")):
        key = _gguf_string(file, size)
        value_type = _number(file, "<I")
        if key == b"general.alignment":
            alignment = _number(file, "<I")
        else:
            _skip_gguf_values(file, size, value_type, 1)

    data_size = 0
    knows_all_types = True
    for _ in range(tensor_count):
        _gguf_string(file, size)
        shape = [_number(file, "<Q") for _ in range(min(_number(file, "<I"), 8))]
        block = _GGUF_BLOCKS.get(_number(file, "<I"))
        end = _number(file, "<Q")
        if block:
            block_weights, block_bytes = block
            end += math.prod(shape) // block_weights * block_bytes
        else:
            knows_all_types = False
        data_size = max(data_size, end)
    data_start = math.ceil(file.tell() / alignment) * alignment
    if data_size and data_start + data_size > size:
        raise CutShort
    return knows_all_types


def _skip_gguf_values(file: IO[bytes], size: int, value_type: int, count: int) -> None:
    if value_type == _GGUF_STRING:
        for _ in range(count):
            _gguf_string(file, size)
    elif value_type == _GGUF_ARRAY:
        for _ in range(count):
            item_type = _number(file, "<I")
            _skip_gguf_values(file, size, item_type, _number(file, "<Q"))
    else:
        file.seek(_position_after(file, size, count * _GGUF_VALUE_BYTES[value_type]))


def _gguf_string(file: IO[bytes], size: int) -> bytes:
    """Pass over a string, and return its start."""
    length = _number(file, "<Q")
    end = _position_after(file, size, length)
    start = file.read(min(length, 64))
    file.seek(end)
    return start


def _position_after(file: IO[bytes], size: int, length: int) -> int:
    if file.tell() + length > size:
        raise CutShort
    return file.tell() + length


def _number(file: IO[bytes], layout: str) -> int:
    raw = file.read(struct.calcsize(layout))
    if len(raw) < struct.calcsize(layout):
        raise CutShort
    return int(struct.unpack(layout, raw)[0])
