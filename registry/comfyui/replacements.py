"""Node classes that ComfyUI no longer has, and that its /node_replacements renames.

Each old class gets a definition, so that checking and converting need not know of this. `replaced` comes last.
"""

import copy

from ..bundle.graphs.prompt import is_link
from ..bundle.jsonio import Json, member, objects
from .definitions import node_specs

_RULE = "comfy_apps_replacement"


def rules(reply: Json) -> dict[str, Json]:
    """By old class. Of several, ComfyUI takes the first."""
    return {old: listed[0] for old in reply if (listed := objects(reply[old]))}


def definition(rule: Json, new_class: Json) -> Json:
    """The new class's, with its inputs under their old names."""
    if not (mapping := objects(rule.get("input_mapping"))):
        return {**new_class, _RULE: rule}
    specs = node_specs({"new": new_class}, {"class_type": "new", "inputs": _fixed_values(rule)})
    renamed = {str(item["old_id"]): specs.get(str(item.get("new_id"))) for item in mapping if "old_id" in item}
    saved = rule.get("old_widget_ids") or [name for name, spec in renamed.items() if spec and spec.is_widget]
    entries = {name: [spec.type, spec.options] for name, spec in renamed.items() if spec}
    widgets = {name: entries.get(name, ["*", {"socketless": True}]) for name in saved}
    widgets.pop("control_after_generate", None)  # a seed brings its own
    sockets = {name: entries.get(name, ["*"]) for name in renamed if name not in widgets}
    inputs = {**member(new_class, "input"), "required": widgets, "optional": sockets}
    return {**new_class, "input": inputs, "input_order": {}, _RULE: rule}


def replaced(prompt: Json, object_info: Json) -> Json:
    found = {key: rule for key, node in prompt.items() if (rule := member(object_info.get(node["class_type"]), _RULE))}
    result = copy.deepcopy(prompt) if found else prompt
    for node_id, rule in found.items():
        node, old = result[node_id], result[node_id]["inputs"]
        node["class_type"] = rule["new_node_id"]
        if mapping := objects(rule.get("input_mapping")):
            moved = {item["new_id"]: old[item["old_id"]] for item in mapping if item.get("old_id") in old}
            node["inputs"] = moved | _fixed_values(rule)
    for link in (value for node in result.values() for value in node["inputs"].values() if is_link(value)):
        slots = {item["old_idx"]: item["new_idx"] for item in objects(found.get(link[0], {}).get("output_mapping"))}
        link[1] = slots.get(link[1], link[1])
    return result


def _fixed_values(rule: Json) -> Json:
    return {item["new_id"]: item["set_value"] for item in objects(rule.get("input_mapping")) if "set_value" in item}
