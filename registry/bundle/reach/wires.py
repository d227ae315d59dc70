"""Says what an input holds, and what arrives on a wire. Each node is visited once, however many it feeds."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any

from ..graphs.each_run import behaviour
from ..jsonio import Json
from . import spellings
from .findings import ReachKind
from .judge import Text, judge
from .known_inputs import NUMBER_HOLDERS, TEXT_CLASSES, TEXT_HOLDERS
from .roles import Role


@dataclass(frozen=True)
class Source:
    """A source is what can be known of a node's output before a run."""

    texts: tuple[Text, ...] | None = None  # None if its output is made at run time
    may_be_text: bool = False  # its class is known to make text or to pass it on
    hint: ReachKind | None = None  # what one of the pieces that it is made of looks like


_UNKNOWN = Source()


def digest_of(facts: Any) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def unwrapped(value: Any) -> Any:
    """Return a value without the wrapping that ComfyUI takes off. It does so each time that it checks the node."""
    while isinstance(value, dict) and "__value__" in value:
        value = value["__value__"]
    return value


def wired_from(value: Any) -> str | None:
    """Return the node that a value is a wire from. ComfyUI also follows a wrapped one, and slot `false`."""
    value = unwrapped(value)
    is_pair = isinstance(value, list) and len(value) == 2
    if is_pair and isinstance(value[0], str) and isinstance(value[1], int | float):
        return value[0]
    return None


def texts_in(node: Json, name: str) -> Iterator[tuple[str | None, Text]]:
    """Yield each text in an input, at any depth, with the key that it is under. A run may expand a recorded one."""
    value = node["inputs"][name]
    if isinstance(value, str):
        recorded = behaviour(node, name)
        for text in (value, recorded.text):
            if text is not None:
                yield None, Text(text, recorded.dynamic and spellings.has_choices_or_comments(text))
        return

    pending: list[tuple[str | None, Any]] = [(None, value)]
    while pending:
        key, item = pending.pop()
        if isinstance(item, str):
            yield key, Text(item)
        elif isinstance(item, dict):
            pending.extend(reversed(item.items()))
        elif isinstance(item, list):
            pending.extend((key, element) for element in reversed(item))


class Wires:
    """The wires of one prompt."""

    def __init__(self, prompt: Json) -> None:
        self._prompt = prompt
        self._sources: dict[str, Source] = {}
        self._digests: dict[str, str] | None = None  # most prompts reach nowhere, and need none
        for node_id in self._feeders_first():
            self._sources[node_id] = self._read(prompt[node_id])

    @cached_property
    def prompt_digest(self) -> str:
        return digest_of(self._prompt)

    def source_of(self, value: Any) -> Source | None:
        """Return what feeds an input that has this value, or None if it is no wire from a node of the prompt."""
        node_id = wired_from(value)
        if node_id not in self._prompt:
            return None
        return self._sources.get(node_id) or _UNKNOWN

    def facts_of(self, node: Json, name: str) -> Any:
        """Return all that decides an input's value, without the numbers of any nodes."""
        value = node["inputs"][name]
        feeder = wired_from(value)
        if feeder is not None and feeder in self._prompt:
            return ["wire", self._digest_of_node(feeder), unwrapped(value)[1]]
        recorded = behaviour(node, name)
        return ["value", value, recorded.text, recorded.dynamic]

    def _digest_of_node(self, wanted: str) -> str:
        """Return the digest of a node and all that feeds it."""
        if self._digests is None:
            self._digests = {}
            for node_id in self._sources:  # feeders first, so each finds the digests that it needs
                node = self._prompt[node_id]
                facts = {name: self.facts_of(node, name) for name in node["inputs"]}
                self._digests[node_id] = digest_of([node["class_type"], facts])
        return self._digests.get(wanted) or self.prompt_digest

    def _feeders_first(self) -> Iterator[str]:
        """Yield each node after those that feed it, leaving out those that a loop feeds."""
        order: TopologicalSorter[str] = TopologicalSorter()
        for node_id, node in self._prompt.items():
            feeders = map(wired_from, node["inputs"].values())
            order.add(node_id, *(feeder for feeder in feeders if feeder and feeder in self._prompt))
        with suppress(CycleError):  # the sorter still gives all that it can
            order.prepare()
        while ready := order.get_ready():
            yield from ready
            order.done(*ready)

    def _read(self, node: Json) -> Source:
        class_type = node["class_type"]
        if class_type in NUMBER_HOLDERS and isinstance(node["inputs"].get("value"), int | float):
            return Source(texts=())
        if class_type not in TEXT_CLASSES:
            return _UNKNOWN
        return Source(self._held_texts(node), may_be_text=True, hint=self._hint(node))

    def _held_texts(self, node: Json) -> tuple[Text, ...] | None:
        name = TEXT_HOLDERS.get(node["class_type"])
        if name is None or name not in node["inputs"]:
            return None
        value = node["inputs"][name]
        source = self.source_of(value)
        if source:
            return source.texts
        if not isinstance(unwrapped(value), str):  # ComfyUI makes text of it in its own way
            return None
        if isinstance(value, dict):
            return (Text(unwrapped(value)),)
        return tuple(text for _, text in texts_in(node, name))

    def _hint(self, node: Json) -> ReachKind | None:
        for name, value in node["inputs"].items():
            source = self.source_of(value)
            if source:
                kinds = [source.hint]
            else:
                kinds = [judge(text, Role.PROSE, is_written=False) for _, text in texts_in(node, name)]
            for kind in kinds:
                if kind:
                    return kind
        return None
