"""Decimal ids for nodes that have others, such as a subgraph's "74:49": the panel installs no other kind."""

import hashlib
import re
from collections.abc import Iterable

from ..jsonio import Json
from .prompt import is_link

# Fifteen digits stay exact as a JavaScript number, which is how the form names a node.
_DECIMAL = re.compile(r"0*([0-9]{1,15})")
# Far above any id that a canvas hands out, and within a signed 32-bit integer.
_FIRST, _SPAN = 1_000_000_000, 1_000_000_000


def new_ids(prompt: Json, reserved: Iterable[str]) -> dict[str, str]:
    """Map every node id to a decimal one.

    A new id is a hash of the old, so it holds from version to version whatever else changes.
    """
    linked = {value[0] for node in prompt.values() for value in node["inputs"].values() if is_link(value)}
    in_prompt = {*prompt, *linked}
    taken = {*in_prompt, *reserved}
    ids = {}
    for old in sorted(prompt, key=lambda node_id: (not _DECIMAL.fullmatch(node_id), node_id)):
        decimal = _DECIMAL.fullmatch(old)
        keeps_number = decimal and (decimal[1] == old or decimal[1] not in in_prompt)
        ids[old] = new = decimal[1] if decimal and keeps_number else _free_id(old, taken)
        in_prompt.add(new)
        taken.add(new)
    return ids


def renumber(prompt: Json, ids: dict[str, str]) -> Json:
    def rewrite(inputs: Json) -> Json:
        return {
            name: [ids.get(value[0], value[0]), value[1]] if is_link(value) else value for name, value in inputs.items()
        }

    return {ids[old]: {**node, "inputs": rewrite(node["inputs"])} for old, node in prompt.items()}


def _free_id(path: str, taken: set[str]) -> str:
    digest = path.encode(errors="backslashreplace")
    while True:
        digest = hashlib.sha256(digest).digest()
        candidate = str(_FIRST + int.from_bytes(digest[:8]) % _SPAN)
        if candidate not in taken:
            return candidate


def is_assigned(node_id: str) -> bool:
    """Whether it is from the range that `new_ids` hands out."""
    return len(node_id) == 10 and node_id.isdecimal() and _FIRST <= int(node_id) < _FIRST + _SPAN
