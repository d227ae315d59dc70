"""What ComfyUI's /object_info says about a node class's inputs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..bundle.fields import is_number
from ..bundle.graphs.prompt import is_link
from ..bundle.jsonio import Json, member, objects

DYNAMIC_COMBO, AUTOGROW = "COMFY_DYNAMICCOMBO_V3", "COMFY_AUTOGROW_V3"
_WIDGET_TYPES = {"INT", "FLOAT", "STRING", "BOOLEAN", "COMBO", "COLOR", DYNAMIC_COMBO}
_BLANK = {"INT": 0, "FLOAT": 0, "STRING": "", "BOOLEAN": False}
_UPLOADS = {"image_upload": "image", "animated_image_upload": "image", "video_upload": "video"}
_UPLOADS |= {"audio_upload": "audio", "file_upload": "file"}
_ACCOUNT_INPUTS = ("AUTH_TOKEN_COMFY_ORG", "API_KEY_COMFY_ORG")


@dataclass(frozen=True)
class Spec:
    name: str
    type: str
    options: Json
    required: bool

    @property
    def is_widget(self) -> bool:
        return not self.options.get("forceInput") and (
            self.type in _WIDGET_TYPES or bool(self.options.get("socketless"))
        )

    @property
    def choices(self) -> list[Any] | None:
        """None if there is no fixed list, as for a combo that the frontend fills."""
        listed = self.options.get("options")
        if self.type == DYNAMIC_COMBO:
            return [option.get("key") for option in objects(listed)]
        fixed = self.type == "COMBO" and isinstance(listed, list) and not self.options.get("remote")
        return listed if fixed and not self.options.get("multiselect") else None

    @property
    def default(self) -> Any:
        """What a new node on the canvas has."""
        return self.options.get("default", self.choices[0] if self.choices else _BLANK.get(self.type))

    @property
    def upload(self) -> str | None:
        return next((kind for flag, kind in _UPLOADS.items() if self.options.get(flag)), None)

    def takes(self, value: Any) -> bool:
        """As far as its choices and bounds go."""
        if is_number(value) and not self.choices:
            return bool(self.options.get("min", value) <= value <= self.options.get("max", value))
        return is_link(value) or not self.choices or value in self.choices

    def branch(self, value: Any) -> list["Spec"]:
        """The further inputs that a dynamic combo has at this value."""
        chosen = [option for option in objects(self.options.get("options")) if option.get("key") == value]
        return _specs(member(chosen[0], "inputs"), {}, f"{self.name}.") if self.type == DYNAMIC_COMBO and chosen else []


def class_specs(node_class: Json) -> list[Spec]:
    return _specs(member(node_class, "input"), member(node_class, "input_order"), "")


def node_specs(object_info: Json, node: Json) -> dict[str, Spec]:
    """A prompt node's declared inputs, with those that its dynamic combos add."""

    def expand(specs: list[Spec]) -> Iterator[Spec]:
        for spec in specs:
            yield spec
            yield from expand(spec.branch(node["inputs"].get(spec.name)))

    return {spec.name: spec for spec in expand(class_specs(member(object_info, node["class_type"])))}


def account_inputs(node_class: Json) -> set[str]:
    """What it asks for of the user's Comfy account, by the names in a request's `extra_data`."""
    declared = member(member(node_class, "input"), "hidden").values()
    return {name.lower() for name in _ACCOUNT_INPUTS if name in declared or [name] in declared}


def runnable_choices(spec: Spec, node: Json, as_it_is: bool = False) -> list[Any] | None:
    """Without a dynamic combo's choices that need another link or, for the prompt `as_it_is`, another value."""

    def is_met(inner: Spec) -> bool:
        if inner.name in node["inputs"]:
            return not as_it_is or inner.takes(node["inputs"][inner.name])
        return not inner.required or inner.type == AUTOGROW or (inner.is_widget and not as_it_is)

    if spec.type != DYNAMIC_COMBO:
        return spec.choices
    current = node["inputs"].get(spec.name)
    return [choice for choice in spec.choices or () if choice == current or all(map(is_met, spec.branch(choice)))]


def custom_choices(node: Json, widget: str) -> list[Any]:
    """A Custom Combo's choices are its author's, and are among its own inputs. The canvas keeps an empty one last."""
    if (node["class_type"], widget) != ("CustomCombo", "choice"):
        return []
    options = (node["inputs"].get(f"option{number}") for number in range(1, len(node["inputs"])))
    return [option for option in options if isinstance(option, str) and option]


def needed_nodes(prompt: Json, object_info: Json) -> list[str]:
    """The nodes that an output depends on. ComfyUI neither checks nor runs the others."""
    pending = [
        node_id
        for node_id, node in prompt.items()
        if node["class_type"] not in object_info or member(object_info, node["class_type"]).get("output_node")
    ]
    needed = set()
    while pending:
        if (node_id := pending.pop()) in prompt and node_id not in needed:
            needed.add(node_id)
            pending += [value[0] for value in prompt[node_id]["inputs"].values() if is_link(value)]
    return [node_id for node_id in prompt if node_id in needed]


def _specs(groups: Json, order: Json, prefix: str) -> list[Spec]:
    specs = []
    for group in ("required", "optional"):
        declared = member(groups, group)
        for name in order.get(group) or declared:
            if isinstance(entry := declared.get(name), list) and entry:
                specs.append(read_spec(prefix + name, entry, group == "required"))
    return specs


def read_spec(name: str, entry: list[Any], required: bool) -> Spec:
    kind, options = entry[0], entry[1] if len(entry) > 1 and isinstance(entry[1], dict) else {}
    if isinstance(kind, list):
        kind, options = "COMBO", {**options, "options": kind}
    if options.get("widgetType") in _WIDGET_TYPES:
        kind = options["widgetType"]
    return Spec(name, str(kind), options, required)
