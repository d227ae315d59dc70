"""Runs one template, and waits for it."""

import asyncio
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from ..bundle import jsonio
from ..bundle.errors import InvalidApp, NotFound
from ..bundle.jsonio import Json
from ..comfyui.jobs import PROMPT_ID, new_id
from ..local import ComfyUIError
from ..local.runs import runner
from . import bindings, results, templates
from .bindings import Binding
from .calls import Call, Tools
from .templates import Named, Template

tools = Tools()


def _from_text(value: Any) -> Any:
    try:
        return jsonio.loads(value.encode(errors="replace") or b"{}", "it") if isinstance(value, str) else value or {}
    except InvalidApp as error:
        raise ValueError(str(error)) from None


OR_JSON_TEXT = BeforeValidator(_from_text, json_schema_input_type=dict[str, Any] | str)
Params = Annotated[dict[str, Any], OR_JSON_TEXT]
Bindings = Annotated[dict[str, Binding], OR_JSON_TEXT]
Seconds = Annotated[float, Field(gt=0, le=86_400, description="Seconds to wait.")]


class RunArguments(Named):
    params: Params = Field({}, description='By input name, such as {"prompt": "a cat", "seed": "random"}.')
    wait: bool = True
    bindings: Bindings = Field({}, description="By input name, each a value from an earlier result's binding_hint.")
    timeout: Seconds = 300


class ResultArguments(Named):
    prompt_id: str = Field(pattern=f"^{PROMPT_ID.pattern}$")
    wait: bool = False
    timeout: Seconds = 300


@tools(RunArguments)
async def run_template(call: Call, given: RunArguments) -> Json:
    """Run a template and return its outputs, with small previews. Omitted inputs keep their defaults.
    To use an earlier result as an input, copy its binding_hint into bindings; never download and upload it.
    If the status is not completed, go on with get_template_result.
    """
    call.run_id = new_id()
    template = await templates.find(call, given.name)
    aimed = bindings.aim(template, given.bindings, given.params)
    return await execute(call, template, given.params, aimed, given.timeout, given.wait)


@tools(ResultArguments, read_only=True)
async def get_template_result(call: Call, given: ResultArguments) -> Json:
    """A run's status (pending, running, completed or failed) and outputs. With wait, it waits up to timeout."""
    template = await templates.find(call, given.name)
    try:
        async with asyncio.timeout(given.timeout):
            prompt = template.content.prompt if given.wait else None
            status = await call.look_up(given.prompt_id, prompt)
    except TimeoutError:
        return _timed_out(given.prompt_id)
    if status.state == "unknown":
        raise NotFound(f"ComfyUI has no job {given.prompt_id}")
    return results.describe(call, status, template.content.form)


async def execute(
    call: Call,
    template: Template,
    params: Json,
    aimed: dict[str, Binding],
    seconds: float,
    wait: bool = True,
    steps: dict[str, str] | None = None,
    step_id: str | None = None,
) -> Json:
    """`steps` has the prompt id of each earlier step in a pipeline."""
    job = None
    try:
        async with asyncio.timeout(seconds):
            bound = {
                key: await bindings.value(call, b, (steps or {}).get(b.source, b.source)) for key, b in aimed.items()
            }
            job = await runner.start(call.store, template.app, params | bound, call.comfyui, call.account, call.run_id)
            call.run_id = job.prompt_id
            result: Json = {"status": "pending", "prompt_id": job.prompt_id}
            if wait:
                prompt = template.content.prompt
                status = await call.look_up(job.prompt_id, prompt)
                result = results.describe(call, status, template.content.form, step_id)
    except TimeoutError:
        if job is None:
            raise ComfyUIError(f"the job could not be queued within {seconds:g} s") from None
        result = _timed_out(job.prompt_id)
    return result | job.news


def _timed_out(prompt_id: str) -> Json:
    return {"status": "timeout", "prompt_id": prompt_id, "next": "It goes on: call get_template_result with wait."}
