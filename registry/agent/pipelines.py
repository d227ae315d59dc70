"""A pipeline runs templates in order, each fed by those before it."""

import asyncio
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from ..bundle.errors import AppError, InvalidApp
from ..bundle.fields import excerpt
from ..bundle.jsonio import Json
from ..comfyui.jobs import new_id
from ..local.runs import run_reach
from ..local.runs.prepare import check
from ..local.runs.values import check_on_form
from ..local.store import advisories
from . import bindings, run_tools, templates
from .bindings import Binding
from .calls import Arguments, Call, Tools
from .run_tools import OR_JSON_TEXT, Bindings, Masks, Params, Seconds
from .templates import AppTemplate

tools = Tools()
_PROMPT_ID_LENGTH = 36


class Step(Arguments):
    id: str = Field(min_length=1)
    template: str
    params: Params = Field(default_factory=dict)
    masks: Masks = Field(default_factory=dict)
    bindings: Bindings = Field(default_factory=dict)


class Pipeline(Arguments):
    steps: list[Step] = Field(min_length=1, max_length=50)


class PipelineArguments(Arguments):
    pipeline: Annotated[Pipeline, OR_JSON_TEXT] = Field(
        description='{"steps": [{"id", "template", "params", "bindings": {"<input>": {"from": "<earlier step id>", '
        '"output": "<name from get_template>", "type": "image|text|media_filename|media_url", "index": 0}}}]}'
    )
    timeout_per_step: Seconds = 300


@dataclass(frozen=True)
class _CheckedStep:
    template: AppTemplate
    bindings: dict[str, Binding]  # by input


@tools.register(PipelineArguments)
async def run_templates(call: Call, arguments: PipelineArguments) -> Json:
    """Run several templates in order, binding earlier steps' outputs to later inputs.
    All of it is checked first. If a step fails, the finished steps' results come back with it.
    """
    call.run_id = new_id()
    checked_steps: dict[str, _CheckedStep] = {}
    for step in arguments.pipeline.steps:
        try:
            checked_steps[step.id] = await _check_step(call, step, checked_steps)
        except AppError as error:
            return _stopped_at(step, {"status": "failed", "error": f"{error}; no step was run"}, finished=[])

    finished: list[Json] = []
    prompt_ids: dict[str, str] = {}
    for step in arguments.pipeline.steps:
        checked = checked_steps[step.id]
        try:
            result = await run_tools.execute(
                call,
                checked.template,
                step.params,
                checked.bindings,
                arguments.timeout_per_step,
                prompt_ids=prompt_ids,
                step_id=step.id,
                masks=step.masks,
            )
        except AppError as error:
            result = {"status": "failed", "error": str(error)}
        if result["status"] != "completed":
            return _stopped_at(step, result, finished)
        call.run_id = new_id()
        prompt_ids[step.id] = result["prompt_id"]
        finished.append({"id": step.id, "template": checked.template.name, **result})
    last_result = {key: finished[-1][key] for key in ("status", "prompt_id", "outputs", "binding_hint")}
    return {**last_result, "steps": finished}


def _stopped_at(step: Step, result: Json, finished: list[Json]) -> Json:
    return {**result, "failed_step": step.id, "template": step.template, "steps": finished}


async def _check_step(call: Call, step: Step, previous_steps: dict[str, _CheckedStep]) -> _CheckedStep:
    if step.id in previous_steps:
        raise InvalidApp(f'two steps have the id "{excerpt(step.id)}"')
    template = await templates.find(call, step.template)
    advisories.require_runnable(template.app)
    check_on_form(template.content, step.masks)
    by_input = bindings.assign_to_inputs(template, step.bindings, step.params)
    for binding in by_input.values():
        if binding.source in previous_steps:
            _check_output(binding, previous_steps[binding.source].template)
        elif len(binding.source) == _PROMPT_ID_LENGTH:  # a run from before this pipeline
            await bindings.find_output(call, binding, binding.source)
        else:
            raise InvalidApp(f'a binding is from "{excerpt(binding.source)}", which is not an earlier step')
    checked = await check(
        template.content,
        step.params,
        call.comfyui,
        set_later=list(by_input),
        masks=step.masks,
        registry=template.app.registry,
    )
    await asyncio.to_thread(run_reach.check_ahead, template.app, template.content, checked.prompt)
    return _CheckedStep(template, by_input)


def _check_output(binding: Binding, source: AppTemplate) -> None:
    """Raise unless an earlier step's template has the output that a binding names."""
    outputs = source.outputs
    if not outputs:  # what it makes is known only once it has run
        return
    if binding.output not in outputs:
        names = ", ".join(outputs)
        raise InvalidApp(f'step "{binding.source}" has no output "{excerpt(binding.output)}": it has {names}')
    if outputs[binding.output].kind == "text" and binding.type != "text":
        raise InvalidApp(f'"{binding.output}" is text, so its binding must be of type text')
