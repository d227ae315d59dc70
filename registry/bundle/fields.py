"""Reads single fields. Each reader takes an untrusted value, and the name to blame for it."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from .errors import InvalidApp
from .jsonio import Json
from .limits import MAX_VERSION
from .surrogates import mend_surrogates

UUID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
DIGEST = re.compile("[0-9a-f]{64}")
CREATOR_KEY = re.compile(r"[0-9a-f]{64}")
_WITH_VERSION = re.compile(r"(?P<name>.+)@v?(?P<version>[0-9]{1,10})")

# Controls, and the direction overrides that make text read as something else.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")
_BREAK = re.compile("[\t\n\u2028\u2029]+")


def printable(value: str) -> str:
    """Return text that Postgres, XML and a terminal all take as text."""
    return _CONTROL.sub("", mend_surrogates(value))


def one_line(value: str) -> str:
    return _BREAK.sub(" ", printable(value)).strip()


def caseless(name: str) -> str:
    """Return a name as names are compared. macOS spells a file name's accents as separate characters."""
    return unicodedata.normalize("NFC", name.casefold())


def distinct(names: Iterable[str]) -> list[str]:
    """Return the names in order, with a number added to each repeat: `text`, `text_2`."""
    wanted = list(names)
    reserved = set(wanted)
    last_number: dict[str, int] = {}
    result = []
    for name in wanted:
        candidate = name
        while name in last_number and candidate in reserved:
            last_number[name] += 1
            candidate = f"{name}_{last_number[name]}"
        last_number.setdefault(name, 1)
        reserved.add(candidate)
        result.append(candidate)
    return result


def excerpt(value: Any, limit: int = 60) -> str:
    """Return a user's value, short enough to stand in a sentence."""
    shown = one_line(str(value)[: limit + 1])
    return shown if len(shown) <= limit else shown[:limit] + "…"


def text(value: Any, name: str, limit: int) -> str:
    return printable(_string(value, name)[:limit])


def line(value: Any, name: str, limit: int) -> str:
    return one_line(_string(value, name).strip()[:limit])


def flag(value: Any, name: str) -> bool:
    if value not in (None, True, False):
        raise InvalidApp(f"{name} must be true or false")
    return bool(value)


def optional_flag(value: Any, name: str) -> bool | None:
    return None if value is None else flag(value, name)


def mapping(value: Any, name: str) -> Json:
    if value is not None and not isinstance(value, dict):
        raise InvalidApp(f"{name} must be an object")
    return value or {}


def sequence(value: Any, name: str, limit: int) -> list[Any]:
    if value is not None and not isinstance(value, list):
        raise InvalidApp(f"{name} must be a list")
    if value and len(value) > limit:
        raise InvalidApp(f"{name} has more than {limit:,} entries")
    return value or []


def app_id(value: Any, name: str = "the app id") -> str:
    if not isinstance(value, str) or not UUID.fullmatch(value):
        raise InvalidApp(f"{name} must be a UUID, such as 123e4567-e89b-42d3-a456-426614174000")
    return value.lower()


def version(value: Any, name: str) -> int:
    if value is None:
        return 1
    if not is_number(value) or value > MAX_VERSION or value % 1 != 0:
        raise InvalidApp(f"{name} must be a whole number up to {MAX_VERSION:,}")
    return max(int(value), 1)


def split_version(ref: str) -> tuple[str, int | None]:
    """Return the id or slug of a REF, and its version if it ends in @version."""
    ref = ref.strip()
    match = _WITH_VERSION.fullmatch(ref)
    if match is None:
        return ref, None
    return match["name"], int(match["version"])


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _string(value: Any, name: str) -> str:
    if value is not None and not isinstance(value, str):
        raise InvalidApp(f"{name} must be text")
    return value or ""
