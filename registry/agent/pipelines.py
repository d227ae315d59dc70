"""Runs templates in order, each fed by those before it."""

from typing import Annotated

from pydantic import Field

from ..bundle.errors import AppError, InvalidApp
from ..bundle.fields import excerpt
from ..bundle.jsonio import Json
from ..comfyui.jobs import new_id
from ..local.runs.prepare import check
from . import bindings, run_tools, templates
from .bindings import Binding
from .calls import Arguments, Call, Tools
from .run_tools import OR_JSON_TEXT, Bindings, Params, Seconds
from .templates import Template

tools = Tools()


class Step(Arguments):
    id: str = Field(min_length=1)
    template: str
    params: Params = Field(default_factory=dict)
    bindings: Bindings = Field(default_factory=dict)


class Pipeline(Arguments):
    steps: list[Step] = Field(min_length=1, max_length=50)


class PipelineArguments(Arguments):
    pipeline: Annotated[Pipeline, OR_JSON_TEXT] = Field(
        description='{"steps": [{"id", "template", "params", "bindings": {"<input>": {"from": "<earlier step id>", '
        '"output": "<name from get_template>", "type": "image|text|media_filename|media_url", "index": 0}}}]}'
    )
    timeout_per_step: Seconds = 300


@tools(PipelineArguments)
async def run_templates(call: Call, given: PipelineArguments) -> Json:
    """Run several templates in order, binding earlier steps' outputs to later inputs.
    All of it is checked first. If a step fails, the finished steps' results come back with it.
    """
    call.run_id = new_id()
    checked: dict[str, tuple[Template, dict[str, Binding]]] = {}
    finished: list[Json] = []
    for step in given.pipeline.steps:
        try:
            checked[step.id] = await _check(call, step, {step_id: found for step_id, (found, _) in checked.items()})
        except AppError as error:
            return _stopped(step, {"status": "failed", "error": f"{error}; no step was run"}, finished)
    for step in given.pipeline.steps:
        (template, aimed), earlier = checked[step.id], {done["id"]: done["prompt_id"] for done in finished}
        try:
            result = await run_tools.execute(
                call, template, step.params, aimed, given.timeout_per_step, steps=earlier, step_id=step.id
            )
        except AppError as error:
            result = {"status": "failed", "error": str(error)}
        if result["status"] != "completed":
            return _stopped(step, result, finished)
        call.run_id = new_id()
        finished.append({"id": step.id, "template": template.name, **result})
    last = {part: finished[-1][part] for part in ("status", "prompt_id", "outputs", "binding_hint")}
    return {**last, "steps": finished}


def _stopped(step: Step, result: Json, finished: list[Json]) -> Json:
    return {**result, "failed_step": step.id, "template": step.template, "steps": finished}


async def _check(call: Call, step: Step, earlier: dict[str, Template]) -> tuple[Template, dict[str, Binding]]:
    if step.id in earlier:
        raise InvalidApp(f'two steps have the id "{excerpt(step.id)}"')
    template = await templates.find(call, step.template)
    aimed = bindings.aim(template, step.bindings, step.params)
    for binding in aimed.values():
        if binding.source in earlier:
            _check_output(binding, earlier[binding.source])
        elif len(binding.source) == 36:  # a prompt id, from before this pipeline
            await bindings.pick(call, binding, binding.source)
        else:
            raise InvalidApp(f'a binding is from "{excerpt(binding.source)}", which is not an earlier step')
    await check(template.content, step.params, call.comfyui, set_later=list(aimed))
    return template, aimed


def _check_output(binding: Binding, source: Template) -> None:
    if not (outputs := source.outputs):  # what it makes is known only once it has run
        return
    if binding.output not in outputs:
        raise InvalidApp(
            f'step "{binding.source}" has no output "{excerpt(binding.output)}": it has {", ".join(outputs)}'
        )
    if outputs[binding.output].kind == "text" and binding.type != "text":
        raise InvalidApp(f'"{binding.output}" is text, so its binding must be of type text')
