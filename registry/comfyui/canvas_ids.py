"""A node finds itself in the workflow by its id, so a prompt that goes with one is queued under the canvas's ids.

All that ComfyUI says of the job is put back under the app's.
"""

from typing import Any

from ..bundle.graphs.node_names import name_in_prompt
from ..bundle.graphs.renumber import renumber
from ..bundle.jsonio import Json

KEY = "comfy_apps_ids"  # in a job's `extra_data`, which its history keeps


def of(prompt: Json) -> dict[str, str]:
    """For each id on the canvas that is not the prompt's, the prompt's."""
    paths = {name_in_prompt(node_id, node).id: node_id for node_id, node in prompt.items()}
    return {path: node_id for path, node_id in paths.items() if path and path not in prompt}


def renamed(prompt: Json, ids: dict[str, str]) -> Json:
    return renumber(prompt, {node_id: ids.get(node_id, node_id) for node_id in prompt}) if ids else prompt


def by_own_ids(by_node: Json, ids: dict[str, str]) -> Json:
    return {ids.get(node_id, node_id): value for node_id, value in by_node.items()}


def in_message(facts: Json, ids: dict[str, str]) -> Json:
    def own(value: Any) -> Any:
        return list(map(own, value)) if isinstance(value, list) else ids.get(str(value), value)

    return facts | {key: own(facts[key]) for key in ("node_id", "nodes", "executed") if key in facts}
