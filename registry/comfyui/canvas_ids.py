"""A node finds itself in the workflow by its id, so a prompt that goes with one is queued under the canvas's ids.

All that ComfyUI says of the job is put back under the app's ids.
"""

from typing import Any

from ..bundle.graphs.node_names import name_in_prompt
from ..bundle.graphs.renumber import renumber
from ..bundle.jsonio import Json

KEY = "comfy_apps_ids"  # in a job's `extra_data`, which its history keeps


def app_ids_by_canvas_id(prompt: Json) -> dict[str, str]:
    """Return the prompt's id for each node that has another on the canvas."""
    app_ids = {}
    for node_id, node in prompt.items():
        canvas_id = name_in_prompt(node_id, node).id
        if canvas_id and canvas_id not in prompt:
            app_ids[canvas_id] = node_id
    return app_ids


def rename_nodes(prompt: Json, new_ids: dict[str, str]) -> Json:
    """Return the prompt with these nodes under their new ids, in its links too."""
    if not new_ids:
        return prompt
    return renumber(prompt, {node_id: new_ids.get(node_id, node_id) for node_id in prompt})


def rename_keys(by_node: Json, app_ids: dict[str, str]) -> Json:
    """Return ComfyUI's outputs or errors, which are keyed by node, under the app's ids."""
    return {app_ids.get(node_id, node_id): value for node_id, value in by_node.items()}


def rename_in_message(details: Json, app_ids: dict[str, str]) -> Json:
    """Return the details of one of a history's messages, with the nodes in it under the app's ids."""

    def rename(value: Any) -> Any:
        if isinstance(value, list):
            return [rename(item) for item in value]
        return app_ids.get(str(value), value)

    renamed = dict(details)
    for key in ("node_id", "nodes", "executed"):
        if key in details:
            renamed[key] = rename(details[key])
    return renamed
