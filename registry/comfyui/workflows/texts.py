"""The text that the frontend expands as it queues: `{a|b}` choices, comments, and tokens in file names."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Any

FILE_NAME = "filename_prefix"
_TOKEN = re.compile(r"%([^%]+)%")
_DATE_PART = re.compile(r"yyyy|yyy?|([dMhms])\1?")
_FIELDS = {"y": "year", "M": "month", "d": "day", "h": "hour", "m": "minute", "s": "second"}
_DEEPEST = 32  # choices within choices; deeper braces are text


def without_comments(text: str) -> str:
    last_end, kept, start = text.rfind("*/"), [], 0
    for opening in re.finditer(r"/(?=[*/])", text):
        if (at := opening.start()) < start:
            continue
        if text[at + 1] == "/":
            kept.append(text[start:at])
            start = end if (end := text.find("\n", at)) >= 0 else len(text)
        elif at + 2 <= last_end:
            kept.append(text[start:at])
            start = text.index("*/", at + 2) + 2
    return "".join([*kept, text[start:]])


def with_choices_made(text: str, choose: Callable[[list[str]], str]) -> str:
    levels: list[list[list[str]]] = [[[]]]  # for each open brace, its options, each in pieces

    def close() -> None:
        chosen = choose(["".join(option) for option in levels.pop()])
        levels[-1][-1].append(chosen)

    for piece in re.split(r"(\\.|[{}|])", without_comments(text), flags=re.DOTALL):
        if piece == "{" and len(levels) <= _DEEPEST:
            levels.append([[]])
        elif piece == "|" and len(levels) > 1:
            levels[-1].append([])
        elif piece == "}" and len(levels) > 1:
            close()
        else:
            levels[-1][-1].append(piece[1] if piece in (r"\{", r"\}", r"\|") else piece)
    while len(levels) > 1:
        close()
    return "".join(levels[0][0])


def has_choices(text: str) -> bool:
    return bool(re.search(r"\{[^{}|]*\|", text))


def has_tokens(text: str) -> bool:
    return any(name.startswith("date:") or name.count(".") == 1 for name in _TOKEN.findall(text))


def with_tokens_filled(text: str, now: datetime | None, value_of: Callable[[str, str], Any]) -> str:
    """`value_of` takes a node's name and a widget's. Without `now`, a date is left for ComfyUI to fill."""

    def date_part(part: re.Match[str]) -> str:
        field = _FIELDS[part[0][0]]
        if now is None:
            return f"%{field}%"
        number = str(getattr(now, field))
        return {"yy": number[2:], "yyy": part[0]}.get(part[0], number.zfill(len(part[0])))

    def fill(token: re.Match[str]) -> str:
        name, *widgets = token[1].split(".")
        if len(widgets) != 1:
            return _DATE_PART.sub(date_part, name.removeprefix("date:")) if name.startswith("date:") else token[0]
        value = value_of(name, widgets[0])
        return token[0] if value is None else re.sub(r'[/?<>\\:*|"\x00-\x1f\x7f]', "_", _as_javascript_shows(value))

    return _TOKEN.sub(fill, text)


def _as_javascript_shows(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)[:255]


def could_give(typed: str, value: str, widget: str) -> bool:
    """False if `value` cannot be an expansion of `typed`, as when only one of them was edited."""
    if widget == FILE_NAME:
        return value.startswith(typed.partition("%")[0])
    letters = iter(typed)
    return all(letter in letters for letter in value)
