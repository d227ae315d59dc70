"""These checks say what may have gone wrong in a conversion, naming the nodes as the canvas does."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ...bundle.errors import InvalidApp
from ...bundle.fields import excerpt, is_number
from ...bundle.graphs.node_names import NodeName, name_in_prompt
from ...bundle.graphs.prompt import is_link
from ...bundle.jsonio import Json, member
from ..definitions import AUTOGROW, DYNAMIC_COMBO, InputSpec, needed_nodes, node_specs
from .widgets import Widgets

_CORE = "a newer ComfyUI"
_UNNAMED = "a newer ComfyUI, or a pack that is not named"
_NUMBERS = ("INT", "FLOAT")
_NUMERAL = re.compile(r"-?\d+(\.\d*)?")  # ComfyUI reads such a text as a number


def refuse_unknown(nodes: list[Json]) -> None:
    """Raise `InvalidApp` if there are any of these nodes, with their types and the packs that have them."""
    if not nodes:
        return
    types_by_pack: dict[str, set[str]] = defaultdict(set)
    for node in nodes:
        types_by_pack[_pack_of(node)].add(excerpt(node.get("type")))
    groups = []
    for pack in sorted(types_by_pack)[:20]:
        types = sorted(types_by_pack[pack])[:20]
        groups.append(f"{', '.join(types)} (from {pack})")
    advice = "install their packs and restart it"
    if _CORE in types_by_pack or _UNNAMED in types_by_pack:
        advice = "update ComfyUI, or install their packs and restart it"
    refusal = f"this ComfyUI does not know the node types {'; '.join(groups)}"
    if set(types_by_pack) == {_CORE}:
        raise InvalidApp(f"{refusal}: update ComfyUI")
    raise InvalidApp(
        f"{refusal}: {advice}. "
        "If the workflow already runs there, those nodes exist only on the canvas: "
        "give the prompt from Export (API) along with the workflow"
    )


def _pack_of(node: Json) -> str:
    properties = member(node, "properties")
    pack = properties.get("cnr_id") or properties.get("aux_id")
    if not pack:
        return _UNNAMED
    if pack == "comfy-core":
        return _CORE
    return excerpt(pack)


def refuse_shifted(prompt: Json, widgets: dict[str, Widgets], object_info: Json) -> None:
    """Raise `InvalidApp` if a node that runs may have one input's value in the place of another."""
    for node_id in needed_nodes(prompt, object_info):
        node = prompt[node_id]
        name = name_in_prompt(node_id, node)
        saved = widgets[node_id]
        as_saved = {**node, "inputs": saved.values}
        _refuse_unknown_option(name, node, object_info)
        if not saved.was_in_order:
            continue
        _refuse_unknown_option(name, as_saved, object_info)
        for spec in node_specs(object_info, as_saved).values():
            if saved.unplaced and _is_text_for_a_number(spec, node["inputs"].get(spec.name)):
                raise InvalidApp(
                    f'the saved values of {name} do not fit its inputs in this ComfyUI, where "{spec.name}" would '
                    "get text for a number: update ComfyUI, or correct the node on the canvas and save again"
                )


def _refuse_unknown_option(name: NodeName, node: Json, object_info: Json) -> None:
    """An option of a dynamic combo brings its own inputs. Of an unknown one, not even their number is known."""
    for spec in node_specs(object_info, node).values():
        option = node["inputs"].get(spec.name)
        if spec.type == DYNAMIC_COMBO and not spec.takes(option):
            raise InvalidApp(
                f'this ComfyUI has no option "{excerpt(option)}" for "{spec.name}" of {name}: it is too old for the '
                "workflow, so update it, or choose another option if that one was withdrawn"
            )


def reset_newer_values(prompt: Json, widgets: dict[str, Widgets], object_info: Json, warnings: list[str]) -> None:
    """Give an optional number its default where a newer ComfyUI saved "auto", which this one would refuse."""
    for node_id, node in prompt.items():
        if widgets[node_id].was_in_order:
            continue
        for spec in node_specs(object_info, node).values():
            is_auto = node["inputs"].get(spec.name) == "auto"
            if is_auto and not spec.required and spec.type in _NUMBERS:
                node["inputs"][spec.name] = spec.default
                warnings.append(
                    f'In this ComfyUI, the input "{spec.name}" of {name_in_prompt(node_id, node)} cannot be "auto", '
                    f"so it has its default, {_describe_value(spec.default)}."
                )


def _is_text_for_a_number(spec: InputSpec, value: Any) -> bool:
    return spec.type in _NUMBERS and isinstance(value, str) and not _NUMERAL.fullmatch(value)


def conversion_warnings(prompt: Json, widgets: dict[str, Widgets], object_info: Json) -> Iterator[str]:
    """Yield a sentence for each input that is missing or of the wrong type, and each node with values left over."""
    needed = set(needed_nodes(prompt, object_info))
    for node_id, node in prompt.items():
        name = name_in_prompt(node_id, node)
        for spec in node_specs(object_info, node).values():
            if spec.name not in node["inputs"]:
                if node_id in needed and spec.required and spec.type != AUTOGROW:
                    yield f'Nothing is linked to the required input "{spec.name}" of {name}.'
                continue
            value = node["inputs"][spec.name]
            expected = _expected_instead(spec, value)
            if expected:
                given = _describe_value(value)
                yield f'The input "{spec.name}" of {name} takes {expected}, and the workflow gives it {given}.'
        unknown_names = widgets[node_id].unknown_names
        if unknown_names:
            names = ", ".join(f'"{excerpt(unknown)}"' for unknown in unknown_names[:5])
            yield f"In this ComfyUI, {name} has no input {names}, so what the workflow sets there has no effect."
        left_over = widgets[node_id].unplaced
        if left_over:
            values = ", ".join(_describe_value(value) for value in left_over[:5])
            yield f"No input of {name} takes the saved {values}: the node may have changed since, so check its values."


def _expected_instead(spec: InputSpec, value: Any) -> str | None:
    """Return what the input takes, if this value is something else.

    Whether a text is among the choices is left to a run, since most lists are of one machine's files.
    """
    if is_link(value):
        return None
    if spec.type in _NUMBERS and not is_number(value):
        return "a number"
    if spec.type == "BOOLEAN" and not isinstance(value, bool):
        return "true or false"
    if spec.type == "STRING" and not isinstance(value, str):
        return "text"
    if spec.choices and not isinstance(value, str) and value not in spec.choices:
        return "one of its choices"
    return None


def _describe_value(value: Any) -> str:
    """Text is never quoted: it may be a secret, and warnings end up in logs."""
    if isinstance(value, str):
        return "text"
    if isinstance(value, dict | list):
        return "data"
    return excerpt(json.dumps(value))
