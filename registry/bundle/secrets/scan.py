"""Finds what a creator would not want published, and says where it is without repeating it.

Only a publish is scanned. What is stored or installed never is, so stricter rules lock nothing out.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ..errors import InvalidApp
from ..fields import excerpt
from ..graphs.node_names import NodeName, name_in_prompt, name_in_workflow, unfolded_nodes, with_paths
from ..jsonio import Json, member
from ..limits import MAX_WARNINGS
from .credentials import credential_in, is_credential
from .suspects import form_labels, suspects_in_prompt, suspects_in_workflow

_HOME_PATH = re.compile(r"(?:[A-Za-z]:[\\/]{1,2}Users[\\/]|(?<![\w.])/(?:Users|home)/)[^\\/]")
_LONGEST_NAME = 600  # more than a message shows of one
_DEEPEST_PATH = 7  # likewise
_CONTAINERS = (list, dict)

# The walk keeps a place as these plain tuples, since few of its many places are ever named.
_Owner = tuple[str, Any, Json | None]  # the part, and a node's id and the node
_Path = tuple[str | int, ...]
_Visitor = Callable[[str, str, _Owner, _Path], None]  # takes a text, the name that it goes by, and its place


@dataclass(frozen=True, slots=True)
class _Place:
    """A place is where a text stands in an app."""

    part: str
    node_id: Any = None
    node: Json | None = None
    path: tuple[str, ...] = ()  # from the node, if there is one

    @classmethod
    def of(cls, owner: _Owner, path: _Path) -> "_Place":
        return cls(*owner, tuple(map(str, path[:_DEEPEST_PATH])))


def check_secrets(parts: Json, creator_key: str | None = None) -> list[str]:
    """Refuse a credential in any of the named `parts`. Return warnings about personal paths."""
    app = _UncheckedApp(parts)
    home_paths: dict[tuple[Any, ...], tuple[_Place, str]] = {}
    harmless: set[tuple[str, str]] = set()  # most keys and values recur from node to node

    def check(text: str, field: str, owner: _Owner, path: _Path) -> None:
        if (text, field) in harmless:
            return
        if creator_key and creator_key in text:
            raise app.refusal(_Place.of(owner, path), text, "your creator key")
        kind = credential_in(text, field)
        if kind:
            raise app.refusal(_Place.of(owner, path), text, kind)
        if len(home_paths) < MAX_WARNINGS and _has_home_path(text):
            place = _Place.of(owner, path)
            home_paths[place.part, id(place.node), place.path] = place, text
        else:
            harmless.add((text, field))

    for part, value in parts.items():
        _visit_texts(value, part, check)

    suspects_by_part = {
        "prompt": suspects_in_prompt(app.prompt, app.form),
        "workflow": suspects_in_workflow(app.workflow, app.prompt),
    }
    for part, suspects in suspects_by_part.items():
        for suspect in suspects:
            if is_credential(suspect.value, suspect.kind):
                place = _Place(part, suspect.node_id, suspect.node, (suspect.field,))
                raise app.refusal(place, suspect.value, "a credential")

    places = [app.describe(place, text) for place, text in home_paths.values()]
    return [f"In {place} is a path in a home folder, which can show a user name." for place in places]


def _has_home_path(text: str) -> bool:
    if "Users" not in text and "/home/" not in text:  # which is much quicker than the pattern
        return False
    return bool(_HOME_PATH.search(text))


def _visit_texts(root: Any, part: str, visit: _Visitor) -> None:
    """Visit every key and text that is long enough to matter."""

    def walk(value: Any, owner: _Owner, path: _Path, name: str, is_node: bool = False) -> None:
        if isinstance(value, str):
            visit(value, name, owner, path)
            return
        if len(path) > _DEEPEST_PATH:
            path = path[:_DEEPEST_PATH]
        if isinstance(value, list):
            for index, item in enumerate(value):
                if _may_hold_a_secret(item):
                    walk(item, owner, (*path, index), name, is_node=name == "nodes")
            return
        if not isinstance(value, dict):
            return
        if is_node or "nodeId" in value:
            owner = (part, value.get("nodeId", value.get("id")), value)
            path = ()
        for key, item in value.items():
            if _may_hold_a_secret(key):
                visit(key, "", owner, path)
            if not _may_hold_a_secret(item):
                continue
            if value is root and part == "prompt":
                node = item if isinstance(item, dict) else {}
                walk(item, (part, key, node), (), key)
            elif key == "default" and isinstance(value.get("widget"), str):
                walk(item, owner, (*path, value["widget"], key), value["widget"])
            elif key == "__value__":  # which only wraps a list
                walk(item, owner, (*path, key), name)
            else:
                walk(item, owner, (*path, key), key)

    walk(root, (part, None, None), (), "")


def _may_hold_a_secret(value: Any) -> bool:
    if isinstance(value, str):
        return len(value) >= 6
    return isinstance(value, _CONTAINERS) and bool(value)


class _UncheckedApp:
    """This holds an app's parts as they were sent, and names places in them."""

    def __init__(self, parts: Json) -> None:
        self.prompt = member(parts, "prompt")
        self.workflow = member(parts, "workflow")
        manifest = member(parts, "manifest")
        self.form = member(manifest, "app_mode") or member(manifest, "appMode")

    def refusal(self, place: _Place, secret: str, kind: str) -> InvalidApp:
        return InvalidApp(
            f"{self.describe(place, secret)} holds what looks like {kind}: "
            "remove it and publish again, and replace it if it was ever shared"
        )

    def describe(self, place: _Place, secret: str) -> str:
        words = [f"the {place.part}"]
        if place.node is not None:
            words += _describe_node(self._name_of(place, place.node), secret)
        steps = place.path
        if place.part == "prompt" and steps[:1] == ("inputs",):
            steps = steps[1:]
        if steps:
            words.append(self._describe_field(place, steps, secret))
        if len(words) == 1:
            return words[0]
        return ", ".join(words) + ","

    def _describe_field(self, place: _Place, steps: tuple[str, ...], secret: str) -> str:
        path = ".".join(_safe(step, secret) for step in steps[:6])
        label = self._labels.get((str(place.node_id), steps[0]))
        if place.part != "workflow" and isinstance(label, str) and label != steps[0]:
            return f'field "{path}" ("{_safe(label, secret)}" on the form)'
        return f'field "{path}"'

    def _name_of(self, place: _Place, node: Json) -> NodeName:
        node_id = str(place.node_id)
        if place.part == "workflow":
            return name_in_workflow(self._paths.get(id(node), node_id), node)
        name = name_in_prompt(node_id, member(self._prompt_with_paths, node_id))
        if name.id is None and name.class_type == "unknown":
            return replace(name, id=node_id)
        return name

    @cached_property
    def _prompt_with_paths(self) -> Json:
        return with_paths(self.prompt, self.workflow)

    @cached_property
    def _paths(self) -> dict[int, str]:
        """The first path of each saved node, by the node's identity."""
        paths: dict[int, str] = {}
        for path, node in unfolded_nodes(self.workflow):
            paths.setdefault(id(node), path)
        return paths

    @cached_property
    def _labels(self) -> dict[tuple[str, str], Any]:
        return form_labels(self.form)


def _describe_node(name: NodeName, secret: str) -> list[str]:
    words = []
    class_type = "" if name.class_type == "unknown" else _safe(name.class_type, secret)
    if name.title:
        words.append(f'in "{_safe(name.title, secret)}" ({class_type or "?"})')
    elif class_type:
        words.append(f"in {class_type}")
    if name.id:
        words.append(f"node {_safe(name.id, secret)}")
    return words


def _safe(name: str, secret: str) -> str:
    """Return a name for a message, or an ellipsis if it would repeat this secret or show another."""
    start = name[:_LONGEST_NAME]
    if start == secret[:_LONGEST_NAME] or credential_in(start, ""):
        return "…"
    if len(secret) <= _LONGEST_NAME and any(len(word) > 5 and word in start for word in secret.split()):
        return "…"
    return excerpt(start)
