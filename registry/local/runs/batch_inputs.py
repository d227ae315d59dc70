"""The values that a batch varies, such as `--each KEY=VALUES`, are read and combined into its items."""

import csv
import glob
import itertools
import math
import mimetypes
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from ...bundle.errors import InvalidApp
from ...bundle.fields import excerpt, is_number
from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp
from ...comfyui.outputs import is_mesh
from .values import InputTarget, find_target

MAX_RUNS = 100_000
MAX_QUEUED = 1000  # for a batch that is put in the queue all at once
_RANGE = re.compile(r"\s*(-?[0-9]{1,20})\.\.(-?[0-9]{1,20})\s*")
_WILDCARD = re.compile(r"[*?[]")
# Python 3.11 knows these only where the system lists them.
_EXTRA_SUFFIXES = {"image": (".webp",), "video": (".mkv",), "audio": (".flac", ".m4a", ".ogg")}

Value = str | Path


@dataclass(frozen=True)
class BatchItem:
    """A BatchItem is one run of a batch, with its values for the inputs that vary."""

    name: str  # for its outputs and its messages
    values: dict[str, Any]


def items_from_text(app: CheckedApp, each: Mapping[str, str], object_info: Json) -> list[BatchItem]:
    """Return the items for values as they are typed: a list, a range, a folder, or a pattern of files."""
    choices = {}
    for key, text in each.items():
        choices[key] = _parse_values(key, text, find_target(app, key, object_info))
    items = []
    for values in _combinations(choices):
        name = "_".join(_value_name(key, value) for key, value in values.items())
        items.append(BatchItem(name, values))
    return items


def items_from_lists(app: CheckedApp, each: Mapping[str, Sequence[Any]], count: int) -> list[BatchItem]:
    """Return the items for lists whose files ComfyUI already has.

    Each combination comes `count` times, and is named by the form's labels.
    """
    _check_count(_combination_count(each) * count, MAX_QUEUED)
    if count < 1:
        raise InvalidApp("count must be at least 1")
    for key, choices in each.items():
        if not choices:
            raise InvalidApp(f'there is no value for "{excerpt(key)}"')
    targets = {key: find_target(app, key, {}) for key in each}
    is_numbered = count > 1 or not each
    items = []
    for values in _combinations(each):
        names = [_labelled_name(key, value, targets[key]) for key, value in values.items()]
        for number in range(1, count + 1):
            parts = [*names, str(number)] if is_numbered else names
            items.append(BatchItem("_".join(parts), values))
    return items


def file_or_name(text: str) -> Value:
    """Return a path on this machine, or else the text, as the name of a file that ComfyUI already has."""
    path = Path(text).expanduser()
    if path.is_file() or path.is_absolute() or text.startswith("."):
        return path
    return text


def _combinations(choices: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    """Return every combination of the choices. The last key changes fastest."""
    _check_count(_combination_count(choices))
    return [dict(zip(choices, chosen, strict=True)) for chosen in itertools.product(*choices.values())]


def _combination_count(choices: Mapping[str, Sequence[Any]]) -> int:
    return math.prod(len(values) for values in choices.values())


def _check_count(count: int, most: int = MAX_RUNS) -> None:
    if count > most:
        raise InvalidApp(f"a batch has at most {most:,} runs, and this would have {count:,}")


def _parse_values(key: str, text: str, target: InputTarget) -> Sequence[Value]:
    values: Sequence[Value]
    number_range = _RANGE.fullmatch(text)
    if target.upload:
        values = _parse_files(text, target.upload)
    elif number_range and is_number(target.current):
        values = _numbers_between(int(number_range[1]), int(number_range[2]))
    else:
        values = _parse_list(text)
    if not values:
        raise InvalidApp(f'"{excerpt(text, 200)}" gives no {target.upload or "value"} for "{excerpt(key)}"')
    return values


def _numbers_between(first: int, last: int) -> list[str]:
    """Return the numbers from `first` to `last`, upwards or downwards, with both ends."""
    _check_count(abs(last - first) + 1)
    step = 1 if first <= last else -1
    return [str(number) for number in range(first, last + step, step)]


def _parse_files(text: str, kind: str) -> list[Value]:
    """Return the files that a text names, as a folder, a file, a pattern or a list."""
    path = Path(text).expanduser()
    if text and path.is_dir():
        return [file for file in sorted(path.iterdir()) if file.is_file() and _is_of_kind(file.name, kind)]
    if path.is_file():
        return [path]
    if _WILDCARD.search(text):
        matches = sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207 (the pattern may be absolute)
        return [Path(match) for match in matches if Path(match).is_file()]
    return [file_or_name(entry) for entry in _parse_list(text)]


def _is_of_kind(name: str, kind: str) -> bool:
    if name.startswith("."):  # such as the `._` files of macOS
        return False
    if kind == "3d":
        return is_mesh(name)
    media_type, _ = mimetypes.guess_type(f"file{Path(name).suffix}")
    if media_type and media_type.startswith(f"{kind}/"):
        return True
    return name.lower().endswith(_EXTRA_SUFFIXES.get(kind, ()))


def _parse_list(text: str) -> list[str]:
    """Split a text at its commas. Lines count as commas, so that a file of prompts can be given."""
    values: list[str] = []
    for row in csv.reader(text.splitlines(keepends=True), skipinitialspace=True):
        values.extend(value for value in row if value)
    return values


def _value_name(key: str, value: Any) -> str:
    """Return the part of an item's name that stands for one value."""
    if isinstance(value, Path):
        return value.stem
    return re.sub(r"[/\\]", "-", f"{key}={str(value)[:40]}")


def _labelled_name(key: str, value: Any, target: InputTarget) -> str:
    if target.upload:
        return PurePosixPath(str(value)).stem
    label = target.field.label if target.field else key
    return _value_name(label, value)
