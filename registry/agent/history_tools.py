"""The history of runs. An agent sees those of the apps that it can run, and no others."""

import asyncio
from datetime import UTC, datetime

from pydantic import Field

from ..bundle import fields
from ..bundle.jsonio import Json
from ..comfyui.jobs import PROMPT_ID
from ..local.history.records import Record
from ..local.runs import past_runs, runner
from ..local.runs.values import check_on_form
from ..local.store.folder import read_checked
from . import results
from .calls import Arguments, Call, Tools, no_such_run
from .run_tools import Params

tools = Tools()


class ListArguments(Arguments):
    limit: int = Field(10, ge=1, le=100)
    app_id: str | None = Field(None, pattern=f"^{fields.UUID.pattern}$")
    before: str | None = Field(None, description="The last next.")


class OneRun(Arguments):
    prompt_id: str = Field(pattern=f"^{PROMPT_ID.pattern}$")


class AgainArguments(OneRun):
    params: Params = Field({}, description="Values to change, by input name.")


@tools(ListArguments, read_only=True)
async def list_runs(call: Call, given: ListArguments) -> Json:
    """The latest runs, the user's too, with their status. Use it to find a run again after a call has timed out."""
    apps = [await call.app(given.app_id)] if given.app_id else await call.apps()
    listing = await past_runs.listed(
        call.store, call.comfyui, [app.id for app in apps], None, given.before, given.limit
    )
    warning = {"warning": f"pending and running ones may have ended: {listing.stale}"} if listing.stale else {}
    return {"runs": list(map(_summary, listing.runs)), "next": listing.next, **warning}


@tools(OneRun, read_only=True)
async def get_run(call: Call, given: OneRun) -> Json:
    """A past run's values, outputs and binding_hint, or why it failed."""
    record = await _visible(call, given.prompt_id)
    shown: Json = {"values": [used.as_json() for used in record.used], "failure": record.failure}
    if record.history and record.state == "done":
        status = await call.look_up(record.prompt_id)
        record.notes += status.replaced.values()
        shown |= results.describe(call, status, record.form)
    return _summary(record) | shown | {"notes": record.notes}


@tools(AgainArguments)
async def run_again(call: Call, given: AgainArguments) -> Json:
    """Queue a past run again with the same values, seeds included. Then wait with get_template_result."""
    record = await _visible(call, given.prompt_id)
    content = await asyncio.to_thread(read_checked, await call.app(str(record.app_id)))
    # Whoever started that run may have set more than the form offers, such as a credential that must be given again.
    set_then = {used.key for used in record.used if used.source == "given"}
    check_on_form(content, given.params.keys() - set_then)
    queued = await past_runs.again(call.store, record, given.params, call.comfyui, call.account)
    return _summary(queued) | ({"notes": queued.notes} if queued.notes else {})


@tools(OneRun)
async def cancel_run(call: Call, given: OneRun) -> Json:
    """Take a run off the queue, or interrupt it. No other job is touched."""
    record = await _visible(call, given.prompt_id)
    if await runner.cancel(call.store, call.comfyui, record.prompt_id):
        return {"prompt_id": given.prompt_id, "cancelled": True}
    return {"prompt_id": given.prompt_id, "cancelled": False, "status": _status(await _visible(call, given.prompt_id))}


@tools(OneRun)
async def delete_run(call: Call, given: OneRun) -> Json:
    """Delete an ended run from the history. Its files stay."""
    await past_runs.delete(call.store, call.comfyui, await _visible(call, given.prompt_id))
    return {"prompt_id": given.prompt_id, "deleted": True}


async def _visible(call: Call, prompt_id: str) -> Record:
    if (await runner.record_of(call.store, prompt_id)).app_id not in {app.id for app in await call.apps()}:
        raise no_such_run(prompt_id)
    return await past_runs.get(call.store, call.comfyui, prompt_id)


def _summary(record: Record) -> Json:
    return {
        "prompt_id": record.prompt_id,
        "app_id": record.app_id,
        "name": record.app_name,
        "version": record.version,
        "status": _status(record),
        "at": datetime.fromtimestamp(record.started_at / 1000, UTC).isoformat(timespec="seconds"),
    }


def _status(record: Record) -> str:
    return "completed" if record.state == "done" else record.state
