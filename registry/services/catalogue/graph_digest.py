"""A graph's digest is what its copies share. Stored digests outlive their apps, so the rule must stay as it is.

It takes in the classes of the nodes, their links and the words of their texts, which include the names of models.
It leaves out ids, titles, numbers, switches, the names of output files, case, spacing and punctuation around words.
"""

import hashlib
import json
import string
import unicodedata
from itertools import filterfalse, repeat
from typing import NamedTuple

from ...bundle.jsonio import Json

_ROUNDS = 3  # each tells a node of those one more link away
_OUTPUT_NAME = "filename_prefix"
_as_json = json.JSONEncoder(sort_keys=True, check_circular=False).encode


class _Link(NamedTuple):
    name: str  # of the input, as JSON
    feeder: str
    slot: str  # as JSON


def graph_digest(prompt: Json) -> str:
    """Return the digest of a valid API prompt, in hex."""
    labels = {node_id: _own_label(node) for node_id, node in prompt.items()}
    links = {node_id: _links(node, prompt) for node_id, node in prompt.items()}
    for _ in range(_ROUNDS):
        labels = {node_id: _next_label(labels[node_id], links[node_id], labels) for node_id in prompt}
    return _digest(_as_json(sorted(labels.values())))


def _own_label(node: Json) -> str:
    texts = {}
    for name, value in node["inputs"].items():
        if isinstance(value, str) and name != _OUTPUT_NAME:
            texts[name] = _words(value)
    return _digest(_as_json([node["class_type"], texts]))


def _links(node: Json, prompt: Json) -> list[_Link]:
    links = []
    for name, value in sorted(node["inputs"].items()):
        if isinstance(value, list) and len(value) == 2 and str(value[0]) in prompt:
            links.append(_Link(_as_json(name), str(value[0]), _as_json(str(value[1]))))
    return links


def _next_label(label: str, links: list[_Link], labels: dict[str, str]) -> str:
    """Digest `[label, {input: [feeder's label, slot]}]`. Writing that JSON by hand takes a third of the time."""
    members = ", ".join([f'{link.name}: ["{labels[link.feeder]}", {link.slot}]' for link in links])
    return _digest(f'["{label}", {{{members}}}]')


def _words(text: str) -> list[str]:
    folded = unicodedata.normalize("NFKC", text).casefold()
    words = map(str.strip, folded.split(), repeat(string.punctuation))
    return list(filterfalse(str.isdigit, filter(None, words)))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
