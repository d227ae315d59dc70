"""Publish requests for real workflows: the reference corpus if it is beside the repository, or else made-up ones."""

import json
import random
import uuid
from pathlib import Path

from registry.bundle.graphs.prompt import is_link
from registry.bundle.jsonio import Json

from . import catalogue, uploads

_CORPUS = Path(__file__).resolve().parents[2] / "shared/corpus/pairs"
_MADE_UP, _MADE_UP_BYTES = 200, 25_000
_FORM_FIELDS = 8


def requests() -> tuple[list[bytes], str]:
    """And a sentence that says which they are."""
    files = sorted(_CORPUS.glob("*.prompt.json"))
    if files:
        workflows = (file.with_name(file.name.replace(".prompt.", ".workflow.")) for file in files)
        graphs = [
            (json.loads(prompt.read_bytes()), json.loads(workflow.read_bytes()))
            for prompt, workflow in zip(files, workflows, strict=True)
        ]
        source = "real workflows of the corpus in ../shared"
    else:
        bodies = (json.loads(uploads.request(5_000 + number, _MADE_UP_BYTES)) for number in range(_MADE_UP))
        graphs = [(body["prompt"], body["workflow"]) for body in bodies]
        source = "made-up workflows of a real one's size, since ../shared is not here"
    return [_request(n, *pair) for n, pair in enumerate(graphs)], f"App pages are those of {len(graphs)} {source}."


def _request(number: int, prompt: Json, workflow: Json) -> bytes:
    app, chance = catalogue.make_app(-5_000 - number), random.Random(f"workflow {number}")
    inputs = [
        {"nodeId": node_id, "widget": name, "kind": "text" if isinstance(value, str) else "number", "default": value}
        for node_id, node in prompt.items()
        for name, value in node["inputs"].items()
        if not is_link(value)
    ]
    description = f"**{app.name}**\n\n{app.description}\n\n" + "".join(f"- `{tag}`\n" for tag in app.tags)
    fields = {"id": str(uuid.uuid4()), "name": app.name, "description": description, "tags": app.tags}
    body = {"creator_key": chance.randbytes(32).hex(), "creator_name": app.creator, "prompt": prompt}
    form = {"inputs": inputs[:_FORM_FIELDS]}
    return json.dumps({**body, "workflow": workflow, "app": {**fields, "app_mode": form}}).encode()
