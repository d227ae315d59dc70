"""A finished run, as an agent reads it."""

import re

from ..bundle.jsonio import Json
from ..bundle.model import Form
from ..comfyui.jobs import History
from ..comfyui.outputs import Output, read_outputs
from ..local.runs.runner import Status
from .calls import Call
from .templates import output_name


def by_name(history: History, form: Form | None = None) -> dict[str, list[Output]]:
    named: dict[str, list[Output]] = {}
    for output in read_outputs(history, form):
        named.setdefault(output_name(output.node_id, history.prompt), []).append(output)
    return named


def describe(call: Call, status: Status, form: Form, source: str | None = None) -> Json:
    """`source` is what the hints name in place of the prompt id: a pipeline's step."""
    prompt_id = status.prompt_id
    if status.history is None:
        return {"status": status.state, "prompt_id": prompt_id}
    if status.failure:
        return {"status": "failed", "prompt_id": prompt_id, "error": status.failure}
    call.to_preview = [output for output in read_outputs(status.history, form) if output not in status.replaced]
    outputs = {name: _output(call, status, name, items) for name, items in by_name(status.history, form).items()}
    hints = {
        name: {
            "from": source or prompt_id,
            "output": name,
            "type": "image" if "media" in output else "text",
            "index": 0,
        }
        for name, output in outputs.items()
    }
    result = {"status": "completed", "prompt_id": prompt_id, "outputs": outputs, "binding_hint": hints}
    if status.replaced:
        return result | {"notes": list(status.replaced.values())}
    return result


def _output(call: Call, status: Status, name: str, items: list[Output]) -> Json:
    media = [
        {
            # A replaced file keeps its place, since a binding names the others by their index.
            **({"replaced": True} if o in status.replaced else {"url": call.link(o, status.prompt_id)}),
            "type": o.kind,
            "medium": o.medium,
            "filename": o.filename,
            "subfolder": o.subfolder,
            "item_type": o.type,
        }
        for o in items
        if o.text is None
    ]
    linked = [file for file in media if "url" in file]
    label = re.sub(r"[\\\[\]<`]", r"\\\g<0>", name)
    parts = {
        "text": [item.text for item in items if item.text is not None],
        "media": media,
        "markdown": "\n".join(f"{'!' * (file['type'] == 'image')}[{label}]({file['url']})" for file in linked),
    }
    return {part: value for part, value in parts.items() if value}
