"""A binding takes an input's value from an earlier run's output."""

from typing import Literal

from pydantic import Field

from ..bundle.errors import Conflict, InvalidApp, NotFound
from ..bundle.fields import excerpt
from ..bundle.jsonio import Json
from ..comfyui import files
from ..comfyui.outputs import Output
from ..local.runs.runner import RunStatus
from ..local.runs.values import InputTarget, check_on_form, find_target, input_names
from . import results
from .calls import Arguments, Call
from .templates import AppTemplate


class Binding(Arguments):
    source: str = Field(alias="from", description="A prompt_id or, in a pipeline, an earlier step's id.")
    output: str
    type: Literal["text", "image", "media_filename", "media_url"]
    index: int = Field(0, ge=0)


def assign_to_inputs(template: AppTemplate, bindings: dict[str, Binding], params: Json) -> dict[str, Binding]:
    """Return the bindings by input. A hint pasted whole is keyed by output, and goes to the one input that fits it."""
    app = template.content
    check_on_form(app, params)
    targets = {name: find_target(app, name, {}) for name in input_names(app)}
    taken = [find_target(app, key, {}) for key in params]
    assigned = {}
    for key, binding in bindings.items():
        name = key
        is_pasted_hint = key == binding.output and key not in targets
        if is_pasted_hint:
            fitting = [name for name, target in targets.items() if target not in taken and _fits(binding, target)]
            if not fitting:
                continue
            if len(fitting) > 1:
                choices = " or ".join(fitting)
                raise InvalidApp(f'"{excerpt(key)}" could go to {choices}: put the binding under one of them')
            name = fitting[0]
        check_on_form(app, [name])
        target = find_target(app, name, {})
        if target in taken:
            raise InvalidApp(f'the input "{excerpt(name)}" is given twice, in params or bindings')
        if binding.type != "text" and target.kind in ("number", "seed", "toggle", "color"):
            raise InvalidApp(f'the input "{excerpt(name)}" takes a {target.kind}, not a binding of type {binding.type}')
        assigned[name] = binding
        taken.append(target)
    if bindings and not assigned:
        raise InvalidApp(f"no input fits those bindings: the template has {', '.join(targets) or 'none'}")
    return assigned


def _fits(binding: Binding, target: InputTarget) -> bool:
    if binding.type in ("image", "media_filename"):
        return bool(target.upload)
    return target.kind == "text" and not target.upload


async def find_output(call: Call, binding: Binding, prompt_id: str) -> Output:
    """Return the output of a run that a binding names."""
    status = await call.look_up(prompt_id)
    if status.history is None or status.failure:
        raise NotFound(f'the run "{excerpt(binding.source)}" that a binding names {_why_unusable(status)}')
    outputs = results.outputs_by_name(status.history)
    if binding.output not in outputs:
        raise NotFound(f'that run has no output "{excerpt(binding.output)}": it has {", ".join(outputs) or "none"}')
    if binding.type == "text":
        kind = "text"
        items = [item for item in outputs[binding.output] if item.text is not None]
    else:
        kind = "media"
        items = [item for item in outputs[binding.output] if item.text is None]
    if binding.index >= len(items):
        raise NotFound(f'index {binding.index} is out of range: "{binding.output}" has {len(items)} {kind} items')
    output = items[binding.index]
    if output in status.replaced:
        raise Conflict(status.replaced[output])
    return output


def _why_unusable(status: RunStatus) -> str:
    if status.state == "unknown":
        return "is unknown"
    if status.state == "done":
        return "failed"
    return "has not finished: wait for it with get_template_result"


async def resolve(call: Call, binding: Binding, prompt_id: str) -> str:
    """Return the value that a binding gives its input. An image is copied among ComfyUI's inputs."""
    output = await find_output(call, binding, prompt_id)
    if output.text is not None:
        return output.text
    if binding.type == "media_url":
        return call.link(output, prompt_id)
    if binding.type == "media_filename":
        return output.filename
    copy = await files.copy_to_inputs(call.comfyui, output)
    return copy.value
