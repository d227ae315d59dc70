"""What a finding of reach is, how two versions' findings compare, and how they are told to a user."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, get_args

from ..fields import excerpt
from ..graphs.node_names import name_in_prompt
from ..jsonio import Json
from .core_classes import CORE_CLASSES, PARTNER_CLASSES

ReachKind = Literal["code", "writes", "reads", "network"]

_MAX_WARNINGS = 10
_MAX_WARNING_LENGTH = 400
_ACTIONS: dict[ReachKind, str] = {
    "code": "Runs code",
    "writes": "Writes files",
    "reads": "Reads files",
    "network": "Contacts an address",
}


@dataclass(frozen=True)
class Reach:
    """A reach is one input through which an app does something beyond ComfyUI's own folders."""

    kind: ReachKind
    node: str  # its key in the prompt
    input: str
    value: str | None  # None if it is put together at run time
    class_type: str
    context: str = field(default="", repr=False)  # a digest of what else decides what is done

    @property
    def identity(self) -> str:
        """A digest that two versions share if they would do the same thing, whatever their nodes' numbers."""
        facts = [self.kind, self.class_type, self.input, self.value, self.context]
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()

    def as_json(self) -> Json:
        return {"kind": self.kind, "node": self.node, "input": self.input, "value": self.value}


def added_reach(old: Iterable[Reach], new: Iterable[Reach]) -> list[Reach]:
    """Return the findings of `new` that `old` does not have."""
    known = {reach.identity for reach in old}
    return [reach for reach in new if reach.identity not in known]


def kinds_of(reach: Iterable[Reach]) -> list[ReachKind]:
    """Return each kind that was found once, the gravest first."""
    found = {finding.kind for finding in reach}
    return [kind for kind in get_args(ReachKind) if kind in found]


def describe(reach: Reach, prompt: Json) -> str:
    """Return one line with the node and the whole value, in which every invisible character is spelled out."""
    node = name_in_prompt(reach.node, prompt[reach.node])
    place = f"{_ACTIONS[reach.kind]}: {excerpt(reach.input)} of {node}"
    if reach.value is None:
        return f"{place} is put together at run time"
    return f'{place} is "{_spelled_out(reach.value)}"'


def creator_warnings(reach: list[Reach], prompt: Json) -> list[str]:
    """Return what a publish tells the creator, who may have left a path of their own in by mistake."""
    if not reach:
        return []
    warnings = [
        "This app reaches beyond ComfyUI's own folders, so everyone sees these values and its users must allow them."
    ]
    for finding in reach[:_MAX_WARNINGS]:
        warnings.append(excerpt(describe(finding, prompt), _MAX_WARNING_LENGTH))
    if len(reach) > _MAX_WARNINGS:
        warnings.append(f"It reaches out in {len(reach) - _MAX_WARNINGS:,} more places.")
    return warnings


def _spelled_out(value: str) -> str:
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in value)


def has_only_core_nodes(prompt: Json) -> bool:
    return all(node["class_type"] in CORE_CLASSES for node in prompt.values())


def has_partner_nodes(prompt: Json) -> bool:
    return any(node["class_type"] in PARTNER_CLASSES for node in prompt.values())


def verdict(prompt: Json, reach: list[Reach]) -> str:
    """Return the sentence that sums an app up. It says no more than is known."""
    if reach:
        return "This app reaches beyond ComfyUI's own folders."
    if not has_only_core_nodes(prompt):
        return "This app uses node packs, and nothing was found in its values that reaches beyond ComfyUI."
    if has_partner_nodes(prompt):
        return "This app uses only ComfyUI's own nodes, and stays inside ComfyUI but for what its partner nodes send."
    return "This app uses only ComfyUI's own nodes, and stays inside ComfyUI."
