"""Finds what a creator would not want published, and says where without repeating it."""

import re
from collections.abc import Iterator
from typing import Any

from ..errors import InvalidApp
from ..fields import excerpt
from ..jsonio import Json
from .credentials import credential_in

_HOME_PATH = re.compile(r"(?:[A-Za-z]:[\\/]{1,2}Users[\\/]|(?<![\w.])/(?:Users|home)/)[^\\/]")

_Path = tuple[str, ...]


def check_secrets(parts: Json, creator_key: str | None = None) -> list[str]:
    """Refuse a credential in any of the named `parts`. Returns warnings about personal paths."""
    warnings = []
    for part, value in parts.items():
        for node, path, field, text in _strings(value, part == "prompt"):
            kind = "your creator key" if creator_key and creator_key in text else credential_in(text, field)
            if kind:
                raise InvalidApp(
                    f"{_place(part, node, path, text)} holds what looks like {kind}: "
                    "remove it and publish again, and replace it if it was ever shared"
                )
            if ("Users" in text or "/home/" in text) and _HOME_PATH.search(text):
                place = _place(part, node, path, text)
                warnings.append(f"In {place} is a path in a home folder, which can show a user name.")
    return warnings


def _strings(root: Any, keyed_by_node: bool) -> Iterator[tuple[str | None, _Path, str, str]]:
    """Every key and text value, with its node, its path from there, and the name it goes by."""

    def walk(value: Any, node: str | None, path: _Path, name: str) -> Iterator[tuple[str | None, _Path, str, str]]:
        if isinstance(value, str):
            yield node, path, name, value
        elif isinstance(value, list):
            for index, item in enumerate(value):
                if isinstance(item, str | list | dict):
                    yield from walk(item, node, (*path, str(index)), name)
        elif isinstance(value, dict):
            if "nodeId" in value or path[-2:-1] == ("nodes",):
                node, path = str(value.get("nodeId", value.get("id"))), ()
            for key, item in value.items():
                yield node, path, "", key
                if keyed_by_node and value is root:
                    yield from walk(item, key, (), key)
                elif key == "default" and isinstance(value.get("widget"), str):
                    yield from walk(item, node, (*path, value["widget"], key), value["widget"])
                elif isinstance(item, str | list | dict):
                    yield from walk(item, node, (*path, key), key)

    return walk(root, None, (), "")


def _place(part: str, node: str | None, path: _Path, text: str) -> str:
    def safe(name: str) -> str:
        return "…" if name == text or credential_in(name, "") else excerpt(name)

    steps = path[1:] if part == "prompt" and path[:1] == ("inputs",) else path
    words = [f"the {part}"]
    if node is not None:
        words.append(f"node {safe(node)}")
    if steps:
        words.append(f'field "{".".join(map(safe, steps[:6]))}"')
    return ", ".join(words) + ("," if len(words) > 1 else "")
