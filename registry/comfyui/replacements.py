"""ComfyUI's /node_replacements says which class stands in for each node class that it has dropped.

Each old class gets a definition here, so that checking and converting need not know of this.
`apply_replacements` is the last step before a prompt is used.
"""

import copy

from ..bundle.graphs.prompt import is_link
from ..bundle.jsonio import Json, member, objects
from .definitions import node_specs

_RULE_KEY = "comfy_apps_replacement"


def rules_by_old_class(reply: Json) -> dict[str, Json]:
    """Return each old class's rule. Of several, ComfyUI takes the first."""
    rules = {}
    for old_class, listed in reply.items():
        candidates = objects(listed)
        if candidates:
            rules[old_class] = candidates[0]
    return rules


def old_class_definition(rule: Json, new_class: Json) -> Json:
    """Return the new class's definition with its inputs under their old names, and with the rule inside."""
    mapping = objects(rule.get("input_mapping"))
    if not mapping:
        return {**new_class, _RULE_KEY: rule}

    new_specs = node_specs({"new": new_class}, {"class_type": "new", "inputs": _fixed_values(rule)})
    by_old_name = {str(item["old_id"]): new_specs.get(str(item.get("new_id"))) for item in mapping if "old_id" in item}
    declarations = {name: [spec.type, spec.options] for name, spec in by_old_name.items() if spec}

    widget_names = rule.get("old_widget_ids")
    if not widget_names:
        widget_names = [name for name, spec in by_old_name.items() if spec and spec.is_widget]
    widgets = {name: declarations.get(name, ["*", {"socketless": True}]) for name in widget_names}
    widgets.pop("control_after_generate", None)  # a seed brings its own
    sockets = {name: declarations.get(name, ["*"]) for name in by_old_name if name not in widgets}
    inputs = {**member(new_class, "input"), "required": widgets, "optional": sockets}
    return {**new_class, "input": inputs, "input_order": {}, _RULE_KEY: rule}


def apply_replacements(prompt: Json, object_info: Json) -> Json:
    """Return the prompt with each node of an old class turned into one of the new class."""
    rules = {}
    for node_id, node in prompt.items():
        rule = member(object_info.get(node["class_type"]), _RULE_KEY)
        if rule:
            rules[node_id] = rule
    if not rules:
        return prompt

    result = copy.deepcopy(prompt)
    for node_id, rule in rules.items():
        _replace_node(result[node_id], rule)
    for node in result.values():
        for value in node["inputs"].values():
            if is_link(value) and value[0] in rules:
                value[1] = _new_output_slot(rules[value[0]], value[1])
    return result


def _replace_node(node: Json, rule: Json) -> None:
    node["class_type"] = rule["new_node_id"]
    mapping = objects(rule.get("input_mapping"))
    if not mapping:
        return
    old_inputs = node["inputs"]
    renamed = {item["new_id"]: old_inputs[item["old_id"]] for item in mapping if item.get("old_id") in old_inputs}
    node["inputs"] = renamed | _fixed_values(rule)


def _new_output_slot(rule: Json, old_slot: int) -> int:
    slots: dict[int, int] = {item["old_idx"]: item["new_idx"] for item in objects(rule.get("output_mapping"))}
    return slots.get(old_slot, old_slot)


def _fixed_values(rule: Json) -> Json:
    return {item["new_id"]: item["set_value"] for item in objects(rule.get("input_mapping")) if "set_value" in item}
