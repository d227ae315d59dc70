"""Gives decimal ids to nodes that have others, such as a subgraph's "74:49". The panel installs no other kind."""

import hashlib
import re
from collections.abc import Iterable

from ..jsonio import Json
from .prompt import is_link

# Fifteen digits stay exact as a JavaScript number, which is how the form names a node.
_DECIMAL = re.compile(r"0*([0-9]{1,15})")
# Far above any id that a canvas hands out, and within a signed 32-bit integer.
_FIRST = 1_000_000_000
_SPAN = 1_000_000_000


def new_ids(prompt: Json, reserved: Iterable[str]) -> dict[str, str]:
    """Map every node id to a decimal one.

    A new id is a hash of the old, so it holds from version to version whatever else changes.
    """
    in_prompt = set(prompt)
    for node in prompt.values():
        in_prompt.update(value[0] for value in node["inputs"].values() if is_link(value))
    taken = in_prompt.union(reserved)
    ids = {}
    decimals_first = sorted(prompt, key=lambda node_id: (not _DECIMAL.fullmatch(node_id), node_id))
    for old in decimals_first:
        new = _own_number(old, in_prompt) or _free_id(old, taken)
        ids[old] = new
        in_prompt.add(new)
        taken.add(new)
    return ids


def renumber(prompt: Json, ids: dict[str, str]) -> Json:
    renumbered = {}
    for old, node in prompt.items():
        inputs = dict(node["inputs"])
        for name, value in inputs.items():
            if is_link(value):
                inputs[name] = [ids.get(value[0], value[0]), value[1]]
        renumbered[ids[old]] = {**node, "inputs": inputs}
    return renumbered


def _own_number(node_id: str, in_prompt: set[str]) -> str | None:
    """Return a decimal id without its leading zeros, unless that is another node's."""
    decimal = _DECIMAL.fullmatch(node_id)
    if decimal is None:
        return None
    number = decimal[1]
    if number != node_id and number in in_prompt:
        return None
    return number


def _free_id(path: str, taken: set[str]) -> str:
    digest = path.encode(errors="backslashreplace")
    while True:
        digest = hashlib.sha256(digest).digest()
        candidate = str(_FIRST + int.from_bytes(digest[:8]) % _SPAN)
        if candidate not in taken:
            return candidate


def is_assigned(node_id: str) -> bool:
    """Return whether an id is from the range that `new_ids` hands out."""
    return len(node_id) == 10 and node_id.isdecimal() and _FIRST <= int(node_id) < _FIRST + _SPAN
