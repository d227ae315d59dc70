"""Finds what a creator would not want published, and says where without repeating it.

Only publishing asks. What is stored or installed already is never scanned again, so stricter rules lock nothing out.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

from ..errors import InvalidApp
from ..fields import excerpt
from ..graphs.node_names import NodeName, name_in_prompt, name_in_workflow, unfolded, with_paths
from ..jsonio import Json, member, objects
from ..limits import MAX_WARNINGS
from . import suspects as wiring
from .credentials import credential_in, is_credential

_HOME_PATH = re.compile(r"(?:[A-Za-z]:[\\/]{1,2}Users[\\/]|(?<![\w.])/(?:Users|home)/)[^\\/]")


@dataclass(frozen=True, slots=True)
class _Place:
    part: str
    node_id: Any = None
    node: Json | None = None
    path: tuple[str, ...] = ()  # from the node, if there is one

    def then(self, *steps: str) -> "_Place":
        return _Place(self.part, self.node_id, self.node, (*self.path, *steps)[:7])


def check_secrets(parts: Json, creator_key: str | None = None) -> list[str]:
    """Refuse a credential in any of the named `parts`. Returns warnings about personal paths."""
    app, homes = _App(parts), dict[tuple[Any, ...], tuple[_Place, str]]()
    kind_in = cache(credential_in)  # most keys and values recur from node to node
    for part, value in parts.items():
        for place, field, text in _strings(value, _Place(part)):
            kind = "your creator key" if creator_key and creator_key in text else kind_in(text, field)
            if kind:
                raise app.refusal(place, text, kind)
            if len(homes) < MAX_WARNINGS and ("Users" in text or "/home/" in text) and _HOME_PATH.search(text):
                homes[part, id(place.node), place.path] = place, text
    for part, suspects in (
        ("prompt", wiring.in_prompt(app.prompt, app.form)),
        ("workflow", wiring.in_workflow(app.workflow, app.prompt)),
    ):
        for found in suspects:
            if is_credential(found.value, found.kind):
                raise app.refusal(_Place(part, found.node_id, found.node, (found.field,)), found.value, "a credential")
    return [
        f"In {app.describe(*home)} is a path in a home folder, which can show a user name." for home in homes.values()
    ]


def _strings(root: Any, start: _Place) -> Iterator[tuple[_Place, str, str]]:
    """Every key and text value that is long enough to matter, with its place and the name that it goes by."""

    def walk(value: Any, place: _Place, name: str, is_node: bool = False) -> Iterator[tuple[_Place, str, str]]:
        if isinstance(value, str):
            yield place, name, value
        elif isinstance(value, list):
            for index, item in enumerate(value):
                if _may_hold_one(item):
                    yield from walk(item, place.then(str(index)), name, is_node=name == "nodes")
        elif isinstance(value, dict):
            if is_node or "nodeId" in value:
                place = _Place(place.part, value.get("nodeId", value.get("id")), value)
            for key, item in value.items():
                if _may_hold_one(key):
                    yield place, "", key
                if not _may_hold_one(item):
                    continue
                if value is root and start.part == "prompt":
                    yield from walk(item, _Place("prompt", key, item if isinstance(item, dict) else {}), key)
                elif key == "default" and isinstance(widget := value.get("widget"), str):
                    yield from walk(item, place.then(widget, key), widget)
                else:
                    yield from walk(item, place.then(key), name if key == "__value__" else key)

    return walk(root, start, "")


def _may_hold_one(value: Any) -> bool:
    return len(value) >= 6 if isinstance(value, str) else isinstance(value, list | dict) and bool(value)


class _App:
    """The unchecked parts, as far as they are needed to name a place."""

    def __init__(self, parts: Json) -> None:
        self.prompt, self.workflow, manifest = (member(parts, part) for part in ("prompt", "workflow", "manifest"))
        self.form = member(manifest, "app_mode") or member(manifest, "appMode")

    def refusal(self, place: _Place, text: str, kind: str) -> InvalidApp:
        return InvalidApp(
            f"{self.describe(place, text)} holds what looks like {kind}: "
            "remove it and publish again, and replace it if it was ever shared"
        )

    def describe(self, place: _Place, text: str) -> str:
        def safe(name: str) -> str:
            start = name[:600]  # more than is shown, and bounded however long the name is
            repeats = start == text[:600] or (len(text) <= 600 and any(w in start for w in text.split() if len(w) > 5))
            return "…" if repeats or credential_in(start, "") else excerpt(start)

        steps = place.path[1:] if place.part == "prompt" and place.path[:1] == ("inputs",) else place.path
        words = [f"the {place.part}"]
        if place.node is not None:
            name = self._name(place, place.node)
            class_type = None if name.class_type == "unknown" else safe(name.class_type)
            called = f'"{safe(name.title)}" ({class_type or "?"})' if name.title else class_type
            words += filter(None, [called and f"in {called}", name.id and f"node {safe(name.id)}"])
        if steps:
            label = self._labels.get((str(place.node_id), steps[0])) if place.part != "workflow" else None
            on_form = f' ("{safe(label)}" on the form)' if isinstance(label, str) and label != steps[0] else ""
            words.append(f'field "{".".join(map(safe, steps[:6]))}"{on_form}')
        return ", ".join(words) + ("," if len(words) > 1 else "")

    def _name(self, place: _Place, node: Json) -> NodeName:
        node_id = str(place.node_id)
        if place.part == "workflow":
            return name_in_workflow(self._paths.get(id(node), node_id), node)
        name = name_in_prompt(node_id, member(self._noted, node_id))
        return replace(name, id=node_id) if name.id is None and name.class_type == "unknown" else name

    @cached_property
    def _noted(self) -> Json:
        return with_paths(self.prompt, self.workflow)

    @cached_property
    def _paths(self) -> dict[int, str]:
        return {id(node): path for path, node in reversed(list(unfolded(self.workflow)))}

    @cached_property
    def _labels(self) -> dict[tuple[str, str], Any]:
        inputs = objects(self.form.get("inputs"))
        return {(str(item.get("nodeId")), str(item.get("widget"))): item.get("label") for item in inputs}
