"""Use Everywhere links its nodes' inputs to every free input that matches, as the workflow is queued.

It saves the links that it chose, and those are believed: choosing anew would mean running a stranger's
regular expressions. Without that record, only broadcasts that are unrestricted and alone of their type are linked.
"""

from collections import defaultdict
from collections.abc import Iterator

from ....bundle.graphs.node_names import name_in_workflow
from ....bundle.jsonio import Json, member, objects
from ..scopes import Scope, at, is_active

_PLAIN = ("Anything Everywhere", "Anything Everywhere3")
_TYPES = (*_PLAIN, "Anything Everywhere?", "Seed Everywhere", "Prompts Everywhere")


def added_links(scope: Scope, warnings: list[str]) -> list[tuple[Json, Json]]:
    senders = {
        node_id: node
        for node_id, node in scope.nodes.items()
        if is_active(node) and (node.get("type") in _TYPES or member(node, "properties").get("ue_convert"))
    }
    if not senders:
        return []
    record = objects(member(scope.graph.saved, "extra").get("ue_links"))
    return list(_recorded(scope, senders, record) if record else _inferred(scope, senders, warnings))


def _recorded(scope: Scope, senders: dict[str, Json], record: list[Json]) -> Iterator[tuple[Json, Json]]:
    for entry in record:
        node_id = str(entry.get("downstream"))
        slot = at(scope.slots(scope.nodes.get(node_id, {})), entry.get("downstream_slot"))
        if slot and str(entry.get("controller")) in senders:
            yield slot, {"origin_id": entry.get("upstream"), "origin_slot": entry.get("upstream_slot")}


def _inferred(scope: Scope, senders: dict[str, Json], warnings: list[str]) -> Iterator[tuple[Json, Json]]:
    offers: dict[str, list[tuple[str, Json]]] = defaultdict(list)
    unsure = set()
    for sender_id, node in senders.items():
        settings = {**member(node, "properties"), **member(member(node, "properties"), "ue_properties")}
        limited = any(
            value not in (None, 0, "", ".*") for key, value in settings.items() if key.endswith(("regex", "restricted"))
        )
        if limited or node.get("type") not in _PLAIN:
            unsure.add(sender_id)
        for link in filter(None, map(scope.link_into, scope.slots(node))):
            origin = scope.slots(scope.nodes.get(str(link.get("origin_id")), {}), "outputs")
            offers[str((at(origin, link.get("origin_slot")) or link).get("type"))].append((sender_id, link))
    unsure |= {sender_id for rivals in offers.values() if len(rivals) > 1 for sender_id, _ in rivals}
    warnings += [
        f"The workflow does not record where {name_in_workflow(scope.prefix + sender_id, senders[sender_id])} sends "
        "its inputs, so those links are missing: open it in ComfyUI with Use Everywhere installed, and save it again."
        for sender_id in sorted(unsure)
    ]
    for node_id, node in scope.nodes.items():
        for slot in scope.slots(node) if node_id not in senders else ():
            for sender_id, link in offers.get(str(slot.get("type")), [])[:1]:
                if sender_id not in unsure and "widget" not in slot and str(link.get("origin_id")) != node_id:
                    yield slot, link
