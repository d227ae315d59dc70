"""Use Everywhere links its nodes' inputs to every free input that matches, as the workflow is queued.

It saves the links that it chose, and those are believed: choosing anew would mean running a stranger's
regular expressions. Without that record, only broadcasts that are unrestricted and alone of their type are linked.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ....bundle.graphs.node_names import name_in_workflow
from ....bundle.jsonio import Json, member, objects
from ..scopes import GraphScope, is_active, item_at

_PLAIN_SENDERS = ("Anything Everywhere", "Anything Everywhere3")
_SENDERS = (*_PLAIN_SENDERS, "Anything Everywhere?", "Seed Everywhere", "Prompts Everywhere")


class _Broadcast(NamedTuple):
    sender_id: str
    link: Json


def added_links(scope: GraphScope, warnings: list[str]) -> list[tuple[Json, Json]]:
    """Return each input slot that gets a broadcast, with its link."""
    senders = {node_id: node for node_id, node in scope.nodes.items() if _is_sender(node)}
    if not senders:
        return []
    record = objects(member(scope.graph.saved, "extra").get("ue_links"))
    if record:
        return list(_recorded_links(scope, senders, record))
    return list(_inferred_links(scope, senders, warnings))


def _is_sender(node: Json) -> bool:
    if not is_active(node):
        return False
    return node.get("type") in _SENDERS or bool(member(node, "properties").get("ue_convert"))


def _recorded_links(scope: GraphScope, senders: dict[str, Json], record: list[Json]) -> Iterator[tuple[Json, Json]]:
    for entry in record:
        receiver = scope.nodes.get(str(entry.get("downstream")), {})
        slot = item_at(scope.slots(receiver), entry.get("downstream_slot"))
        if slot and str(entry.get("controller")) in senders:
            yield slot, {"origin_id": entry.get("upstream"), "origin_slot": entry.get("upstream_slot")}


def _inferred_links(scope: GraphScope, senders: dict[str, Json], warnings: list[str]) -> Iterator[tuple[Json, Json]]:
    broadcasts = _broadcasts_by_type(scope, senders)
    uncertain = {sender_id for sender_id, node in senders.items() if _is_restricted(node)}
    for rivals in broadcasts.values():
        if len(rivals) > 1:
            uncertain.update(rival.sender_id for rival in rivals)
    for sender_id in sorted(uncertain):
        name = name_in_workflow(scope.prefix + sender_id, senders[sender_id])
        warnings.append(
            f"The workflow does not record where {name} sends its inputs, so those links are missing: "
            "open it in ComfyUI with Use Everywhere installed, and save it again."
        )

    for node_id, node in scope.nodes.items():
        if node_id in senders:
            continue
        for slot in scope.slots(node):
            matching = broadcasts.get(str(slot.get("type")))
            if not matching or "widget" in slot:
                continue
            sender_id, link = matching[0]
            feeds_itself = str(link.get("origin_id")) == node_id
            if sender_id not in uncertain and not feeds_itself:
                yield slot, link


def _broadcasts_by_type(scope: GraphScope, senders: dict[str, Json]) -> dict[str, list[_Broadcast]]:
    broadcasts = defaultdict(list)
    for sender_id, node in senders.items():
        for slot in scope.slots(node):
            link = scope.link_into(slot)
            if link:
                broadcasts[_type_of(scope, link)].append(_Broadcast(sender_id, link))
    return broadcasts


def _type_of(scope: GraphScope, link: Json) -> str:
    origin = scope.nodes.get(str(link.get("origin_id")), {})
    output = item_at(scope.slots(origin, "outputs"), link.get("origin_slot"))
    return str((output or link).get("type"))


def _is_restricted(sender: Json) -> bool:
    if sender.get("type") not in _PLAIN_SENDERS:
        return True
    properties = member(sender, "properties")
    settings = properties | member(properties, "ue_properties")
    restrictions = [value for key, value in settings.items() if key.endswith(("regex", "restricted"))]
    return any(value not in (None, 0, "", ".*") for value in restrictions)
