import re
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from ..bundle.fields import excerpt
from ..bundle.model import CheckedApp
from ..local import AppStore, ComfyUI, LocalApp
from ..local.runs import past_runs, runner
from ..local.runs.batch_inputs import file_or_name
from ..local.runs.prepare import Earlier
from ..local.runs.values import find_target
from ..local.setup.missing import in_words
from ..local.store.folder import read_checked
from ..local.store.installs import app_or_folder
from . import batches, dependencies, forms, options, output


def shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Of `run` and `rerun`."""
    set_help = "KEY is a label or <nodeId>.<widget>. A file is uploaded, and a seed can be `random`. Repeatable."
    from_help = "Give an input the Nth output, or else the first, of a run in the history. Repeatable."
    shared = (
        click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help=set_help),
        click.option("--from", "sources", multiple=True, metavar="KEY=RUN[:N]", help=from_help),
        click.option(
            "--out", default="outputs", type=options.FOLDER, metavar="D", show_default=True, help="Where to save."
        ),
        click.option("--no-report", is_flag=True, help="Do not tell the app's registry that it ran."),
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
@options.stoppable
async def run_app(
    ref: str,
    settings: tuple[str, ...],
    sources: tuple[str, ...],
    each: tuple[str, ...],
    show_inputs: bool,
    yes: bool,
    dry: bool,
    out: Path,
    no_report: bool,
    as_json: bool,
) -> None:
    """Run a local app, by id, slug, name or folder, and save its outputs."""
    app = app_or_folder(AppStore(), ref)
    content = read_checked(app)
    if show_inputs:
        return output.print_json({"inputs": content.form.as_json()["inputs"]}) if as_json else forms.show(content)
    values = await read_values(content, settings, sources, dry)
    dependencies.show_credits(content.needs, stderr=True)
    if each:
        return await batches.run(app, content, values, _pairs("--each", each), out, yes, dry, not no_report, as_json)
    return await run_once(app, content, values, out, dry, not no_report, as_json)


async def run_once(
    app: LocalApp,
    content: CheckedApp,
    values: dict[str, Any],
    out: Path,
    dry: bool,
    report: bool,
    as_json: bool,
    earlier: Earlier | None = None,
) -> None:
    async with ComfyUI() as comfyui:
        with output.progress_bar() as progress:
            result = await runner.run_whole(app, values, comfyui, out, dry, report, progress, AppStore(), earlier)
    if dry:
        if (lacks := await dependencies.lacking(content, result.prompt)) and not lacks.is_empty:
            output.warn([f"This ComfyUI lacks {in_words(lacks)}."])
        return output.print_json(result.prompt)
    output.warn(result.notes)
    saved = list(zip(result.outputs, result.files, strict=True))
    if as_json:
        outputs = [{**asdict(item), "path": str(path)} for item, path in saved]
        return output.print_json(
            {"ok": True, "prompt_id": result.prompt_id, "values": result.values, "outputs": outputs}
        )
    for key, used in _not_as_given(content, values, result.values).items():
        output.say(f"{key} was {excerpt(used, 500)}", "dim")
    for item, path in saved:
        output.say(f"Saved {path}" + (f": {excerpt(item.text, 500)}" if item.text else ""))
    return None if saved else output.say("The run finished, and made no output.")


def _not_as_given(app: CheckedApp, given: dict[str, Any], used: dict[str, Any]) -> dict[str, Any]:
    typed = {find_target(app, key, {}).key: key for key in given}
    return {
        typed.get(key) or (app.fields[key].label if key in app.fields else key): value
        for key, value in used.items()
        if key not in typed
        or given[typed[key]] == "random" != value
        or (isinstance(value, str) and isinstance(given[typed[key]], str) and given[typed[key]] != value)
    }


async def read_values(
    app: CheckedApp, settings: tuple[str, ...], sources: tuple[str, ...], dry: bool = False
) -> dict[str, Any]:
    given = _pairs("--set", settings)
    values = {key: file_or_name(text) if find_target(app, key, {}).upload else text for key, text in given.items()}
    for key, source in _pairs("--from", sources).items():
        if key in values or not (named := re.fullmatch(r"([^:]+)(?::([0-9]{1,6}))?", source)):
            raise click.UsageError(f'--from takes KEY=RUN or KEY=RUN:N, each KEY once, and got "{excerpt(source)}"')
        async with ComfyUI() as comfyui:
            made = await past_runs.output_of(
                await past_runs.get(AppStore(), comfyui, named[1]), int(named[2] or 1) - 1, comfyui
            )
            if (made.text is None) != bool(find_target(app, key, {}).upload):
                raise click.UsageError(f'that output is {made.medium}, which "{excerpt(key)}" does not take')
            values[key] = made.filename if dry and made.text is None else await past_runs.as_input(made, comfyui)
    return values


def _pairs(option: str, settings: tuple[str, ...]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for setting in settings:
        key, equals, text = setting.partition("=")
        if not equals or key in pairs:
            raise click.UsageError(f'{option} takes KEY=VALUE, each KEY once, and got "{excerpt(setting)}"')
        pairs[key] = text
    return pairs


COMMANDS = [run_app]
