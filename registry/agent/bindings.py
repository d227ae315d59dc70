"""Takes an input's value from an earlier run's output."""

from typing import Literal

from pydantic import Field

from ..bundle.errors import InvalidApp, NotFound
from ..bundle.fields import excerpt
from ..bundle.jsonio import Json
from ..local import ComfyUIError, Output, _tracking
from ..local._jobs import failure
from ..local._outputs import location, safe_name
from ..local._run import MAX_UPLOAD_BYTES, uploaded_name
from ..local._values import find_target, input_names
from . import results
from .calls import Arguments, Call
from .templates import Template


class Binding(Arguments):
    source: str = Field(alias="from", description="A prompt_id or, in a pipeline, an earlier step's id.")
    output: str
    type: Literal["text", "image", "media_filename", "media_url"]
    index: int = Field(0, ge=0)


def aim(template: Template, bindings: dict[str, Binding], params: Json) -> dict[str, Binding]:
    """The bindings by input. A hint pasted whole is keyed by output, and goes to the one input that fits it."""
    named, aimed = input_names(template.bundle), {}
    targets = {name: find_target(template.bundle, name, {}) for name in named}
    taken = [find_target(template.bundle, key, {}) for key in params]
    for key, binding in bindings.items():
        fitting = [key]
        if key == binding.output and key not in named:
            is_file = binding.type in ("image", "media_filename")
            fitting = [
                name
                for name, target in targets.items()
                if target not in taken and (target.upload if is_file else target.kind == "text" and not target.upload)
            ]
        if len(fitting) > 1:
            raise InvalidApp(f'"{excerpt(key)}" could go to {" or ".join(fitting)}: put the binding under one of them')
        for name in fitting:
            if (target := find_target(template.bundle, name, {})) in taken:
                raise InvalidApp(f'the input "{excerpt(name)}" is given twice, in params or bindings')
            if binding.type != "text" and target.kind in ("number", "seed", "toggle", "color"):
                raise InvalidApp(
                    f'the input "{excerpt(name)}" takes a {target.kind}, not a binding of type {binding.type}'
                )
            aimed[name] = binding
            taken.append(target)
    if bindings and not aimed:
        raise InvalidApp(f"no input fits those bindings: the template has {', '.join(named) or 'none'}")
    return aimed


async def pick(call: Call, binding: Binding, prompt_id: str) -> Output:
    state, history = await _tracking.look_up(call.store, call.comfyui, prompt_id)
    if state != "done" or failure(history):
        why = {"unknown": "is unknown", "done": "failed"}.get(
            state, "has not finished: wait for it with get_template_result"
        )
        raise NotFound(f'the run "{excerpt(binding.source)}" that a binding names {why}')
    outputs = results.by_name(history)
    if binding.output not in outputs:
        raise NotFound(f'that run has no output "{excerpt(binding.output)}": it has {", ".join(outputs) or "none"}')
    items = [item for item in outputs[binding.output] if (item.text is not None) == (binding.type == "text")]
    if binding.index >= len(items):
        kind = "text" if binding.type == "text" else "media"
        raise NotFound(f'index {binding.index} is out of range: "{binding.output}" has {len(items)} {kind} items')
    return items[binding.index]


async def value(call: Call, binding: Binding, prompt_id: str) -> str:
    output = await pick(call, binding, prompt_id)
    if output.text is not None:
        return output.text
    if binding.type != "image":
        return call.media_url(output) if binding.type == "media_url" else output.filename
    data = bytearray()
    async with call.comfyui._view(location(output)) as reply:
        async for chunk in reply.aiter_bytes():
            data += chunk
            if len(data) > MAX_UPLOAD_BYTES:
                raise ComfyUIError(f'"{excerpt(output.filename)}" is larger than {MAX_UPLOAD_BYTES >> 20} MiB')
    return uploaded_name(await call.comfyui._upload(safe_name(output.filename), bytes(data)))
