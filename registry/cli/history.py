import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

import click

from ..bundle import fields
from ..bundle.fields import excerpt
from ..comfyui.outputs import Output, view_url
from ..local import AppStore, ComfyUI
from ..local.history import database
from ..local.history.records import Record
from ..local.runs import output_files, past_runs, runner
from ..local.store.folder import read_checked
from ..local.store.installs import app_or_folder
from . import dependencies, options, output, runs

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
@options.asynchronous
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
    apps = [_app_id(store, ref)] if ref else None
    async with ComfyUI() as comfyui:
        if run_id:
            return await _one(store, comfyui, await past_runs.get(store, comfyui, run_id), cancel, delete, as_json)
        if cancel:
            count = await past_runs.cancel_batch(store, comfyui, str(batch))
            return output.done(as_json, f"Cancelled {_runs(count)}.", cancelled=count)
        listing = await past_runs.listed(store, comfyui, apps, batch, before, limit)
    if listing.stale:
        output.warn([f"Runs that are shown as pending or running may have ended: {listing.stale}."])
    return _delete_all(store, apps, batch, yes, as_json) if delete else _show_list(listing, as_json)


@click.command()
@click.argument("run_id", metavar="RUN")
@runs.shared_options
@options.stoppable
async def rerun(
    run_id: str, settings: tuple[str, ...], sources: tuple[str, ...], out: Path, no_report: bool, as_json: bool
) -> None:
    """Run an app again with the values of a past run, seeds included, and save its outputs."""
    store = AppStore()
    async with ComfyUI() as comfyui:
        record = await past_runs.get(store, comfyui, run_id)
    content = read_checked(app := app_or_folder(store, record.folder or str(record.app_id)))
    changes = await runs.read_values(content, settings, sources)
    earlier = past_runs.repeated(record, app, content, changes)
    dependencies.show_credits(content.needs, stderr=True)
    await runs.run_once(app, content, changes, out, False, not no_report, as_json, earlier)


def _app_id(store: AppStore, ref: str) -> str:
    """An app that has been removed still has runs, under its id."""
    if fields.UUID.fullmatch(ref):
        return fields.app_id(ref)
    return app_or_folder(store, ref).id


async def _one(store: AppStore, comfyui: ComfyUI, record: Record, cancel: bool, delete: bool, as_json: bool) -> None:
    if cancel:
        cancelled = await runner.cancel(store, comfyui, record.prompt_id)
        output.done(as_json, "Cancelled the run." if cancelled else "The run had ended.", cancelled=int(cancelled))
    elif delete:
        await past_runs.delete(store, comfyui, record)
        output.done(as_json, "Deleted the run.", deleted=1)
    else:
        replaced = await output_files.replaced(comfyui, record, record.outputs)
        record.notes += replaced.values()
        output.print_json(record.as_json()) if as_json else _show(record, comfyui.url, replaced)


def _delete_all(store: AppStore, apps: list[str] | None, batch: str | None, yes: bool, as_json: bool) -> None:
    if (ids := database.ended_ids(store.root, apps, batch)) and not yes:
        if not output.can_ask():
            raise click.ClickException(f"this deletes {_runs(len(ids))}, and there is no terminal to ask on: add --yes")
        output.confirm(f"Delete {_runs(len(ids))} from the history?")
    database.delete(store.root, ids)
    output.done(as_json, f"Deleted {_runs(len(ids))}.", deleted=len(ids))


def _show_list(listing: past_runs.Listing, as_json: bool) -> None:
    if as_json:
        return output.print_json(listing.as_json())
    if not listing.runs:
        return output.say("There are no runs.")
    rows = [
        (run.prompt_id[:_SHORT_ID], _time(run.started_at), run.app_name, run.version, run.state, _summary(run))
        for run in listing.runs
    ]
    output.table(("Run", "Started", "App", "Version", "State", "Values"), rows)
    return output.say(f"For more, add --before {listing.next}", "dim") if listing.next else None


def _summary(record: Record) -> str:
    return excerpt(", ".join(f"{one.label}={_text(one.value)}" for one in record.used if one.source != "default"), 80)


def _show(record: Record, url: str, replaced: Collection[Output]) -> None:
    output.say(fields.one_line(record.app_name) + (f", version {record.version}" if record.version else ""), "bold")
    took = (
        f"after {max(record.ended_at - record.started_at, 0) / 1000:.1f} s"
        if record.history and record.ended_at
        else ""
    )
    output.say(f"{record.prompt_id} · {_time(record.started_at)} · {record.state} {took}".strip())
    if record.batch:
        output.say(f"{excerpt(record.item, 200)} of the batch {record.batch}", "dim")
    for line in filter(None, (record.failure, *record.notes)):
        output.say(fields.one_line(line), "yellow")
    if record.used:
        output.say()
        output.table(("Input", "Key", "Value"), [(one.label, one.key, _text(one.value)) for one in record.used])
    if outputs := record.outputs:
        output.say()
        places = ["replaced" if item in replaced else _place(item, url) for item in outputs]
        output.table(("Output", "Kind", ""), [(n + 1, item.medium, places[n]) for n, item in enumerate(outputs)])


def _place(item: Output, url: str) -> str:
    return view_url(url, item) if item.text is None else excerpt(item.text, 500)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _time(milliseconds: int) -> str:
    return output.date(milliseconds // 1000)


def _runs(count: int) -> str:
    return f"{count:,} run{'s' * (count != 1)}"


COMMANDS = [history, rerun]
