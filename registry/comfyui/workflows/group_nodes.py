"""Group nodes came before subgraphs. Each instance is rewritten here as a subgraph of its own."""

from itertools import islice
from typing import Any, NamedTuple

from ...bundle.jsonio import Json, member, objects

# A subgraph's own inputs and outputs have these ids, as ends of its links.
INPUT_NODE = "-10"
OUTPUT_NODE = "-20"


class _GroupLink(NamedTuple):
    origin_id: str
    origin_slot: str
    target_id: str
    target_slot: str


def definition(workflow: Json, node_type: str) -> Json:
    """Return the group that a node type stands for, or nothing for any other type."""
    if not node_type.startswith(("workflow/", "workflow>")):
        return {}
    groups = member(member(workflow, "extra"), "groupNodes")
    return member(groups, node_type[len("workflow/") :])


def as_subgraph(group: Json, instance: Json) -> Json | None:
    """Return the instance as a subgraph, or None if its values or links cannot be matched to the nodes inside."""
    nodes = _unlinked_nodes(group)
    inner_links = _inner_links(group)
    links: list[Json] = []
    _connect_inside(nodes, inner_links, links)

    instance_inputs = objects(instance.get("inputs"))
    all_inputs = list(instance_inputs)
    for node in nodes:
        all_inputs += node["inputs"]
    if any("widget" in slot and _is_linked(slot) for slot in all_inputs):
        return None  # a widget that was turned into an input is saved out of turn
    if not _distribute_values(nodes, instance.get("widgets_values")):
        return None

    free_inputs = _free_inputs(group, nodes)
    for index, slot in enumerate(instance_inputs):
        target = _claim_input(free_inputs, str(slot.get("name")))
        if target is not None and _is_same_type(target, slot):
            target["link"] = _add_link(links, INPUT_NODE, index)
        elif _is_linked(slot):
            return None
    linked_names = [str(slot.get("name")) for slot in instance_inputs if _is_linked(slot)]
    if any(_claim_input(free_inputs, name) for name in linked_names):
        return None  # another node has a free input of that name, so the link may be meant for either

    outputs = _visible_outputs(group, nodes, inner_links)
    if len(outputs) != len(objects(instance.get("outputs"))):
        return None
    for index, (origin_id, origin_slot) in enumerate(outputs):
        _add_link(links, origin_id, origin_slot, target_id=OUTPUT_NODE, target_slot=index)
    return {"nodes": nodes, "links": links, "inputs": instance_inputs}


def _unlinked_nodes(group: Json) -> list[Json]:
    """Return copies of the group's nodes, under the ids that its links use."""
    nodes = []
    for position, node in enumerate(objects(group.get("nodes"))):
        inputs = [{**slot, "link": None} for slot in objects(node.get("inputs"))]
        nodes.append({**node, "id": node.get("index", position), "inputs": inputs})
    return nodes


def _inner_links(group: Json) -> list[_GroupLink]:
    rows = _rows(group.get("links"), 4)
    return [_GroupLink(*map(str, row[:4])) for row in rows if row[0] is not None]


def _connect_inside(nodes: list[Json], inner_links: list[_GroupLink], links: list[Json]) -> None:
    slots = {}
    for node in nodes:
        for index, slot in enumerate(node["inputs"]):
            slots[str(node["id"]), str(index)] = slot
    for link in inner_links:
        target = slots.get((link.target_id, link.target_slot))
        has_valid_origin = link.origin_slot.isdecimal() and len(link.origin_slot) < 6
        if target is not None and has_valid_origin:
            target["link"] = _add_link(links, link.origin_id, int(link.origin_slot))


def _add_link(links: list[Json], origin_id: str, origin_slot: int, **target: Any) -> int:
    link_id = len(links)
    links.append({"id": link_id, "origin_id": origin_id, "origin_slot": origin_slot, **target})
    return link_id


def _is_linked(slot: Json) -> bool:
    return slot.get("link") is not None


def _is_same_type(inner: Json, outer: Json) -> bool:
    types = {str(slot.get("type") or "*") for slot in (inner, outer)}
    return len(types) == 1 or "*" in types


def _rows(table: Any, min_length: int) -> list[list[Any]]:
    if not isinstance(table, list):
        return []
    return [row for row in table if isinstance(row, list) and len(row) >= min_length]


def _slot_settings(group: Json, node: Json, side: str, key: object) -> Json:
    """Return how the group's author renamed or hid one input or output."""
    node_settings = member(member(group, "config"), str(node["id"]))
    return member(member(node_settings, side), str(key))


def _free_inputs(group: Json, nodes: list[Json]) -> dict[str, list[Json]]:
    """Return by name the inputs that an instance shows, each list with the last node's first."""
    free: dict[str, list[Json]] = {}
    output_types = {str(row[0]): row[5] for row in _rows(group.get("links"), 6)}
    for node in reversed(nodes):
        for slot in node["inputs"]:
            name = slot.get("name") or output_types.get(str(node["id"]))  # a reroute's goes by its type
            settings = _slot_settings(group, node, "input", name)
            if not _is_linked(slot) and settings.get("visible") is not False:
                shown_name = str(settings.get("name") or name)
                free.setdefault(shown_name, []).append(slot)
    return free


def _claim_input(free: dict[str, list[Json]], name: str) -> Json | None:
    without_title = name.rpartition(" ")[2]  # a name that repeats has its node's title before it
    slots = free.get(name) or free.get(without_title)
    return slots.pop() if slots else None


def _visible_outputs(group: Json, nodes: list[Json], inner_links: list[_GroupLink]) -> list[tuple[str, int]]:
    """Return the node id and slot of each output that an instance shows."""
    used_inside = {(link.origin_id, link.origin_slot) for link in inner_links}
    used_outside = {(str(row[0]), str(row[1])) for row in _rows(group.get("external"), 2)}
    hidden_by_default = used_inside - used_outside
    outputs = []
    for node in nodes:
        node_id = str(node["id"])
        for index in range(len(objects(node.get("outputs")))):
            settings = _slot_settings(group, node, "output", index)
            if settings.get("visible", (node_id, str(index)) not in hidden_by_default):
                outputs.append((node_id, index))
    return outputs


def _distribute_values(nodes: list[Json], saved: Any) -> bool:
    """Give each node its values, which the instance saves one after another. Return False if they do not add up."""
    if not saved:
        return True
    if not isinstance(saved, list):
        return False
    remaining = iter(saved)
    expected_count = 0
    for node in nodes:
        defaults = node.get("widgets_values")
        if isinstance(defaults, list):
            expected_count += len(defaults)
            node["widgets_values"] = list(islice(remaining, len(defaults)))
    return expected_count == len(saved)
