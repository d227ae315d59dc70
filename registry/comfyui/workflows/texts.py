"""The frontend expands some text as it queues a prompt: `{a|b}` choices, comments, and tokens in file names."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Any

FILE_NAME = "filename_prefix"  # the widget in which tokens are filled

_TOKEN = re.compile(r"%([^%]+)%")
_DATE_PART = re.compile(r"yyyy|yyy?|([dMhms])\1?")
_DATE_FIELDS = {"y": "year", "M": "month", "d": "day", "h": "hour", "m": "minute", "s": "second"}
_NOT_IN_FILE_NAMES = re.compile(r'[/?<>\\:*|"\x00-\x1f\x7f]')
_MAX_CHOICE_DEPTH = 32  # choices within choices; deeper braces are text


def without_comments(text: str) -> str:
    """Return the text without its `//` and `/* */` comments. A block that is never closed is text."""
    last_closing = text.rfind("*/")
    kept = []
    position = 0
    for opening in re.finditer(r"/(?=[*/])", text):
        start = opening.start()
        if start < position:  # inside the comment before
            continue
        if text.startswith("//", start):
            kept.append(text[position:start])
            line_end = text.find("\n", start)
            position = line_end if line_end >= 0 else len(text)
        elif start + 2 <= last_closing:
            kept.append(text[position:start])
            position = text.index("*/", start + 2) + 2
    kept.append(text[position:])
    return "".join(kept)


def with_choices_made(text: str, choose: Callable[[list[str]], str]) -> str:
    """Return the text without comments, and with each `{a|b}` replaced by the option that `choose` picks."""
    # Each open brace has a list of options, and each option a list of pieces. The whole text is the outermost option.
    whole_text: list[str] = []
    levels = [[whole_text]]

    def add_to_option(piece: str) -> None:
        levels[-1][-1].append(piece)

    def close_brace() -> None:
        options = ["".join(pieces) for pieces in levels.pop()]
        add_to_option(choose(options))

    for piece in re.split(r"(\\.|[{}|])", without_comments(text), flags=re.DOTALL):
        in_braces = len(levels) > 1
        if piece == "{" and len(levels) <= _MAX_CHOICE_DEPTH:
            levels.append([[]])
        elif piece == "|" and in_braces:
            levels[-1].append([])
        elif piece == "}" and in_braces:
            close_brace()
        elif piece in (r"\{", r"\}", r"\|"):
            add_to_option(piece[1])
        else:
            add_to_option(piece)
    while len(levels) > 1:
        close_brace()
    return "".join(whole_text)


def has_choices(text: str) -> bool:
    return bool(re.search(r"\{[^{}|]*\|", text))


def has_tokens(text: str) -> bool:
    """Say whether the text has a `%date:...%` or a `%Node.widget%`."""
    return any(name.startswith("date:") or name.count(".") == 1 for name in _TOKEN.findall(text))


def with_tokens_filled(text: str, now: datetime | None, value_of: Callable[[str, str], Any]) -> str:
    """Return a file name with its tokens filled. `value_of` takes a node's name and a widget's.

    Without `now`, a date is left for ComfyUI to fill.
    """

    def fill(token: re.Match[str]) -> str:
        name, *widgets = token[1].split(".")
        if len(widgets) == 1:
            value = value_of(name, widgets[0])
            if value is not None:
                return _NOT_IN_FILE_NAMES.sub("_", _as_javascript_shows(value))
        elif name.startswith("date:"):
            return _DATE_PART.sub(lambda part: _format_date_part(part[0], now), name.removeprefix("date:"))
        return token[0]

    return _TOKEN.sub(fill, text)


def _format_date_part(pattern: str, now: datetime | None) -> str:
    field = _DATE_FIELDS[pattern[0]]
    if now is None:
        return f"%{field}%"
    if pattern == "yyy":  # the frontend leaves it as it is
        return pattern
    number = str(getattr(now, field))
    if pattern == "yy":
        return number[2:]
    return number.zfill(len(pattern))


def _as_javascript_shows(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return str(value)[:255]


def could_give(typed: str, value: str, widget: str) -> bool:
    """Return False if `value` cannot be an expansion of `typed`, as when only one of them was edited."""
    if widget == FILE_NAME:
        return value.startswith(typed.partition("%")[0])
    # Making choices only drops characters. Each `in` uses the iterator up as far as its match, which keeps the order.
    remaining = iter(typed)
    return all(character in remaining for character in value)
