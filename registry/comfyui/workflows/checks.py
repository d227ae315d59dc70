"""What may have gone wrong in a conversion, said of the nodes as the canvas names them."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ...bundle.errors import InvalidApp
from ...bundle.fields import excerpt, is_number
from ...bundle.graphs.node_names import name_in_prompt
from ...bundle.graphs.prompt import is_link
from ...bundle.jsonio import Json, member
from ..definitions import AUTOGROW, Spec, needed_nodes, node_specs


def refuse_unknown(nodes: list[Json]) -> None:
    by_pack: dict[str, set[str]] = defaultdict(set)
    for node in nodes:
        pack = member(node, "properties").get("cnr_id") or member(node, "properties").get("aux_id")
        origin = "a newer ComfyUI" if pack == "comfy-core" else excerpt(pack) if pack else "a pack that is not named"
        by_pack[origin].add(excerpt(node.get("type")))
    if by_pack:
        listed = [f"{', '.join(sorted(types)[:20])} (from {pack})" for pack, types in sorted(by_pack.items())[:20]]
        raise InvalidApp(
            f"this ComfyUI does not know the node types {'; '.join(listed)}: install their packs and restart it. "
            "If the workflow already runs there, those nodes exist only on the canvas: "
            "give the prompt from Export (API) along with the workflow"
        )


def doubts(prompt: Json, unplaced: dict[str, list[Any]], object_info: Json) -> Iterator[str]:
    needed = set(needed_nodes(prompt, object_info))
    for node_id, node in prompt.items():
        name, inputs = name_in_prompt(node_id, node), node["inputs"]
        for spec in node_specs(object_info, node).values():
            if spec.name not in inputs:
                if node_id in needed and spec.required and spec.type != AUTOGROW:
                    yield f'Nothing is linked to the required input "{spec.name}" of {name}.'
            elif not is_link(value := inputs[spec.name]) and (wanted := _wanted_instead(spec, value)):
                yield f'The input "{spec.name}" of {name} takes {wanted}, and the workflow gives it {_shown(value)}.'
        if left := unplaced.get(node_id):
            yield (
                f"No input of {name} takes the saved {', '.join(map(_shown, left[:5]))}: "
                "the node may have changed since, so check its values."
            )


def _wanted_instead(spec: Spec, value: Any) -> str | None:
    """Whether a choice is on the list is left to a run, since most lists are of one machine's files."""
    if spec.type in ("INT", "FLOAT") and not is_number(value):
        return "a number"
    if spec.type == "BOOLEAN" and not isinstance(value, bool):
        return "true or false"
    if spec.type == "STRING" and not isinstance(value, str):
        return "text"
    if spec.choices and not isinstance(value, str) and value not in spec.choices:
        return "one of its choices"
    return None


def _shown(value: Any) -> str:
    """Text may be a secret, and warnings end up in logs."""
    return (
        "text" if isinstance(value, str) else "data" if isinstance(value, dict | list) else excerpt(json.dumps(value))
    )
