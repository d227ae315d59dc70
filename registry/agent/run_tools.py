"""These tools run one template, and wait for it."""

import asyncio
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from ..bundle import jsonio
from ..bundle.errors import InvalidApp, NotFound
from ..bundle.jsonio import Json
from ..bundle.surrogates import to_utf8
from ..comfyui.jobs import PROMPT_ID, new_id
from ..local import ComfyUIError
from ..local.runs import runner
from ..local.runs.values import check_on_form
from . import bindings, results, templates
from .bindings import Binding
from .calls import Call, Tools
from .templates import AppTemplate, TemplateArguments

tools = Tools()


def _parse_json_text(value: Any) -> Any:
    """Read an argument that may be an object, or the JSON text of one."""
    if not value:
        return {}
    if not isinstance(value, str):
        return value
    try:
        return jsonio.loads(to_utf8(value), "it")
    except InvalidApp as error:
        raise ValueError(str(error)) from None


OR_JSON_TEXT = BeforeValidator(_parse_json_text, json_schema_input_type=dict[str, Any] | str)
Params = Annotated[dict[str, Any], OR_JSON_TEXT]
Masks = Annotated[dict[str, str], OR_JSON_TEXT]
Bindings = Annotated[dict[str, Binding], OR_JSON_TEXT]
Seconds = Annotated[float, Field(gt=0, le=86_400, description="Seconds to wait.")]


class RunArguments(TemplateArguments):
    params: Params = Field({}, description='By input name, such as {"prompt": "a cat", "seed": "random"}.')
    masks: Masks = Field({}, description="By image input, the name of an uploaded mask. White is what changes.")
    wait: bool = True
    bindings: Bindings = Field({}, description="By input name, each a value from an earlier result's binding_hint.")
    timeout: Seconds = 300


class ResultArguments(TemplateArguments):
    prompt_id: str = Field(pattern=f"^{PROMPT_ID.pattern}$")
    wait: bool = False
    timeout: Seconds = 300


@tools.register(RunArguments)
async def run_template(call: Call, arguments: RunArguments) -> Json:
    """Run a template and return its outputs, with small previews. Omitted inputs keep their defaults.
    To use an earlier result as an input, copy its binding_hint into bindings; never download and upload it.
    If the status is not completed, go on with get_template_result.
    """
    call.run_id = new_id()
    template = await templates.find(call, arguments.name)
    check_on_form(template.content, arguments.masks)
    by_input = bindings.assign_to_inputs(template, arguments.bindings, arguments.params)
    return await execute(
        call, template, arguments.params, by_input, arguments.timeout, arguments.wait, masks=arguments.masks
    )


@tools.register(ResultArguments, read_only=True)
async def get_template_result(call: Call, arguments: ResultArguments) -> Json:
    """A run's status (pending, running, completed or failed) and outputs. With wait, it waits up to timeout."""
    template = await templates.find(call, arguments.name)
    wait_for = template.content.prompt if arguments.wait else None
    try:
        async with asyncio.timeout(arguments.timeout):
            status = await call.look_up(arguments.prompt_id, wait_for)
    except TimeoutError:
        return _timed_out(arguments.prompt_id)
    if status.state == "unknown":
        raise NotFound(f"ComfyUI has no job {arguments.prompt_id}")
    return results.describe(call, status, template.content.form)


async def execute(
    call: Call,
    template: AppTemplate,
    params: Json,
    bindings_by_input: dict[str, Binding],
    seconds: float,
    wait: bool = True,
    prompt_ids: dict[str, str] | None = None,
    step_id: str | None = None,
    masks: dict[str, str] | None = None,
) -> Json:
    """Run a template, and return its result. In a pipeline, `prompt_ids` has the run of each earlier step."""
    prompt_ids = prompt_ids or {}
    record = None
    try:
        async with asyncio.timeout(seconds):
            values = dict(params)
            for name, binding in bindings_by_input.items():
                source_run = prompt_ids.get(binding.source, binding.source)
                values[name] = await bindings.resolve(call, binding, source_run)
            record = await runner.start(
                call.store, template.app, values, call.comfyui, call.account, call.run_id, masks=masks
            )
            call.run_id = record.prompt_id
            if wait:
                status = await call.look_up(record.prompt_id, wait_for=template.content.prompt)
                result = results.describe(call, status, template.content.form, step_id)
            else:
                result = {"status": "pending", "prompt_id": record.prompt_id}
    except TimeoutError:
        if record is None:
            raise ComfyUIError(f"the job could not be queued within {seconds:g} s") from None
        result = _timed_out(record.prompt_id)
    return result | record.values_and_notes()


def _timed_out(prompt_id: str) -> Json:
    return {"status": "timeout", "prompt_id": prompt_id, "next": "It goes on: call get_template_result with wait."}
