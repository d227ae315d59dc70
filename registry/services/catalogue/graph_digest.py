"""A graph's digest is what its copies share. Stored digests outlive their apps, so the rule must stay as it is.

It takes in the classes of the nodes, their links and the words of their texts, which include the names of models.
It leaves out ids, titles, numbers, switches, the names of output files, case, spacing and punctuation around words.
"""

import hashlib
import json
import string
import unicodedata

from ...bundle.jsonio import Json

_ROUNDS = 3  # each tells a node of those one more link away
_OUTPUT_NAME = "filename_prefix"


def graph_digest(prompt: Json) -> str:
    """Return the digest of a valid API prompt, in hex."""
    labels = {node_id: _own_label(node) for node_id, node in prompt.items()}
    for _ in range(_ROUNDS):
        labels = {node_id: _digest([labels[node_id], _links(node, labels)]) for node_id, node in prompt.items()}
    return _digest(sorted(labels.values()))


def _own_label(node: Json) -> str:
    texts = {}
    for name, value in node["inputs"].items():
        if isinstance(value, str) and name != _OUTPUT_NAME:
            texts[name] = _words(value)
    return _digest([node["class_type"], texts])


def _links(node: Json, labels: dict[str, str]) -> dict[str, list[str]]:
    """Return the label and the slot of the node that feeds each linked input."""
    links = {}
    for name, value in node["inputs"].items():
        if isinstance(value, list) and len(value) == 2 and str(value[0]) in labels:
            links[name] = [labels[str(value[0])], str(value[1])]
    return links


def _words(text: str) -> list[str]:
    folded = unicodedata.normalize("NFKC", text).casefold()
    words = [word.strip(string.punctuation) for word in folded.split()]
    return [word for word in words if word and not word.isdigit()]


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
