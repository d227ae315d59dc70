"""The `disk` and `prune` commands, which show what the models are for and delete those that nothing needs."""

import click

from ..bundle.fields import one_line
from ..bundle.sizes import size_in_words
from ..local import AppStore, ComfyUI
from ..local.disk_use import prune, report
from ..local.disk_use.report import REASONS, DiskReport, FileUse
from . import coroutines, options, output
from .progress_bars import download_bars


@click.command("disk")
@options.apps_dir
@options.comfyui
@options.as_json
@coroutines.asynchronous
async def show_disk(as_json: bool) -> None:
    """Show each model with its size and the apps that use it, and what removing an app would free."""
    async with ComfyUI() as comfyui:
        disk = await report.read(AppStore(), comfyui)
    facts = disk.as_json()
    if as_json:
        output.print_json(facts)
        return
    if disk.files:
        output.table(("Folder", "Model", "Size", "Apps", "Kept because"), map(_row, disk.files))
        output.say()
    if disk.apps:
        rows = [(app["name"], size_in_words(app["size"]), size_in_words(app["frees"])) for app in facts["apps"]]
        output.table(("App", "Its models", "Removing it and pruning frees"), rows)
        output.say()
    _warn_of_doubts(disk)
    output.say(f"Models take {_amount(disk.files)}. `comfy-apps prune` would free {_amount(disk.prunable)}.")


@click.command("prune")
@click.option("--dry", is_flag=True, help="Only show the list.")
@click.option("--yes", "-y", is_flag=True, help="Delete without asking.")
@options.apps_dir
@options.comfyui
@coroutines.asynchronous
async def prune_models(dry: bool, yes: bool) -> None:
    """Delete the models that setup brought and nothing needs, and abandoned downloads, after showing the list."""
    store = AppStore()
    async with ComfyUI() as comfyui:
        disk = await report.read(store, comfyui)
        _warn_of_doubts(disk)
        if not disk.prunable:
            output.say("Nothing to delete. `comfy-apps disk` says why each file is kept.")
            return
        output.table(("File", "Size"), [(use.file.path, size_in_words(use.size)) for use in disk.prunable])
        if dry:
            output.say(f"Deleting these would free {_amount(disk.prunable)}.")
            return
        if not yes:
            if not output.can_ask():
                raise click.ClickException("nothing was deleted: add --yes to delete these")
            output.confirm(f"Delete these, to free {_amount(disk.prunable)}?")
        with download_bars() as progress:
            outcome = await prune.delete(store, comfyui, disk.prunable, progress)
    for use, reason in outcome.kept:
        output.say(one_line(f"Kept {use.file.path}: {reason}."), "yellow")
    output.say(f"Freed {_amount(outcome.deleted)}.")
    if outcome.failed:
        causes = "; ".join(cause for _, cause in outcome.failed)
        raise click.ClickException(f"not all could be deleted: {causes}")


def _row(use: FileUse) -> tuple[str, ...]:
    apps = ", ".join(app.name for app in use.apps)
    reason = REASONS[use.kept] if use.kept else "(prune deletes it)"
    return use.file.folder, use.file.names[0], size_in_words(use.size), apps, reason


def _amount(files: list[FileUse]) -> str:
    return size_in_words(sum(use.size for use in files))


def _warn_of_doubts(disk: DiskReport) -> None:
    output.warn(f"every model is kept, since {doubt}" for doubt in disk.doubts)
