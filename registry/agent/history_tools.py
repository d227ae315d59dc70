"""These tools use the history of runs. An agent sees the runs of the apps that it can run, and no others."""

import asyncio
from datetime import UTC, datetime

from pydantic import Field

from ..bundle import fields
from ..bundle.jsonio import Json
from ..comfyui.jobs import PROMPT_ID
from ..local.history.records import RunRecord
from ..local.runs import past_runs, runner
from ..local.runs.values import check_on_form
from ..local.store.folder import read_checked
from . import results
from .calls import Arguments, Call, Tools, no_such_run
from .run_tools import Masks, Params

tools = Tools()


class ListArguments(Arguments):
    limit: int = Field(10, ge=1, le=100)
    app_id: str | None = Field(None, pattern=f"^{fields.UUID.pattern}$")
    before: str | None = Field(None, description="The last next.")


class RunIdArguments(Arguments):
    prompt_id: str = Field(pattern=f"^{PROMPT_ID.pattern}$")


class RerunArguments(RunIdArguments):
    masks: Masks = Field({}, description="By image input, a mask in place of that run's.")
    params: Params = Field({}, description="Values to change, by input name.")


@tools.register(ListArguments, read_only=True)
async def list_runs(call: Call, arguments: ListArguments) -> Json:
    """The latest runs, the user's too, with their status. Use it to find a run again after a call has timed out."""
    if arguments.app_id:
        apps = [await call.app(arguments.app_id)]
    else:
        apps = await call.apps()
    app_ids = [app.id for app in apps]
    listing = await past_runs.list_runs(
        call.store, call.comfyui, app_ids, before=arguments.before, limit=arguments.limit
    )
    result: Json = {"runs": [_summary(record) for record in listing.runs], "next": listing.next}
    if listing.stale:
        result["warning"] = f"pending and running ones may have ended: {listing.stale}"
    return result


@tools.register(RunIdArguments, read_only=True)
async def get_run(call: Call, arguments: RunIdArguments) -> Json:
    """A past run's values, outputs and binding_hint, or why it failed."""
    record = await _visible_run(call, arguments.prompt_id)
    result = _summary(record)
    result["values"] = [used.as_json() for used in record.used]
    result["failure"] = record.failure
    notes = list(record.notes)
    if record.history and record.state == "done":
        status = await call.look_up(record.prompt_id)
        notes.extend(status.replaced.values())
        result.update(results.describe(call, status, record.form))
    result["notes"] = notes
    return result


@tools.register(RerunArguments)
async def run_again(call: Call, arguments: RerunArguments) -> Json:
    """Queue a past run again with the same values, seeds included. Then wait with get_template_result."""
    record = await _visible_run(call, arguments.prompt_id)
    app = await call.app(str(record.app_id))
    content = await asyncio.to_thread(read_checked, app)
    # Whoever started that run may have set more than the form offers, such as a credential that must be given again.
    given_then = {used.key for used in record.used if used.source == "given"}
    check_on_form(content, arguments.params.keys() - given_then)
    check_on_form(content, arguments.masks)
    queued = await past_runs.rerun(call.store, record, arguments.params, call.comfyui, call.account, arguments.masks)
    result = _summary(queued)
    if queued.notes:
        result["notes"] = queued.notes
    return result


@tools.register(RunIdArguments, destructive=True)
async def cancel_run(call: Call, arguments: RunIdArguments) -> Json:
    """Take a run off the queue, or interrupt it. No other job is touched."""
    record = await _visible_run(call, arguments.prompt_id)
    if await runner.cancel(call.store, call.comfyui, record.prompt_id):
        return {"prompt_id": arguments.prompt_id, "cancelled": True}
    ended = await _visible_run(call, arguments.prompt_id)
    return {"prompt_id": arguments.prompt_id, "cancelled": False, "status": _status(ended)}


@tools.register(RunIdArguments, destructive=True)
async def delete_run(call: Call, arguments: RunIdArguments) -> Json:
    """Delete an ended run from the history. Its files stay."""
    record = await _visible_run(call, arguments.prompt_id)
    await past_runs.delete(call.store, call.comfyui, record)
    return {"prompt_id": arguments.prompt_id, "deleted": True}


async def _visible_run(call: Call, prompt_id: str) -> RunRecord:
    """Return a run, unless its app is removed or disabled for agents."""
    record = await runner.record_of(call.store, prompt_id)
    visible_ids = {app.id for app in await call.apps()}
    if record.app_id not in visible_ids:
        raise no_such_run(prompt_id)
    return await past_runs.get(call.store, call.comfyui, prompt_id)


def _summary(record: RunRecord) -> Json:
    started_at = datetime.fromtimestamp(record.started_at / 1000, UTC)
    return {
        "prompt_id": record.prompt_id,
        "app_id": record.app_id,
        "name": record.app_name,
        "version": record.version,
        "status": _status(record),
        "at": started_at.isoformat(timespec="seconds"),
    }


def _status(record: RunRecord) -> str:
    return "completed" if record.state == "done" else record.state
