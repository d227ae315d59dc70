"""Takes an input's value from an earlier run's output."""

from typing import Literal

from pydantic import Field

from ..bundle.errors import Conflict, InvalidApp, NotFound
from ..bundle.fields import excerpt
from ..bundle.jsonio import Json
from ..comfyui import files
from ..comfyui.outputs import Output
from ..local.runs.values import check_on_form, find_target, input_names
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
    check_on_form(template.content, params)
    named, aimed = input_names(template.content), {}
    targets = {name: find_target(template.content, name, {}) for name in named}
    taken = [find_target(template.content, key, {}) for key in params]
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
        check_on_form(template.content, fitting)
        for name in fitting:
            if (target := find_target(template.content, name, {})) in taken:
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
    status = await call.look_up(prompt_id)
    if status.history is None or status.failure:
        unfinished = "has not finished: wait for it with get_template_result"
        why = {"unknown": "is unknown", "done": "failed"}.get(status.state, unfinished)
        raise NotFound(f'the run "{excerpt(binding.source)}" that a binding names {why}')
    outputs = results.by_name(status.history)
    if binding.output not in outputs:
        raise NotFound(f'that run has no output "{excerpt(binding.output)}": it has {", ".join(outputs) or "none"}')
    items = [item for item in outputs[binding.output] if (item.text is not None) == (binding.type == "text")]
    if binding.index >= len(items):
        kind = "text" if binding.type == "text" else "media"
        raise NotFound(f'index {binding.index} is out of range: "{binding.output}" has {len(items)} {kind} items')
    if items[binding.index] in status.replaced:
        raise Conflict(status.replaced[items[binding.index]])
    return items[binding.index]


async def value(call: Call, binding: Binding, prompt_id: str) -> str:
    output = await pick(call, binding, prompt_id)
    if output.text is not None:
        return output.text
    if binding.type != "image":
        return call.link(output, prompt_id) if binding.type == "media_url" else output.filename
    return (await files.copy_to_inputs(call.comfyui, output)).value
