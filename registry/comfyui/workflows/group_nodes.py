"""Group nodes came before subgraphs. Each instance is rewritten as a subgraph of its own."""

from itertools import islice
from typing import Any

from ...bundle.jsonio import Json, member, objects

INPUT_NODE, OUTPUT_NODE = "-10", "-20"  # a subgraph's own inputs and outputs, as ends of its links


def definition(workflow: Json, node_type: str) -> Json:
    is_group = node_type.startswith(("workflow/", "workflow>"))
    return member(member(member(workflow, "extra"), "groupNodes"), node_type[len("workflow/") :]) if is_group else {}


def as_subgraph(group: Json, instance: Json) -> Json | None:
    """None if the instance's values or links cannot be told to the nodes inside."""
    nodes: list[Json] = [
        {**node, "id": node.get("index", place), "inputs": [{**s, "link": None} for s in objects(node.get("inputs"))]}
        for place, node in enumerate(objects(group.get("nodes")))
    ]
    inner = [[str(part) for part in link[:4]] for link in _rows(group.get("links"), 4) if link[0] is not None]
    slots = {(str(node["id"]), str(place)): slot for node in nodes for place, slot in enumerate(node["inputs"])}
    links: list[Json] = []

    def connect(origin_id: Any, origin_slot: Any, target: Json) -> None:
        target["link"] = len(links)
        links.append({"id": len(links), "origin_id": origin_id, "origin_slot": int(origin_slot)})

    for origin_id, origin_slot, target_id, target_slot in inner:
        if (target_id, target_slot) in slots and origin_slot.isdecimal() and len(origin_slot) < 6:
            connect(origin_id, origin_slot, slots[target_id, target_slot])
    outer, free = objects(instance.get("inputs")), _free_inputs(group, nodes)
    targets = [_claim(free, str(slot.get("name"))) for slot in outer]
    outputs = _outputs(group, nodes, {(link[0], link[1]) for link in inner})
    if (
        not _share_values(nodes, instance.get("widgets_values"))
        # A widget that was turned into an input is saved out of turn.
        or any("widget" in slot and slot.get("link") is not None for slot in [*outer, *slots.values()])
        or any(target is None and slot.get("link") is not None for slot, target in zip(outer, targets, strict=True))
        or len(outputs) != len(objects(instance.get("outputs")))
    ):
        return None
    for place, target in enumerate(targets):
        if target is not None:
            connect(INPUT_NODE, place, target)
    for place, (origin_id, output) in enumerate(outputs):
        connect(origin_id, output, {})
        links[-1] |= {"target_id": OUTPUT_NODE, "target_slot": place}
    return {"nodes": nodes, "links": links, "inputs": outer}


def _rows(listed: Any, length: int) -> list[list[Any]]:
    return [row for row in listed if isinstance(row, list) and len(row) >= length] if isinstance(listed, list) else []


def _setting(group: Json, node: Json, side: str, key: object) -> Json:
    return member(member(member(member(group, "config"), str(node["id"])), side), str(key))


def _free_inputs(group: Json, nodes: list[Json]) -> dict[str, list[Json]]:
    """By name, last first."""
    free: dict[str, list[Json]] = {}
    types = {str(link[0]): link[5] for link in _rows(group.get("links"), 6)}
    for node in reversed(nodes):
        for slot in node["inputs"]:
            name = slot.get("name") or types.get(str(node["id"]))  # a reroute's goes by its type
            setting = _setting(group, node, "input", name)
            if slot["link"] is None and setting.get("visible") is not False:
                free.setdefault(str(setting.get("name") or name), []).append(slot)
    return free


def _claim(free: dict[str, list[Json]], name: str) -> Json | None:
    """A name that repeats has its node's title before it."""
    slots = free.get(name) or free.get(name.rpartition(" ")[2])
    return slots.pop() if slots else None


def _outputs(group: Json, nodes: list[Json], used_inside: set[tuple[str, str]]) -> list[tuple[str, int]]:
    inner_only = used_inside - {(str(row[0]), str(row[1])) for row in _rows(group.get("external"), 2)}
    return [
        (str(node["id"]), place)
        for node in nodes
        for place in range(len(objects(node.get("outputs"))))
        if _setting(group, node, "output", place).get("visible", (str(node["id"]), str(place)) not in inner_only)
    ]


def _share_values(nodes: list[Json], saved: Any) -> bool:
    """The instance saves its nodes' values one after another. False if they cannot be told apart."""
    if not isinstance(saved, list) or not saved:
        return True
    counts = [len(own) if isinstance(own := node.get("widgets_values"), list) else 0 for node in nodes]
    values = iter(saved)
    for node, count in zip(nodes, counts, strict=True):
        if count:
            node["widgets_values"] = list(islice(values, count))
    return sum(counts) == len(saved)
