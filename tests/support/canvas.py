"""Builds saved workflows."""

import copy


def on_canvas(number, kind, values=(), **fed_by):
    """Each input is linked to the first output of the node with that number."""
    return {
        "id": number,
        "type": kind,
        "mode": 0,
        "inputs": [{"name": name, "type": "IMAGE", "link": link} for name, link in fed_by.items()],
        "outputs": [{"type": "IMAGE"}],
        "widgets_values": values if isinstance(values, dict) else list(values),
    }


def graph(*nodes, **more):
    nodes, links = copy.deepcopy(list(nodes)), []
    for node in nodes:
        for place, slot in enumerate(node["inputs"]):
            if slot["link"] is not None:
                links.append([len(links) + 1, slot["link"], 0, node["id"], place, "IMAGE"])
                slot["link"] = len(links)
    return {"nodes": nodes, "links": links, **more}
