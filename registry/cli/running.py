from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from ..bundle.fields import excerpt
from ..bundle.model import CheckedApp
from ..local import AppStore, ComfyUI, run
from ..local.running.values import find_target
from ..local.setup.missing import in_words
from ..local.store.folder import read_checked
from ..local.store.installing import app_or_folder
from . import needs, options, output


@click.command("run")
@click.argument("ref")
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    help="KEY is a label or <nodeId>.<widget>. A file is uploaded, and a seed can be `random`. Repeatable.",
)
@click.option("--dry", is_flag=True, help="Print the patched prompt, and queue nothing.")
@click.option("--out", default="outputs", type=options.FOLDER, metavar="D", show_default=True, help="Where to save.")
@click.option("--no-report", is_flag=True, help="Do not tell the app's registry that it ran.")
@options.apps_dir
@options.comfyui
@options.registry
@options.as_json
@options.asynchronous
async def run_app(ref: str, settings: tuple[str, ...], dry: bool, out: Path, no_report: bool, as_json: bool) -> None:
    """Run a local app, by id, slug, name or folder, and save its outputs."""
    app = app_or_folder(AppStore(), ref)
    values = _read_settings(content := read_checked(app), settings)
    async with ComfyUI() as comfyui:
        with output.progress_bar() as progress:
            result = await run(app, values, comfyui=comfyui, out=out, dry=dry, report=not no_report, progress=progress)
    if dry:
        if (lacks := await needs.lacking(content, result.prompt)) and not lacks.is_empty:
            output.warn([f"This ComfyUI lacks {in_words(lacks)}."])
        return output.print_json(result.prompt)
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


def _read_settings(app: CheckedApp, settings: tuple[str, ...]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for setting in settings:
        key, equals, text = setting.partition("=")
        if not equals or key in values:
            raise click.UsageError(f'--set takes KEY=VALUE, each KEY once, and got "{excerpt(setting)}"')
        values[key] = text
        # Any other name is taken for a file that ComfyUI already has.
        if find_target(app, key, {}).upload:
            path = Path(text).expanduser()
            values[key] = path if path.is_file() or path.is_absolute() or text.startswith(".") else text
    return values


COMMANDS = [run_app]
