"""This module reads what ComfyUI's /object_info says about a node class's inputs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..bundle.fields import is_number
from ..bundle.graphs.prompt import is_link
from ..bundle.jsonio import Json, member, objects
from ..bundle.media_kinds import file_taken

DYNAMIC_COMBO = "COMFY_DYNAMICCOMBO_V3"  # a choice that brings further inputs with it
AUTOGROW = "COMFY_AUTOGROW_V3"  # any number of sockets
VIEWPORT = "LOAD_3D"  # a 3D scene that the browser draws

_EDITOR_TYPES = {"BOUNDING_BOXES", "COLORS", VIEWPORT}
_WIDGET_TYPES = {"INT", "FLOAT", "STRING", "BOOLEAN", "COMBO", "COLOR", DYNAMIC_COMBO, *_EDITOR_TYPES}
_BLANK_VALUES = {"INT": 0, "FLOAT": 0, "STRING": "", "BOOLEAN": False, VIEWPORT: ""}
_UPLOAD_KINDS = {
    "image_upload": "image",
    "animated_image_upload": "image",
    "video_upload": "video",
    "audio_upload": "audio",
    "file_upload": "file",
}
_ACCOUNT_INPUTS = ("AUTH_TOKEN_COMFY_ORG", "API_KEY_COMFY_ORG")


@dataclass(frozen=True)
class InputSpec:
    """An InputSpec is one input as a node class declares it."""

    name: str
    type: str
    options: Json
    required: bool

    @property
    def is_widget(self) -> bool:
        if self.options.get("forceInput"):
            return False
        return self.type in _WIDGET_TYPES or bool(self.options.get("socketless"))

    @property
    def choices(self) -> list[Any] | None:
        """The values to choose from, or None if there is no fixed list, as for a combo that the frontend fills."""
        listed = self.options.get("options")
        if self.type == DYNAMIC_COMBO:
            return [option.get("key") for option in objects(listed)]
        if self.type != "COMBO" or not isinstance(listed, list):
            return None
        if self.options.get("remote") or self.options.get("multiselect"):
            return None
        return listed

    @property
    def default(self) -> Any:
        """The value that a new node on the canvas has."""
        if "default" in self.options:
            return self.options["default"]
        if self.choices:
            return self.choices[0]
        return _BLANK_VALUES.get(self.type)

    @property
    def upload(self) -> str | None:
        """The kind of file that can be uploaded into it, if any."""
        for flag, kind in _UPLOAD_KINDS.items():
            if self.options.get(flag):
                return kind
        return None

    def takes(self, value: Any) -> bool:
        """Say whether a value is within its choices and bounds."""
        if self.choices:
            return is_link(value) or value in self.choices
        if is_number(value):
            return bool(self.options.get("min", value) <= value <= self.options.get("max", value))
        return True

    def branch(self, value: Any) -> list["InputSpec"]:
        """Return the further inputs that a dynamic combo has at this value."""
        if self.type != DYNAMIC_COMBO:
            return []
        for option in objects(self.options.get("options")):
            if option.get("key") == value:
                return _read_specs(member(option, "inputs"), {}, f"{self.name}.")
        return []


def class_specs(node_class: Json) -> list[InputSpec]:
    """Return a class's declared inputs in the canvas's order, the required ones first."""
    return _read_specs(member(node_class, "input"), member(node_class, "input_order"), "")


def node_specs(object_info: Json, node: Json) -> dict[str, InputSpec]:
    """Return a prompt node's declared inputs by name, with those that its dynamic combos add."""

    def with_branches(specs: list[InputSpec]) -> Iterator[InputSpec]:
        for spec in specs:
            yield spec
            yield from with_branches(spec.branch(node["inputs"].get(spec.name)))

    declared = class_specs(member(object_info, node["class_type"]))
    return {spec.name: spec for spec in with_branches(declared)}


def upload_kind(class_type: str, widget: str, spec: InputSpec | None) -> str | None:
    """Return the kind of file that an input takes, if it takes one."""
    return file_taken(class_type, widget) or (spec.upload if spec else None)


def account_inputs(node_class: Json) -> set[str]:
    """Return what a class asks for of the user's Comfy account, by the names in a request's `extra_data`."""
    hidden = member(member(node_class, "input"), "hidden").values()
    return {name.lower() for name in _ACCOUNT_INPUTS if name in hidden or [name] in hidden}


def runnable_choices(spec: InputSpec, node: Json, as_it_is: bool = False) -> list[Any] | None:
    """Return an input's choices, but for those of a dynamic combo that would need another link.

    With `as_it_is`, those that would need another value in the prompt are left out too.
    """
    if spec.type != DYNAMIC_COMBO:
        return spec.choices
    current = node["inputs"].get(spec.name)
    runnable = []
    for choice in spec.choices or ():
        if choice == current or all(_is_satisfied(inner, node, as_it_is) for inner in spec.branch(choice)):
            runnable.append(choice)
    return runnable


def _is_satisfied(spec: InputSpec, node: Json, as_it_is: bool) -> bool:
    if spec.name in node["inputs"]:
        return not as_it_is or spec.takes(node["inputs"][spec.name])
    if not spec.required or spec.type == AUTOGROW:
        return True
    return spec.is_widget and not as_it_is


def custom_choices(node: Json, widget: str) -> list[Any]:
    """Return the choices that a Custom Combo's author typed, which are among its inputs. The last one is empty."""
    if node["class_type"] != "CustomCombo" or widget != "choice":
        return []
    inputs = node["inputs"]
    options = [inputs.get(f"option{number}") for number in range(1, len(inputs))]
    return [option for option in options if isinstance(option, str) and option]


def needed_nodes(prompt: Json, object_info: Json) -> list[str]:
    """Return the nodes that an output depends on. ComfyUI neither checks nor runs the others."""
    pending = [node_id for node_id, node in prompt.items() if _may_be_output(node["class_type"], object_info)]
    needed = set()
    while pending:
        node_id = pending.pop()
        if node_id in prompt and node_id not in needed:
            needed.add(node_id)
            pending += [value[0] for value in prompt[node_id]["inputs"].values() if is_link(value)]
    return [node_id for node_id in prompt if node_id in needed]


def _may_be_output(class_type: str, object_info: Json) -> bool:
    return class_type not in object_info or bool(member(object_info, class_type).get("output_node"))


def _read_specs(groups: Json, order: Json, prefix: str) -> list[InputSpec]:
    specs = []
    for group in ("required", "optional"):
        declarations = member(groups, group)
        for name in order.get(group) or declarations:
            declaration = declarations.get(name)
            if isinstance(declaration, list) and declaration:
                specs.append(read_spec(prefix + name, declaration, required=group == "required"))
    return specs


def read_spec(name: str, declaration: list[Any], required: bool) -> InputSpec:
    """Read a declaration, which is a type or a list of choices, and perhaps then options."""
    kind = declaration[0]
    options = {}
    if len(declaration) > 1 and isinstance(declaration[1], dict):
        options = declaration[1]
    if isinstance(kind, list):
        options = {**options, "options": kind}
        kind = "COMBO"
    if options.get("widgetType") in _WIDGET_TYPES:
        kind = options["widgetType"]
    return InputSpec(name, str(kind), options, required)
