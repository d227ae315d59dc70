"""The `run` command, and what `rerun` shares with it."""

import re
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import click

from ..bundle.fields import excerpt
from ..bundle.model import CheckedApp
from ..local import AppStore, ComfyUI, LocalApp
from ..local.runs import past_runs, runner
from ..local.runs.batch_inputs import file_or_name
from ..local.runs.masks import Masks
from ..local.runs.prepare import RerunValues
from ..local.runs.values import find_target
from ..local.setup import missing
from ..local.store.folder import read_checked
from ..local.store.installs import app_or_folder
from . import batches, coroutines, dependencies, forms, options, output, reach
from .progress_bars import progress_bar


def shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that both `run` and `rerun` have."""
    set_help = "KEY is a label or <nodeId>.<widget>. A file is uploaded, and a seed can be `random`. Repeatable."
    from_help = "Give an input the Nth output, or else the first, of a run in the history. Repeatable."
    mask_help = "The mask for a picture input. White is what changes. Repeatable."
    shared = (
        click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help=set_help),
        click.option("--from", "sources", multiple=True, metavar="KEY=RUN[:N]", help=from_help),
        click.option("--mask", "mask_files", multiple=True, metavar="KEY=FILE", help=mask_help),
        click.option(
            "--out", default="outputs", type=options.FOLDER, metavar="D", show_default=True, help="Where to save."
        ),
        click.option("--no-report", is_flag=True, help="Do not tell the app's registry that it ran."),
        reach.allow_option,
        options.apps_dir,
        options.comfyui,
        options.registry,
        options.as_json,
    )
    for option in reversed(shared):
        command = option(command)
    return command


@click.command("run")
@click.argument("ref")
@shared_options
@click.option(
    "--each",
    multiple=True,
    metavar="KEY=VALUES",
    help="One run for each file of a folder or glob, each number of A..B, or each item of a list. Several multiply.",
)
@options.yes
@click.option("--dry", is_flag=True, help="Print the patched prompt, and queue nothing.")
@click.option("--inputs", "show_inputs", is_flag=True, help="List the app's inputs with their help, and run nothing.")
@coroutines.stoppable
async def run_app(
    ref: str,
    settings: tuple[str, ...],
    sources: tuple[str, ...],
    mask_files: tuple[str, ...],
    each: tuple[str, ...],
    show_inputs: bool,
    yes: bool,
    allow_reach: bool,
    dry: bool,
    out: Path,
    no_report: bool,
    as_json: bool,
) -> None:
    """Run a local app, by id, slug, name or folder, and save its outputs."""
    app = app_or_folder(AppStore(), ref)
    content = read_checked(app)
    if show_inputs:
        if as_json:
            output.print_json({"inputs": content.form.as_json()["inputs"]})
        else:
            forms.show(content)
        return
    values = await read_values(content, settings, sources, dry)
    masks = read_masks(mask_files)
    dependencies.show_credits(content.needs, stderr=True)
    report = not no_report
    if each:
        varied = _parse_pairs("--each", each)
        run = partial(batches.run, app, content, values, varied, out, yes=yes, dry=dry, report=report, as_json=as_json)
    else:
        run = partial(run_once, app, content, values, out, dry=dry, report=report, as_json=as_json)
    await reach.run_with_consent(app, allow_reach, partial(run, masks=masks))


async def run_once(
    app: LocalApp,
    content: CheckedApp,
    values: dict[str, Any],
    out: Path,
    *,
    masks: Masks,
    dry: bool,
    report: bool,
    as_json: bool,
    past_run: RerunValues | None = None,
) -> None:
    """Run an app, or repeat `past_run`, and print what was saved."""
    async with ComfyUI() as comfyui:
        with progress_bar() as progress:
            result = await runner.run_to_end(
                app, values, comfyui, out, dry, report, progress, AppStore(), past_run, masks=masks
            )
    if dry:
        lacks = await dependencies.lacking(content, result.prompt)
        if lacks and not lacks.is_empty:
            output.warn([f"This ComfyUI lacks {missing.describe(lacks)}."])
        output.print_json(result.prompt)
        return

    output.warn(result.notes)
    saved = list(zip(result.outputs, result.files, strict=True))
    if as_json:
        outputs = [{**asdict(item), "path": str(path)} for item, path in saved]
        output.print_json({"ok": True, "prompt_id": result.prompt_id, "values": result.values, "outputs": outputs})
        return
    for name, value in _values_not_as_given(content, values, result.values).items():
        output.say(f"{name} was {excerpt(value, 500)}", "dim")
    for item, path in saved:
        text = f": {excerpt(item.text, 500)}" if item.text else ""
        output.say(f"Saved {path}{text}")
    if not saved:
        output.say("The run finished, and made no output.")


def _values_not_as_given(app: CheckedApp, given: dict[str, Any], used: dict[str, Any]) -> dict[str, Any]:
    """Return the values that the run chose or changed, such as a new seed, under the names that the user knows."""
    typed_names = {find_target(app, name, {}).key: name for name in given}
    values = {}
    for key, value in used.items():
        if key in typed_names:
            name = typed_names[key]
            if _was_changed(given[name], value):
                values[name] = value
        elif key in app.fields:
            values[app.fields[key].label] = value
        else:
            values[key] = value
    return values


def _was_changed(given: Any, used: Any) -> bool:
    """Return whether a run used another value than was given. A text that only became a number does not count."""
    if given == used:
        return False
    return given == "random" or (isinstance(given, str) and isinstance(used, str))


async def read_values(
    app: CheckedApp, settings: tuple[str, ...], sources: tuple[str, ...], dry: bool = False
) -> dict[str, Any]:
    """Return the values that `--set` and `--from` give."""
    values: dict[str, Any] = {}
    for key, text in _parse_pairs("--set", settings).items():
        values[key] = file_or_name(text) if _takes_a_file(app, key) else text
    for key, source in _parse_pairs("--from", sources).items():
        match = re.fullmatch(r"(?P<run>[^:]+)(?::(?P<number>[0-9]{1,6}))?", source)
        if key in values or not match:
            raise click.UsageError(f'--from takes KEY=RUN or KEY=RUN:N, each KEY once, and got "{excerpt(source)}"')
        index = int(match["number"] or 1) - 1
        values[key] = await _output_as_value(app, key, match["run"], index, dry)
    return values


def read_masks(mask_files: tuple[str, ...]) -> Masks:
    """Return the masks that `--mask` gives."""
    return {key: file_or_name(text) for key, text in _parse_pairs("--mask", mask_files).items()}


async def _output_as_value(app: CheckedApp, key: str, run_id: str, index: int, dry: bool) -> str | None:
    async with ComfyUI() as comfyui:
        record = await past_runs.get(AppStore(), comfyui, run_id)
        item = await past_runs.output_of(record, index, comfyui)
        is_file = item.text is None
        if is_file != _takes_a_file(app, key):
            raise click.UsageError(f'that output is {item.medium}, which "{excerpt(key)}" does not take')
        if dry and is_file:  # a dry run copies nothing
            return item.filename
        return await past_runs.as_input(item, comfyui)


def _takes_a_file(app: CheckedApp, key: str) -> bool:
    return bool(find_target(app, key, {}).upload)


def _parse_pairs(option: str, arguments: tuple[str, ...]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for argument in arguments:
        key, equals, text = argument.partition("=")
        if not equals or key in pairs:
            raise click.UsageError(f'{option} takes KEY=VALUE, each KEY once, and got "{excerpt(argument)}"')
        pairs[key] = text
    return pairs
