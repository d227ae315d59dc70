"""Reads and writes JSON within limits, and keeps big integers and the order of keys."""

import json
import math
import sys
from itertools import accumulate
from typing import Any

from .errors import InvalidApp
from .limits import MAX_DEPTH, MAX_VALUES
from .surrogates import mend_surrogates

Json = dict[str, Any]

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{},'))
_DEPTH_STEP = {ord("["): 1, ord("{"): 1, ord("]"): -1, ord("}"): -1}


def loads(raw: bytes, what: str, max_depth: int = MAX_DEPTH, max_values: int = MAX_VALUES) -> Any:
    try:
        text = raw.decode(json.detect_encoding(raw))
        check_shape(text.encode(), what, max_depth, max_values)
        return json.loads(text)
    except ValueError as error:
        raise InvalidApp(f"{what} is not valid JSON: {error}") from None


def loads_object(raw: bytes, what: str, max_values: int = MAX_VALUES) -> Json:
    value = loads(raw, what, max_values=max_values)
    if not isinstance(value, dict):
        raise InvalidApp(f"{what} must be a JSON object")
    return value


def dumps(value: Any, what: str = "the app", indent: int | None = None) -> bytes:
    separators = None if indent else (",", ":")
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False, indent=indent, separators=separators)
    except ValueError:
        place = repr("/".join(key[:40] for key in _path_to_nan(value) or ()))
        raise InvalidApp(f"{what} holds NaN or an infinite number at {place}, which JSON cannot carry") from None
    # Half a surrogate pair has no UTF-8 form, and its backslash form is its JSON escape.
    return text.encode(errors="backslashreplace")


def strict(value: Any) -> Any:
    """Return a value that every parser reads: with U+FFFD for half a surrogate pair, and null for a huge number."""
    if isinstance(value, str):
        return mend_surrogates(value)
    if isinstance(value, dict):
        return {strict(key): strict(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(strict, value))
    if isinstance(value, int | float) and not abs(value) <= sys.float_info.max:  # or NaN
        return None
    return value


def _path_to_nan(value: Any) -> list[str] | None:
    if isinstance(value, float):
        return None if math.isfinite(value) else []
    if isinstance(value, list):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        return None
    for key, item in value.items():
        rest = _path_to_nan(item)
        if rest is not None:
            return [str(key), *rest]
    return None


def check_shape(raw: bytes, what: str, max_depth: int = MAX_DEPTH, max_values: int = MAX_VALUES) -> None:
    """Refuse deep or crowded JSON from its punctuation alone, before a parser builds it."""
    crowded = InvalidApp(f"{what} holds more than {max_values:,} JSON values")
    without_escapes = raw.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = without_escapes.translate(None, _NOT_STRUCTURE)
    if marks.count(b'"') > 4 * max_values + 4:
        raise crowded
    outside_strings = b"".join(marks.replace(b'""', b"").split(b'"')[::2])
    if sum(map(outside_strings.count, b"[{,")) > max_values:
        raise crowded
    brackets = outside_strings.replace(b",", b"")[: 2 * max_values]
    depths = accumulate(map(_DEPTH_STEP.__getitem__, brackets))
    if max(depths, default=0) > max_depth:
        raise InvalidApp(f"{what} is nested more than {max_depth} levels deep")


def objects(value: Any) -> list[Json]:
    """Return the objects in what should be a list of them. Workflows are loosely typed in the wild."""
    if not isinstance(value, list):
        return []
    return [item for item in value if isinstance(item, dict)]


def member(value: Any, key: str) -> Json:
    """Return the object under `key`, or an empty one."""
    found = value.get(key) if isinstance(value, dict) else None
    return found if isinstance(found, dict) else {}
