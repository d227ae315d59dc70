from collections.abc import Iterator
from contextlib import contextmanager
from typing import get_args

import click
from rich import progress as bars

from ..bundle.fields import one_line
from ..comfyui.jobs import Progress
from ..local import AppStore, ComfyUI, Plan, PlanItem, plan_setup, run_setup
from ..local.setup import missing
from ..local.setup.plan import Consent, size_in_words
from ..local.store.folder import read_checked
from ..local.store.installs import app_or_folder
from . import options, output

_QUESTIONS: dict[Consent, tuple[str, str]] = {
    "models": ("--yes", "Download {}?"),
    "other-formats": (
        "--allow-other-formats",
        "Files in these formats can hold code that runs when loaded. Download {}?",
    ),
    "guesses": (
        "--allow-guesses",
        "These sources are guesses, and may be something else of that name. Use them for {}?",
    ),
    "node-packs": ("--allow-node-packs", "Node packs run code on ComfyUI's machine. Install {}?"),
}


@click.command("setup")
@click.argument("ref")
@click.option("--dry", is_flag=True, help="Only show the plan.")
@click.option("--yes", "-y", "models", is_flag=True, help="Download samples, and .safetensors, .sft and .gguf models.")
@click.option("--allow-other-formats", "other_formats", is_flag=True, help="Download models that can hold code.")
@click.option("--allow-guesses", "guesses", is_flag=True, help="Use sources that match by name alone.")
@click.option("--allow-node-packs", "node_packs", is_flag=True, help="Have ComfyUI-Manager install node packs.")
@options.apps_dir
@options.comfyui
@options.registry
@options.as_json
@options.asynchronous
async def set_up(ref: str, dry: bool, as_json: bool, **flags: bool) -> None:
    """Bring the models, samples and node packs that a local app needs, after showing the plan and asking."""
    app = app_or_folder(AppStore(), ref)
    async with ComfyUI() as comfyui:
        with _bars() as progress:
            plan = result = await plan_setup(app, comfyui=comfyui, progress=progress)
        _show(plan, stderr=as_json)
        if not dry:
            allowed = _ask(plan, [consent for consent in get_args(Consent) if flags[consent.replace("-", "_")]])
            with _bars() as progress:
                result = await run_setup(plan, comfyui=comfyui, allow=allowed, progress=progress)
            if result.items != plan.items:
                output.say("Now:", "bold", as_json)
                _show(result, stderr=as_json)
    output.warn(result.notes)
    if as_json:
        output.print_json({"ok": result.ready, **result.as_json()})
    elif result.script:
        output.say("ComfyUI's folders are not on this machine. Run this script where they are:", "bold", stderr=True)
        output.say(result.script)
    elif result.ready:
        output.say(f"Ready. {missing.what_was_checked(read_checked(app).needs)}", "green")
    if not result.ready and not dry:
        raise click.ClickException(_what_is_left(result, allowed))


def _show(plan: Plan, stderr: bool) -> None:
    if plan.items:
        output.table(("Needs", "Name", "State", "Size", "Folder", "Source", ""), map(_row, plan.items), stderr)
    if downloads := [item for item in plan.items if item.state == "missing" and item.kind != "node pack"]:
        more = f", and {count} of unknown size" if (count := sum(item.size is None for item in downloads)) else ""
        free = "" if plan.free_bytes is None else f" The disk has {size_in_words(plan.free_bytes)} free."
        output.say(f"To download: {size_in_words(plan.download_size)}{more}.{free}", stderr=stderr)


def _row(item: PlanItem) -> tuple[str | None, ...]:
    size = size_in_words(item.size) if item.size or item.path else None
    source = f"{item.source}, named by {item.origin}" if item.origin else item.source
    return item.kind, item.name, item.state, size, item.folder, source, item.note


def _ask(plan: Plan, allowed: list[Consent]) -> list[Consent]:
    """With --yes there are no questions, so what it does not cover is left."""
    if "models" in allowed:
        return allowed
    if not plan.is_local:  # they only go into a script
        allowed = [*allowed, "models"]
    for consent, (_, question) in _QUESTIONS.items():
        names = [item.name for item in plan.items if item.state == "missing" and consent in item.asks]
        is_open = names and consent not in allowed and output.can_ask()
        if is_open and click.confirm(one_line(question.format(", ".join(names))), err=True):
            allowed = [*allowed, consent]
    return allowed


def _what_is_left(plan: Plan, allowed: list[Consent]) -> str:
    left = [item for item in plan.items if item.state not in ("here", "asked")]
    if all(item.state == "restart" for item in left):
        return "restart ComfyUI to load the new node packs, then run setup again"
    unasked = {consent for item in left if item.state == "missing" for consent in item.asks if consent not in allowed}
    flags = " and ".join(flag for consent, (flag, _) in _QUESTIONS.items() if consent in unasked)
    causes = (f"{item.name} ({item.note.rstrip('.')})" if item.state == "failed" else item.name for item in left)
    return f"still missing: {', '.join(causes)}" + (f"; {flags} would bring more" if flags else "")


@contextmanager
def _bars() -> Iterator[Progress]:
    """One for each file, on a terminal; elsewhere, a line."""
    columns = (bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.DownloadColumn())
    console, tasks = output.console_for(stderr=True), dict[str, bars.TaskID]()
    with bars.Progress(
        *columns, bars.TransferSpeedColumn(), console=console, transient=True, disable=not console.is_terminal
    ) as shown:

        def report(activity: str, done: int, total: int | None) -> None:
            if activity not in tasks:
                tasks[activity] = shown.add_task(one_line(activity), total=total)
                if not console.is_terminal:
                    output.say(f"{activity}…", stderr=True)
            shown.update(tasks[activity], completed=done, total=total)

        yield report


COMMANDS = [set_up]
