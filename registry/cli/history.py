"""The commands `history` and `rerun`, for past runs."""

import json
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any

import click

from ..bundle import fields
from ..bundle.fields import excerpt
from ..comfyui.outputs import Output, view_url
from ..local import AppStore, ComfyUI
from ..local.history import database
from ..local.history.records import RunRecord
from ..local.runs import output_files, past_runs, runner
from ..local.store.folder import read_checked
from ..local.store.installs import app_or_folder
from . import coroutines, dependencies, options, output, reach, runs

_SHORT_ID = 8


@click.command()
@click.argument("run_id", metavar="[RUN]", required=False)
@click.option("--app", "ref", metavar="REF", help="Only this app's runs.")
@click.option("--batch", metavar="ID", help="Only this batch's runs.")
@click.option("--limit", type=click.IntRange(1, past_runs.MAX_LIMIT), default=20, show_default=True)
@click.option("--before", metavar="CURSOR", help="Go on from an earlier page.")
@click.option("--cancel", is_flag=True, help="Cancel RUN, or what is left of --batch.")
@click.option("--delete", is_flag=True, help="Delete RUN or, after asking, all ended runs that match. Files stay.")
@options.yes
@options.apps_dir
@options.comfyui
@options.as_json
@coroutines.asynchronous
async def history(
    run_id: str | None,
    ref: str | None,
    batch: str | None,
    limit: int,
    before: str | None,
    cancel: bool,
    delete: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """List past runs, the latest first, or show one. RUN is a run's id, or the start of it."""
    if "" in (run_id, ref, batch):  # as from a variable that is not set, which must not mean all runs
        raise click.UsageError("RUN, --app and --batch cannot be empty")
    if run_id and (ref or batch or before):
        raise click.UsageError("give either RUN, or the options that choose several")
    if cancel and (delete or ref or not (run_id or batch)):
        raise click.UsageError("--cancel takes either RUN or --batch")
    if delete and before:
        raise click.UsageError("--delete does not go by pages: leave out --before")

    store = AppStore()
    app_ids = [_app_id(store, ref)] if ref else None
    async with ComfyUI() as comfyui:
        if run_id:
            record = await past_runs.get(store, comfyui, run_id)
            if cancel:
                await _cancel_run(store, comfyui, record, as_json)
            elif delete:
                await past_runs.delete(store, comfyui, record)
                output.done(as_json, "Deleted the run.", deleted=1)
            else:
                await _show_run(comfyui, record, as_json)
            return
        if cancel and batch:
            count = await past_runs.cancel_batch(store, comfyui, batch)
            output.done(as_json, f"Cancelled {_count_of_runs(count)}.", cancelled=count)
            return
        page = await past_runs.list_runs(store, comfyui, app_ids, batch, before, limit)

    if page.stale:
        output.warn([f"Runs that are shown as pending or running may have ended: {page.stale}."])
    if delete:
        _delete_ended_runs(store, app_ids, batch, yes, as_json)
    else:
        _show_page(page, as_json)


@click.command()
@click.argument("run_id", metavar="RUN")
@runs.shared_options
@coroutines.stoppable
async def rerun(
    run_id: str,
    settings: tuple[str, ...],
    sources: tuple[str, ...],
    mask_files: tuple[str, ...],
    out: Path,
    no_report: bool,
    allow_reach: bool,
    as_json: bool,
) -> None:
    """Run an app again with the values of a past run, seeds included, and save its outputs."""
    store = AppStore()
    async with ComfyUI() as comfyui:
        record = await past_runs.get(store, comfyui, run_id)
    app = app_or_folder(store, record.folder or str(record.app_id))
    content = read_checked(app)
    changes = await runs.read_values(content, settings, sources)
    masks = runs.read_masks(mask_files)
    past_run = past_runs.values_for_rerun(record, app, content, changes)
    dependencies.show_credits(content.needs, stderr=True)
    run = partial(
        runs.run_once, app, content, changes, out, dry=False, report=not no_report, as_json=as_json, past_run=past_run
    )
    await reach.run_with_consent(app, allow_reach, partial(run, masks=masks))


def _app_id(store: AppStore, ref: str) -> str:
    """Return the id that `--app` names. An app that has been removed still has runs, under its id."""
    if fields.UUID.fullmatch(ref):
        return fields.app_id(ref)
    return app_or_folder(store, ref).id


async def _cancel_run(store: AppStore, comfyui: ComfyUI, record: RunRecord, as_json: bool) -> None:
    cancelled = await runner.cancel(store, comfyui, record.prompt_id)
    sentence = "Cancelled the run." if cancelled else "The run had ended."
    output.done(as_json, sentence, cancelled=int(cancelled))


def _delete_ended_runs(store: AppStore, app_ids: list[str] | None, batch: str | None, yes: bool, as_json: bool) -> None:
    run_ids = database.ended_ids(store.root, app_ids, batch)
    amount = _count_of_runs(len(run_ids))
    if run_ids and not yes:
        if not output.can_ask():
            raise click.ClickException(f"this deletes {amount}, and there is no terminal to ask on: add --yes")
        output.confirm(f"Delete {amount} from the history?")
    database.delete(store.root, run_ids)
    output.done(as_json, f"Deleted {amount}.", deleted=len(run_ids))


def _show_page(page: past_runs.RunListing, as_json: bool) -> None:
    if as_json:
        output.print_json(page.as_json())
        return
    if not page.runs:
        output.say("There are no runs.")
        return
    rows = [
        (run.prompt_id[:_SHORT_ID], _time(run.started_at), run.app_name, run.version, run.state, _given_values(run))
        for run in page.runs
    ]
    output.table(("Run", "Started", "App", "Version", "State", "Values"), rows)
    if page.next:
        output.say(f"For more, add --before {page.next}", "dim")


def _given_values(record: RunRecord) -> str:
    pairs = [f"{used.label}={_as_text(used.value)}" for used in record.used if used.source != "default"]
    return excerpt(", ".join(pairs), 80)


async def _show_run(comfyui: ComfyUI, record: RunRecord, as_json: bool) -> None:
    replaced = await output_files.find_replaced(comfyui, record, record.outputs)
    record.notes += replaced.values()
    if as_json:
        output.print_json(record.as_json())
        return
    _show_heading(record)
    if record.used:
        output.say()
        rows = [(used.label, used.key, _as_text(used.value)) for used in record.used]
        output.table(("Input", "Key", "Value"), rows)
    if record.outputs:
        output.say()
        _show_outputs(record.outputs, replaced, comfyui.url)


def _show_heading(record: RunRecord) -> None:
    title = fields.one_line(record.app_name)
    if record.version:
        title += f", version {record.version}"
    output.say(title, "bold")

    status = f"{record.prompt_id} · {_time(record.started_at)} · {record.state}"
    if record.history and record.ended_at:
        seconds = max(record.ended_at - record.started_at, 0) / 1000
        status += f" after {seconds:.1f} s"
    output.say(status)

    if record.batch:
        output.say(f"{excerpt(record.item, 200)} of the batch {record.batch}", "dim")
    for line in (record.failure, *record.notes):
        if line:
            output.say(fields.one_line(line), "yellow")


def _show_outputs(outputs: list[Output], replaced: Collection[Output], comfyui_url: str) -> None:
    rows = []
    for number, item in enumerate(outputs, 1):
        if item in replaced:
            content = "replaced"
        elif item.text is None:
            content = view_url(comfyui_url, item)
        else:
            content = excerpt(item.text, 500)
        rows.append((number, item.medium, content))
    output.table(("Output", "Kind", ""), rows)


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False)


def _time(milliseconds: int) -> str:
    return output.date(milliseconds // 1000)


def _count_of_runs(count: int) -> str:
    noun = "run" if count == 1 else "runs"
    return f"{count:,} {noun}"
