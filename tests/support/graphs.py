"""Independent checks of prompts, written without the product's code."""

import json
from collections import Counter
from functools import cache


def is_link(value):
    return isinstance(value, list) and len(value) == 2 and isinstance(value[0], str)


def shape(prompt, declared=lambda node, name: True):
    """Equal for two prompts that are the same graph, whatever their node ids."""

    @cache
    def upstream(node_id):
        node = prompt[node_id]
        inputs = {
            name: ("link", upstream(value[0]), value[1]) if is_link(value) else _plain(value)
            for name, value in node["inputs"].items()
            if declared(node, name)
        }
        return hash((node["class_type"], frozenset(inputs.items())))

    consumers = {node_id: [] for node_id in prompt}
    for node_id, node in prompt.items():
        for name, value in node["inputs"].items():
            if is_link(value) and declared(node, name):
                consumers[value[0]].append((upstream(node_id), name))
    return Counter((upstream(node_id), tuple(sorted(consumers[node_id]))) for node_id in prompt)


def _plain(value):
    return (
        value if isinstance(value, int | float) and not isinstance(value, bool) else json.dumps(value, sort_keys=True)
    )


def panel_installs(bundle):
    """The panel's own conditions."""
    nodes = bundle["prompt"]
    return (
        bool(nodes)
        and all(node_id.isascii() and node_id.isdigit() for node_id in nodes)
        and all(node["class_type"] and isinstance(node["inputs"], dict) for node in nodes.values())
        and (bundle["manifest"]["hideWorkflow"] or isinstance(bundle["workflow"]["nodes"], list))
    )
