"""Some of ComfyUI's own nodes have widgets that only the frontend knows."""

import re
from collections import defaultdict, deque

from ....bundle.graphs.node_names import name_in_prompt
from ....bundle.graphs.prompt import is_link
from ....bundle.jsonio import Json
from ...definitions import needed_nodes
from ..saved_values import SavedValues

_3D_BUTTONS = ("upload3dmodel", "uploadExtraResources", "clear")
_MODEL_OUTPUT = 6  # of Load 3D. It is the first output of Load 3D (Advanced).


def drop_3d_buttons(node_type: str, saved: SavedValues) -> None:
    """Load 3D saves its buttons between its file and its size."""
    saved.in_order = deque(value for value in saved.in_order if value not in _3D_BUTTONS)
    saved.by_name = {name: value for name, value in saved.by_name.items() if value not in _3D_BUTTONS}


def drop_shown_size(node_type: str, saved: SavedValues) -> None:
    """Get Image Size saves the text that it last showed."""
    if node_type == "GetImageSize":
        saved.in_order.clear()


def drop_second_colour(node_type: str, saved: SavedValues) -> None:
    """Painter may save its background colour twice."""
    values = saved.in_order
    if node_type == "Painter" and len(values) == 5 and values[-1] == values[-2]:
        values.pop()


def take_custom_options(node: Json, saved: SavedValues) -> Json:
    """Return the options that a Custom Combo's author typed, and the index of the chosen one."""
    if node.get("type") != "CustomCombo":
        return {}
    names = [name for name in saved.by_name if re.fullmatch(r"index|option\d+", name)]
    values = {name: saved.by_name.pop(name) for name in names}
    if saved.in_order and not isinstance(saved.in_order[0], str):  # the first frontends saved no index
        values["index"] = saved.in_order.popleft()
    for number, text in enumerate(saved.in_order, 1):
        values[f"option{number}"] = text
    saved.in_order.clear()
    return values


def set_custom_index(node: Json) -> None:
    """Make a Custom Combo's index that of its choice, which a subgraph's instance may have changed."""
    if node["class_type"] != "CustomCombo":
        return
    inputs = node["inputs"]
    options = [inputs.get(f"option{number}") for number in range(1, len(inputs))]
    if isinstance(inputs.get("choice"), str) and inputs["choice"] in options:
        inputs["index"] = options.index(inputs["choice"])


def load_3d_without_browser(prompt: Json, object_info: Json, warnings: list[str]) -> None:
    """Load 3D fails without pictures that the browser renders. Load 3D (Advanced) gives the model without them."""
    links_from = defaultdict(list)
    for node in prompt.values():
        for value in node["inputs"].values():
            if is_link(value):
                links_from[value[0]].append(value)

    for node_id in needed_nodes(prompt, object_info):
        node = prompt[node_id]
        if node["class_type"] != "Load3D":
            continue
        links = links_from[node_id]
        if "Load3DAdvanced" not in object_info or any(slot != _MODEL_OUTPUT for _, slot in links):
            warnings.append(
                f"Only a browser can render the pictures of {name_in_prompt(node_id, node)}, so a run will fail: "
                "use Load 3D (Advanced) for the model, and Load Image for a picture of it."
            )
            continue
        node["class_type"] = "Load3DAdvanced"
        node["inputs"]["viewport_state"] = node["inputs"].pop("image", "")
        for link in links:
            link[1] = 0
