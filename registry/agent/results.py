"""A finished run, as an agent reads it."""

import re

from ..bundle.jsonio import Json
from ..bundle.model import Form
from ..comfyui import files
from ..comfyui.jobs import History
from ..comfyui.outputs import Output, read_outputs
from .calls import Call
from .templates import output_name


def by_name(history: History, form: Form | None = None) -> dict[str, list[Output]]:
    named: dict[str, list[Output]] = {}
    for output in read_outputs(history, form):
        named.setdefault(output_name(output.node_id, history.prompt), []).append(output)
    return named


def describe(call: Call, prompt_id: str, history: History, form: Form, source: str | None = None) -> Json:
    """`source` is what the hints name in place of the prompt id: a pipeline's step."""
    if cause := history.failure:
        return {"status": "failed", "prompt_id": prompt_id, "error": cause}
    outputs = {name: _output(call, name, items) for name, items in by_name(history, form).items()}
    hints = {
        name: {
            "from": source or prompt_id,
            "output": name,
            "type": "image" if "media" in output else "text",
            "index": 0,
        }
        for name, output in outputs.items()
    }
    return {"status": "completed", "prompt_id": prompt_id, "outputs": outputs, "binding_hint": hints}


async def drop_replaced(call: Call, history: History | None) -> list[str]:
    """An earlier run gets no preview of a later one's file. Returns the notes that say so."""
    replaced = await files.replaced(call.comfyui, history, call.to_preview)
    call.to_preview = [output for output in call.to_preview if output not in replaced]
    return list(replaced.values())


def _output(call: Call, name: str, items: list[Output]) -> Json:
    media = [
        {
            "url": call.media_url(o),
            "type": o.kind,
            "medium": o.medium,
            "filename": o.filename,
            "subfolder": o.subfolder,
            "item_type": o.type,
        }
        for o in items
        if o.text is None
    ]
    label = re.sub(r"[\\\[\]<`]", r"\\\g<0>", name)
    parts = {
        "text": [item.text for item in items if item.text is not None],
        "media": media,
        "markdown": "\n".join(f"{'!' * (file['type'] == 'image')}[{label}]({file['url']})" for file in media),
    }
    return {part: value for part, value in parts.items() if value}
