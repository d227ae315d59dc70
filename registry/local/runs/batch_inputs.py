"""From `KEY=VALUES` to the items of a batch."""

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
from .values import Target, find_target

MAX_RUNS = 100_000
MAX_QUEUED = 1000  # for a batch that is put in the queue all at once
_RANGE = re.compile(r"\s*(-?[0-9]{1,20})\.\.(-?[0-9]{1,20})\s*")
# Python 3.11 knows these only where the system lists them.
_ALSO = {"image": (".webp",), "video": (".mkv",), "audio": (".flac", ".m4a", ".ogg")}

Value = str | Path


@dataclass(frozen=True)
class Item:
    name: str  # for its outputs and its messages
    values: dict[str, Any]


def items(app: CheckedApp, each: Mapping[str, str], object_info: Json) -> list[Item]:
    return combined({key: _values(key, text, find_target(app, key, object_info)) for key, text in each.items()})


def listed_items(app: CheckedApp, each: Mapping[str, Sequence[Any]], count: int) -> list[Item]:
    """From lists whose files ComfyUI already has. Each combination comes `count` times, and is named by its labels."""
    _check_count(math.prod(map(len, each.values())) * count, MAX_QUEUED)
    if count < 1:
        raise InvalidApp("count must be at least 1")
    if empty := [key for key, values in each.items() if not values]:
        raise InvalidApp(f'there is no value for "{excerpt(empty[0])}"')
    targets = {key: find_target(app, key, {}) for key in each}

    def name(key: str, value: Any) -> str:
        field = targets[key].field
        return PurePosixPath(str(value)).stem if targets[key].upload else _name(field.label if field else key, value)

    return [
        Item(
            "_".join([*itertools.starmap(name, item.values.items()), *[str(turn)] * (count > 1 or not each)]),
            item.values,
        )
        for item in combined(each)
        for turn in range(1, count + 1)
    ]


def combined(choices: Mapping[str, Sequence[Any]]) -> list[Item]:
    """One for each combination. The last key changes fastest."""
    _check_count(math.prod(map(len, choices.values())))
    combinations = (dict(zip(choices, chosen, strict=True)) for chosen in itertools.product(*choices.values()))
    return [Item("_".join(itertools.starmap(_name, values.items())), values) for values in combinations]


def file_or_name(text: str) -> Value:
    """What is no path here is taken for a file that ComfyUI already has."""
    path = Path(text).expanduser()
    return path if path.is_file() or path.is_absolute() or text.startswith(".") else text


def _values(key: str, text: str, target: Target) -> list[Value]:
    found: list[Value]
    if target.upload:
        found = _files(text, target.upload)
    elif is_number(target.current) and (span := _RANGE.fullmatch(text)):
        first, last = int(span[1]), int(span[2])
        _check_count(abs(last - first) + 1)
        found = list(map(str, range(first, last + 1) if first <= last else range(first, last - 1, -1)))
    else:
        found = list(_listed(text))
    if not found:
        raise InvalidApp(f'"{excerpt(text, 200)}" gives no {target.upload or "value"} for "{excerpt(key)}"')
    return found


def _files(text: str, kind: str) -> list[Value]:
    path = Path(text).expanduser()
    if text and path.is_dir():
        return [file for file in sorted(path.iterdir()) if file.is_file() and _is_of_kind(file.name, kind)]
    if path.is_file():
        return [path]
    if re.search(r"[*?[]", text):
        return [file for file in map(Path, sorted(glob.glob(str(path), recursive=True))) if file.is_file()]  # noqa: PTH207 (it may be absolute)
    return list(map(file_or_name, _listed(text)))


def _is_of_kind(name: str, kind: str) -> bool:
    if name.startswith("."):  # such as the `._` files of macOS
        return False
    guessed = (mimetypes.guess_type(f"file{Path(name).suffix}")[0] or "").partition("/")[0]
    return is_mesh(name) if kind == "3d" else guessed == kind or name.lower().endswith(_ALSO.get(kind, ()))


def _listed(text: str) -> list[str]:
    """Lines count as commas, so that a file of prompts can be given."""
    rows = csv.reader(text.splitlines(keepends=True), skipinitialspace=True)
    return [value for row in rows for value in row if value]


def _name(key: str, value: Any) -> str:
    return value.stem if isinstance(value, Path) else re.sub(r"[/\\]", "-", f"{key}={str(value)[:40]}")


def _check_count(count: int, most: int = MAX_RUNS) -> None:
    if count > most:
        raise InvalidApp(f"a batch has at most {most:,} runs, and this would have {count:,}")
