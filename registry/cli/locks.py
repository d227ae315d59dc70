"""The `lock` and `sync` commands, which write a set of apps to a file and make a machine match it."""

from pathlib import Path

import click

from .. import disk
from ..bundle.errors import InvalidApp
from ..bundle.fields import one_line
from ..local import AppStore, ComfyUI
from ..local.locks.lock_file import FILE_NAME, MAX_BYTES, LockFile
from ..local.locks.resolve import make_lock
from ..local.locks.sync import AppStep, SyncPlan, plan_sync, run_sync
from ..local.setup.plan import Consent
from ..local.store import consent
from ..local.store.folder import read_file
from . import coroutines, options, output, reach, setup
from .progress_bars import download_bars

_file_option = click.option(
    "--file",
    type=click.Path(dir_okay=False, path_type=Path),
    default=FILE_NAME,
    metavar="F",
    help=f"The lock file, by default {FILE_NAME}.",
)


@click.command()
@_file_option
@options.apps_dir
@options.comfyui
@options.registry
@options.as_json
@coroutines.asynchronous
async def lock(file: Path, as_json: bool) -> None:
    """Write the installed apps to a lock file, with their versions, models and node packs."""
    store = AppStore()
    previous = _read_previous(file)
    async with ComfyUI() as comfyui:
        with download_bars() as progress:
            locked = await make_lock(store, comfyui, previous=previous, progress=progress)
    output.warn(f'"{app.name}" is left out: {app.reason}.' for app in locked.left_out)
    if not locked.file.apps:
        raise click.ClickException(f"no published app is installed in {store.root}, so nothing was written")
    output.warn(locked.warnings)
    if previous:
        kept = {app.id for app in locked.file.apps}
        output.warn(f"{app.title} is dropped from the lock file." for app in previous.apps if app.id not in kept)
    if not file.parent.is_dir():
        raise click.ClickException(f"there is no folder {file.parent}")
    disk.write_file(file.resolve(), locked.file.as_bytes())
    output.done(as_json, f"Locked {_count(len(locked.file.apps))} in {file}", file=str(file), **locked.as_json())


def _read_previous(file: Path) -> LockFile | None:
    """Return the lock that is about to be replaced. Any other file is the user's, and stops the command."""
    if not file.exists() or not file.stat().st_size:
        return None
    try:
        return _read(file)
    except InvalidApp as error:
        raise click.ClickException(f"{error}; it is left as it is, so delete it or name another --file") from None


def _read(file: Path) -> LockFile:
    return LockFile.from_bytes(read_file(file, MAX_BYTES), str(file))


@click.command()
@_file_option
@click.option("--dry", is_flag=True, help="Only show the plan.")
@click.option("--yes", "-y", "models", is_flag=True, help="Install the apps, and download what setup --yes would.")
@setup.consent_options
@reach.allow_option
@options.apps_dir
@options.comfyui
@options.registry
@options.as_json
@coroutines.asynchronous
async def sync(file: Path, dry: bool, allow_reach: bool, as_json: bool, **flags: bool) -> None:
    """Install and set up the apps of a lock file, at their locked versions. It removes nothing."""
    lock_file = _read(file)
    store = AppStore()
    allowed = setup.consents_in(flags)
    async with ComfyUI() as comfyui:
        with download_bars() as progress:
            plan = await plan_sync(lock_file, store, comfyui, progress)
        if not plan.ready:
            _show_plan(plan, stderr=as_json)
        output.warn(plan.notes)
        if dry or plan.ready:
            _show_result(plan, as_json)
            return

        to_install = [step for step in plan.apps if step.state == "missing"]
        _confirm_install(to_install, allowed)
        allowed_reach = _ask_about_reach(to_install, allow_reach)
        allowed = setup.ask_for_consents(plan.setup, allowed)
        with download_bars() as progress:
            result = await run_sync(
                plan,
                store,
                comfyui,
                apps=[step.id for step in to_install],
                items=setup.allowed_items(plan.setup, allowed),
                own_files=setup.allowed_own_files(plan.setup, allowed),
                allow_reach=allowed_reach,
                progress=progress,
            )
    output.warn(note for note in result.notes if note not in plan.notes)
    _show_result(result, as_json)
    if not result.ready:
        raise click.ClickException(_what_is_left(result, allowed))


def _show_plan(plan: SyncPlan, stderr: bool) -> None:
    rows = []
    for step in plan.apps:
        remarks = step.note
        if step.spends_credits:
            remarks += " Its runs spend Comfy credits."
        rows.append((step.slug, step.locked.version, step.state, step.locked.registry, remarks.strip()))
    output.table(("App", "Version", "State", "Registry", ""), rows, stderr)
    setup.show_joint_plan(plan.setup, stderr)
    for step in plan.apps:
        if step.reach:
            reach.show_needed(step.reach_lines, step.slug)


def _confirm_install(steps: list[AppStep], allowed: list[Consent]) -> None:
    was_given_yes = "models" in allowed
    if not steps or was_given_yes:
        return
    if not output.can_ask():
        raise click.ClickException("there is no terminal to ask on: add --yes to sync")
    output.confirm(f"Install {_count(len(steps))}?")


def _ask_about_reach(steps: list[AppStep], allow_reach: bool) -> set[str]:
    """Return the identities of what the user allows. Without them an app fails, and the rest go on."""
    with_reach = [step for step in steps if step.reach]
    if not reach.allows([step.slug for step in with_reach], allow_reach):
        return set()
    return consent.identities_of(finding for step in with_reach for finding in step.reach)


def _show_result(plan: SyncPlan, as_json: bool) -> None:
    if as_json:
        output.print_json({"ok": plan.ready, **plan.as_json()})
    elif plan.setup.script:
        setup.show_script(plan.setup.script)
    elif plan.ready:
        output.say(f"In sync: {_count(len(plan.apps))}.", "green")


def _what_is_left(plan: SyncPlan, allowed: list[Consent]) -> str:
    parts = []
    failed = [f"{step.slug}@{step.locked.version} ({step.note.rstrip('.')})" for step in plan.apps if step.note]
    if failed:
        parts.append(f"could not install {', '.join(failed)}")
    if not plan.setup.ready:
        parts.append(setup.what_is_left(plan.setup, allowed, "sync"))
    return one_line("; ".join(parts))


def _count(apps: int) -> str:
    return "1 app" if apps == 1 else f"{apps} apps"
