"""`run --each`."""

from pathlib import Path
from typing import Any

import click

from ..bundle.fields import one_line
from ..bundle.model import CheckedApp
from ..local import AppStore, ComfyUI, LocalApp
from ..local.runs import batch_inputs, batches
from . import output


async def run(
    app: LocalApp,
    content: CheckedApp,
    values: dict[str, Any],
    varied: dict[str, str],
    out: Path,
    yes: bool,
    dry: bool,
    report: bool,
    as_json: bool,
) -> None:
    outcomes, noted = list[batches.Outcome](), set[str]()
    async with batches.OneAsking(ComfyUI()) as comfyui:
        object_info = await batches.checked_once(content, values, varied, comfyui)
        batch = batches.plan(app, content, values, batch_inputs.items(content, varied, object_info), out)
        if dry:
            items = [
                {"name": item.name, "values": {k: str(v) for k, v in item.values.items()}} for _, item in batch.left
            ]
            return output.print_json({"runs": items, "done_before": batch.done_before})
        if batch.done_before:
            output.say(f"Going on: {batch.done_before:,} runs of this batch were done before.", stderr=True)
        batch = await batches.resume(batch, AppStore(), comfyui)
        if batch.resumed:
            output.say(f"Going on: {len(batch.resumed):,} runs of this batch were queued before.", stderr=True)
        to_queue = len(batch.left) - len(batch.resumed)
        if to_queue and not yes and (question := batches.cost(content, object_info, to_queue)):
            if not output.can_ask():
                raise click.ClickException(f"this is {question}, and there is no terminal to ask on: add --yes")
            output.confirm(f"Start {question}?")

        def tell(outcome: batches.Outcome) -> None:
            outcomes.append(outcome)
            output.warn(note for note in outcome.notes if note not in noted)
            noted.update(outcome.notes)
            what = f"failed: {outcome.error}" if outcome.error else ", ".join(map(str, outcome.files)) or "no output"
            line = one_line(f"[{len(outcomes)}/{len(batch.left)}] {outcome.name}: {what}")
            click.echo(line, err=as_json or bool(outcome.error))

        await batches.run(batch, AppStore(), comfyui, tell, report)
    failed = sum(bool(outcome.error) for outcome in outcomes)
    if as_json:
        runs = [vars(outcome) | {"files": list(map(str, outcome.files))} for outcome in outcomes]
        output.print_json({"ok": not failed, "batch": batch.id, "runs": runs, "done_before": batch.done_before})
    if failed:
        raise click.ClickException(f"{failed:,} of {len(outcomes):,} runs failed: the same command tries those again")
    return None
