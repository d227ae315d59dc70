"""Runs the batch of `run --each`, and prints how each of its runs ends."""

from pathlib import Path
from typing import Any

import click

from ..bundle.fields import one_line
from ..bundle.model import CheckedApp
from ..local import AppStore, ComfyUI, LocalApp
from ..local.runs import batch_inputs, batches
from ..local.runs.masks import Masks
from . import output


async def run(
    app: LocalApp,
    content: CheckedApp,
    values: dict[str, Any],
    varied: dict[str, str],
    out: Path,
    *,
    masks: Masks,
    yes: bool,
    dry: bool,
    report: bool,
    as_json: bool,
) -> None:
    """Run an app once for each combination of the `varied` values, leaving out the runs that were done before."""
    async with batches.CachingComfyUI(ComfyUI()) as comfyui:
        object_info = await batches.check_shared_values(content, values, varied, comfyui, masks, app.registry)
        items = batch_inputs.items_from_text(content, varied, object_info)
        batch = batches.plan(app, content, values, items, out, masks)
        if dry:
            _show_plan(batch)
            return
        if batch.done_before:
            output.say(f"Going on: {batch.done_before:,} runs of this batch were done before.", stderr=True)
        batch = await batches.resume(batch, AppStore(), comfyui)
        if batch.resumed:
            output.say(f"Going on: {len(batch.resumed):,} runs of this batch were queued before.", stderr=True)
        to_queue = len(batch.left) - len(batch.resumed)
        if to_queue and not yes:
            _confirm_cost(batches.describe_cost(content, object_info, to_queue))
        log = _BatchLog(len(batch.left), as_json)
        await batches.run(batch, AppStore(), comfyui, log.add, report)

    failed = sum(1 for outcome in log.outcomes if outcome.error)
    if as_json:
        runs = [_outcome_as_json(outcome) for outcome in log.outcomes]
        output.print_json({"ok": not failed, "batch": batch.id, "runs": runs, "done_before": batch.done_before})
    if failed:
        total = len(log.outcomes)
        raise click.ClickException(f"{failed:,} of {total:,} runs failed: the same command tries those again")


class _BatchLog:
    """A _BatchLog keeps each run's outcome, and prints a line for it. A note that runs share is printed once."""

    def __init__(self, total: int, as_json: bool) -> None:
        self.outcomes: list[batches.BatchOutcome] = []
        self._total = total
        self._as_json = as_json
        self._printed_notes: set[str] = set()

    def add(self, outcome: batches.BatchOutcome) -> None:
        self.outcomes.append(outcome)
        output.warn(note for note in outcome.notes if note not in self._printed_notes)
        self._printed_notes.update(outcome.notes)
        line = one_line(f"[{len(self.outcomes)}/{self._total}] {outcome.name}: {_describe(outcome)}")
        click.echo(line, err=self._as_json or bool(outcome.error))


def _describe(outcome: batches.BatchOutcome) -> str:
    if outcome.error:
        return f"failed: {outcome.error}"
    return ", ".join(map(str, outcome.files)) or "no output"


def _show_plan(batch: batches.Batch) -> None:
    runs = []
    for _, item in batch.left:
        values = {key: str(value) for key, value in item.values.items()}
        runs.append({"name": item.name, "values": values})
    output.print_json({"runs": runs, "done_before": batch.done_before})


def _confirm_cost(cost: str | None) -> None:
    if not cost:
        return
    if not output.can_ask():
        raise click.ClickException(f"this is {cost}, and there is no terminal to ask on: add --yes")
    output.confirm(f"Start {cost}?")


def _outcome_as_json(outcome: batches.BatchOutcome) -> dict[str, Any]:
    return {**vars(outcome), "files": [str(path) for path in outcome.files]}
