"""Publish requests of a chosen size."""

import base64
import json
import random
import uuid

from . import catalogue


def request(number: int, size: int, as_image: bool = False) -> bytes:
    """Return a request that is padded with nodes, as real ones are, or with a base64 image, as the largest are."""
    app = catalogue.make_app(-number)
    chance = random.Random(number)
    prompt = {str(n): {"class_type": name, "inputs": {}} for n, name in enumerate(app.needs["node_classes"], 1)}
    prompt["1"]["inputs"] = {f"model_{n}": model["name"] for n, model in enumerate(app.needs["models"])}
    if as_image:
        prompt["2"]["inputs"] = {"image": base64.b64encode(chance.randbytes(size * 3 // 4)).decode()}
    count = 0 if as_image else min(size // 207, 15_000)
    nodes = [
        {
            "id": n,
            "type": chance.choice(app.needs["node_classes"]),
            "pos": [chance.uniform(0, 4000), chance.uniform(0, 4000)],
            "widgets_values": [
                chance.getrandbits(48),
                " ".join(catalogue.WORDS["en"].pick(chance, round((size / count - 125) / 7.42))),
            ],
        }
        for n in range(count)
    ]
    fields = {"id": str(uuid.uuid4()), "name": app.name, "description": app.description, "tags": app.tags}
    body = {"creator_key": chance.randbytes(32).hex(), "creator_name": app.creator, "app": fields}
    return json.dumps({**body, "prompt": prompt, "workflow": {"nodes": nodes}}, separators=(",", ":")).encode()
