"""Reads from a prompt's links which nodes run, in what order, and what each text is for."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

from ...bundle.graphs.prompt import is_link
from ...bundle.jsonio import Json
from ...comfyui.definitions import node_specs

TextUse = Literal["prompt", "negative", "system", "selection"]

_USES: dict[str, TextUse] = {
    "positive": "prompt",
    "positive_prompt": "prompt",
    "prompt_text": "prompt",
    "cond1": "prompt",
    "negative": "negative",
    "negative_prompt": "negative",
    "system_prompt": "system",
    "instructions": "system",
}
_PROMPT_OF_EITHER_SIDE = ("prompt", "conditioning")  # it is the positive one unless an input further on says otherwise
_MOST_TARGETS = 32
_MOST_STEPS = 100  # links, on the way from one text


class Flow:
    """A Flow is the same for a graph however its nodes and inputs were ordered in the file."""

    def __init__(self, prompt: Json, object_info: Json, outputs: list[str]) -> None:
        self._prompt = prompt
        self._object_info = object_info
        self._places: dict[str, int] = {}
        self._visit(sorted(outputs, key=natural_key))
        self._running = set(self._places)
        self._visit(sorted(prompt, key=natural_key))
        if self._running <= set(outputs):  # nothing is linked to them, so the links cannot tell what counts
            self._running = set(prompt)

        self._targets: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for node_id in self._places:
            if prompt[node_id]["class_type"] == "ConditioningZeroOut":  # it passes on nothing
                continue
            for name, origin_id in self._links_into(node_id):
                self._targets[origin_id].append((node_id, name))

    def place(self, node_id: str) -> int:
        """Return a node's place: after what it takes, and the node of a first input before that of a second."""
        return self._places[node_id]

    def counts(self, node_id: str, widget: str) -> bool:
        """Say whether an input has a part in the outputs, as the switches are set."""
        return node_id in self._running and widget != self._switched_off(node_id)

    def targets(self, node_id: str) -> list[tuple[str, str]]:
        """Return the first nodes and inputs that a node feeds."""
        return self._targets[node_id][:_MOST_TARGETS]

    def use_of(self, node_id: str, widget: str) -> TextUse | None:
        """Return what a text is for, by its own name or by those of the inputs that it reaches."""
        uses = set()
        passed = set()
        pending = [(node_id, widget)]
        seen: set[str] = set()
        for _ in range(_MOST_STEPS):
            if not pending:
                break
            target_id, name = pending.pop()
            name = last_part(name)
            passed.add(name)
            if name in _USES:
                uses.add(_USES[name])
            elif self._prompt[target_id]["class_type"].startswith("SAM3"):
                uses.add("selection")
            elif target_id not in seen and not _is_media_input(name):
                seen.add(target_id)
                pending += self.targets(target_id)
        order: tuple[TextUse, ...] = ("prompt", "negative", "system", "selection")
        for use in order:
            if use in uses:
                return use
        if passed.intersection(_PROMPT_OF_EITHER_SIDE):
            return "prompt"
        return None

    def _visit(self, node_ids: list[str]) -> None:
        entered = set(self._places)
        pending = [(node_id, False) for node_id in reversed(node_ids)]
        while pending:
            node_id, has_its_inputs = pending.pop()
            if has_its_inputs:
                self._places[node_id] = len(self._places)
            elif node_id not in entered:
                entered.add(node_id)
                pending.append((node_id, True))
                unused = self._switched_off(node_id)
                origins = [origin_id for name, origin_id in self._links_into(node_id) if name != unused]
                pending += [(origin_id, False) for origin_id in reversed(origins)]

    def _links_into(self, node_id: str) -> Iterator[tuple[str, str]]:
        """Yield each linked input's name and origin, in the order in which the node's class declares them."""
        node = self._prompt[node_id]
        linked = [name for name, value in node["inputs"].items() if is_link(value) and value[0] in self._prompt]
        declared = {name: index for index, name in enumerate(node_specs(self._object_info, node))}

        def position(name: str) -> tuple[int, list[tuple[int, str]]]:
            group = name.rpartition(".")[0]  # "images.image2" is declared as "images"
            return declared.get(name, declared.get(group, len(declared))), natural_key(name)

        if declared:
            linked.sort(key=position)
        for name in linked:
            yield name, node["inputs"][name][0]

    def _switched_off(self, node_id: str) -> str | None:
        """Return the input of a Switch that is not taken, if that is known before the run."""
        node = self._prompt[node_id]
        if node["class_type"] != "ComfySwitchNode":
            return None
        switch = node["inputs"].get("switch")
        if is_link(switch) and self._prompt.get(switch[0], {}).get("class_type") == "PrimitiveBoolean":
            switch = self._prompt[switch[0]]["inputs"].get("value")
        if not isinstance(switch, bool):
            return None
        return "on_false" if switch else "on_true"


def last_part(name: str) -> str:
    """Return an input's own name, without the dynamic combos before it: "prompt" of "model.prompt"."""
    return name.rpartition(".")[2] or name


def natural_key(text: str) -> list[tuple[int, str]]:
    """Return a key that sorts "image2" before "image10"."""
    return [(len(part), part) if part.isdecimal() else (0, part) for part in re.split(r"(\d+)", text)]


def _is_media_input(name: str) -> bool:
    """A text that has become a picture has done its work."""
    return bool(re.search("image|video|audio|frame|mask|samples", name))
