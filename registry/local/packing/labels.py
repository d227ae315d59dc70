"""Tells apart the inputs of a form that would have the same label."""

from collections import defaultdict
from collections.abc import Iterator

from ...bundle.fields import caseless, distinct
from ...bundle.graphs.prompt import is_link
from ...bundle.jsonio import Json

_FURTHEST = 8  # links from the input's node


def told_apart(labels: list[str], node_ids: list[str], prompt: Json) -> list[str]:
    """By the nearest inputs that their nodes feed and that differ, as in "image (First frame)"; else by number."""
    feeds: dict[str, tuple[str, str]] = {}
    for node_id, node in prompt.items():
        for name, value in node["inputs"].items():
            if is_link(value):
                feeds.setdefault(value[0], (node_id, name))

    def way_on(node_id: str) -> Iterator[str]:
        for _ in range(_FURTHEST):
            node_id, name = feeds.get(node_id, ("", ""))
            yield name.rpartition(".")[2].replace("_", " ").strip().capitalize()[:60]

    alike, result = defaultdict(list), list(labels)
    for place, label in enumerate(labels):
        alike[caseless(label)].append(place)
    for places in (places for places in alike.values() if len(places) > 1):
        steps = zip(*(way_on(node_ids[place]) for place in places), strict=True)
        names = max(steps, key=lambda names: len(set(names)) * all(names))
        if all(names) and len(set(names)) > 1:
            for place, name in zip(places, names, strict=True):
                result[place] = name if caseless(labels[place]) in caseless(name) else f"{labels[place]} ({name})"
    return list(distinct(result))
