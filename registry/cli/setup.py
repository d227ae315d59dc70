"""The `setup` command, which shows what an app lacks, asks, and installs it."""

from collections.abc import Callable
from typing import Any, TypeVar, get_args

import click

from ..bundle.fields import one_line
from ..bundle.sizes import size_in_words
from ..local import AppStore, ComfyUI, LocalApp, Plan, PlanItem, plan_setup, run_setup
from ..local.setup import missing
from ..local.setup.joint import JointPlan, plan_joint, run_joint
from ..local.setup.plan import Consent
from ..local.setup.planner import WantedApp
from ..local.store.folder import read_checked
from ..local.store.installs import app_or_folder
from . import coroutines, options, output
from .progress_bars import download_bars

_FLAGS: dict[Consent, str] = {
    "models": "--yes",
    "other-formats": "--allow-other-formats",
    "guesses": "--allow-guesses",
    "node-packs": "--allow-node-packs",
    "pack-versions": "--allow-pack-versions",
}
_QUESTIONS: dict[Consent, str] = {
    "models": "Download {}?",
    "other-formats": "Files in these formats can hold code that runs when loaded. Download {}?",
    "guesses": "These sources are guesses, and may be something else of that name. Use them for {}?",
    "node-packs": "Node packs run code on ComfyUI's machine. Install {}?",
    "pack-versions": "Your other workflows may need the version that is installed. Change the version of {}?",
}
_HEADINGS = ("Needs", "Name", "State", "Size", "Folder", "Source", "")
_CONSENT_OPTIONS = (
    ("--allow-other-formats", "other_formats", "Download models that can hold code."),
    ("--allow-guesses", "guesses", "Use sources that match by name alone."),
    ("--allow-node-packs", "node_packs", "Have ComfyUI-Manager install node packs."),
    ("--allow-pack-versions", "pack_versions", "Change the version of an installed pack."),
    ("--use-own-files", "own_files", "Accept your file where it is not the creator's."),
)

_F = TypeVar("_F", bound=Callable[..., Any])


def consent_options(command: _F) -> _F:
    """Add a flag for each consent but `models`, which is the command's own --yes."""
    for flag, name, description in reversed(_CONSENT_OPTIONS):
        command = click.option(flag, name, is_flag=True, help=description)(command)
    return command


def consents_in(flags: dict[str, bool]) -> list[Consent]:
    return [consent for consent in get_args(Consent) if flags[consent.replace("-", "_")]]


@click.command("setup")
@click.argument("refs", nargs=-1, required=True, metavar="REF...")
@click.option("--dry", is_flag=True, help="Only show the plan.")
@click.option("--yes", "-y", "models", is_flag=True, help="Download samples, and .safetensors, .sft and .gguf models.")
@consent_options
@options.apps_dir
@options.comfyui
@options.registry
@options.as_json
@coroutines.asynchronous
async def set_up(refs: tuple[str, ...], dry: bool, as_json: bool, **flags: bool) -> None:
    """Bring the models, samples and node packs that local apps need, after showing one plan and asking."""
    store = AppStore()
    apps = [app_or_folder(store, ref) for ref in refs]
    if len(apps) == 1:
        await _set_up_one(apps[0], consents_in(flags), dry, as_json)
    else:
        await _set_up_several(apps, consents_in(flags), dry, as_json)


async def _set_up_several(apps: list[LocalApp], allowed: list[Consent], dry: bool, as_json: bool) -> None:
    distinct_apps = {app.path: app for app in apps}.values()
    wanted = [WantedApp(app, read_checked(app)) for app in distinct_apps]
    async with ComfyUI() as comfyui:
        with download_bars() as progress:
            plan = await plan_joint(wanted, comfyui, progress)
        show_joint_plan(plan, stderr=as_json)
        result = plan
        if not dry:
            allowed = ask_for_consents(plan, allowed)
            chosen = allowed_items(plan, allowed)
            own_files = allowed_own_files(plan, allowed)
            with download_bars() as progress:
                result = await run_joint(plan, chosen, comfyui, own_files=own_files, progress=progress)
    output.warn(result.notes)
    if as_json:
        output.print_json({"ok": result.ready, **result.as_json()})
    elif result.script:
        show_script(result.script)
    elif result.ready:
        output.say("Ready. This ComfyUI has the nodes and the models that the apps name.", "green")
    if not dry and not result.ready:
        raise click.ClickException(what_is_left(result, allowed))


def allowed_items(plan: JointPlan, allowed: list[Consent]) -> list[PlanItem]:
    return [item for item in plan.items if set(item.asks) <= set(allowed)]


def allowed_own_files(plan: JointPlan, allowed: list[Consent]) -> list[PlanItem]:
    return plan.items if "own-files" in allowed else []


def show_joint_plan(plan: JointPlan, stderr: bool) -> None:
    rows = [(*_row(item), ", ".join(names)) for item, names in plan.apps_by_item.items()]
    if rows:
        output.table((*_HEADINGS, "For"), rows, stderr)
    _show_amount(plan, stderr)
    output.warn(plan.conflicts)


def show_script(script: str) -> None:
    output.say("ComfyUI's folders are not on this machine. Run this script where they are:", "bold", stderr=True)
    output.say(script)


async def _set_up_one(app: LocalApp, allowed: list[Consent], dry: bool, as_json: bool) -> None:
    async with ComfyUI() as comfyui:
        with download_bars() as progress:
            plan = await plan_setup(app, comfyui=comfyui, progress=progress)
        _show_plan(plan, stderr=as_json)
        if dry:
            _show_result(plan, as_json)
            return
        allowed = ask_for_consents(plan, allowed)
        with download_bars() as progress:
            result = await run_setup(plan, comfyui=comfyui, allow=allowed, progress=progress)
    if result.items != plan.items:
        output.say("Now:", "bold", stderr=as_json)
        _show_plan(result, stderr=as_json)
    _show_result(result, as_json)
    if not result.ready:
        raise click.ClickException(what_is_left(result, allowed))


def _show_plan(plan: Plan, stderr: bool) -> None:
    if plan.items:
        output.table(_HEADINGS, map(_row, plan.items), stderr)
    _show_amount(plan, stderr)


def _show_amount(plan: Plan | JointPlan, stderr: bool) -> None:
    downloads = [item for item in plan.items if item.state == "missing" and item.kind != "node pack"]
    if not downloads:
        return
    sentence = f"To download: {_amount(plan, downloads)}."
    if plan.free_bytes is not None:
        sentence += f" The disk has {size_in_words(plan.free_bytes)} free."
    output.say(sentence, stderr=stderr)


def _amount(plan: Plan | JointPlan, downloads: list[PlanItem]) -> str:
    unknown_sizes = sum(1 for item in downloads if item.size is None)
    if not unknown_sizes:
        return size_in_words(plan.download_size)
    if isinstance(plan, Plan) and plan.stated_size and plan.stated_size > plan.download_size:
        return f"up to {size_in_words(plan.stated_size)}"
    if not plan.download_size:
        return f"{unknown_sizes} of unknown size"
    return f"{size_in_words(plan.download_size)}, and {unknown_sizes} of unknown size"


def _row(item: PlanItem) -> tuple[str | None, ...]:
    size = size_in_words(item.size) if item.size or item.path else None
    source = item.source
    if item.origin:
        source = f"{source}, named by {item.origin}"
    remarks = [item.note]
    if item.license:
        remarks.append(f"Licence: {item.license}.")
    if item.gated:
        remarks.append("Gated: its site asks you to sign in and accept its terms.")
    return item.kind, item.name, item.state, size, item.folder, source, " ".join(remarks).strip()


def _show_result(plan: Plan, as_json: bool) -> None:
    output.warn(plan.notes)
    if as_json:
        output.print_json({"ok": plan.ready, **plan.as_json()})
    elif plan.script:
        show_script(plan.script)
    elif plan.ready:
        output.say(f"Ready. {missing.what_was_checked(read_checked(plan.app).needs)}", "green")


def ask_for_consents(plan: Plan | JointPlan, given_by_flags: list[Consent]) -> list[Consent]:
    """Return all that the user allows. With --yes there are no questions, so what the flags do not cover is left."""
    allowed = list(given_by_flags)
    if "models" in allowed:
        return allowed
    if not plan.is_local:  # the models only go into a script
        allowed.append("models")
    if not output.can_ask():
        return allowed
    namesakes = [item.name for item in plan.items if item.own_file]
    if namesakes and "own-files" not in allowed:
        question = f"Your {', '.join(namesakes)} is not the creator's file, so results may differ. Use yours?"
        if click.confirm(one_line(question), err=True):
            allowed.append("own-files")
    wanted = [item for item in plan.items if item.state == "missing"]
    if "own-files" in allowed:
        wanted = [item for item in wanted if not item.own_file]
    for consent, question in _QUESTIONS.items():
        names = [item.name for item in wanted if consent in item.asks]
        if consent in allowed or not names:
            continue
        if click.confirm(one_line(question.format(", ".join(names))), err=True):
            allowed.append(consent)
    return allowed


def what_is_left(plan: Plan | JointPlan, allowed: list[Consent], command: str = "setup") -> str:
    """Return the error for an app that is not ready, with the flags that would install more."""
    left = [item for item in plan.items if item.state not in ("here", "asked")]
    if all(item.state == "restart" for item in left):
        return f"restart ComfyUI to load the new node packs, then run {command} again"

    names = []
    needed: set[Consent] = set()
    for item in left:
        if item.state in ("failed", "unavailable") and item.note:
            names.append(f"{item.name} ({item.note.rstrip('.')})")
        else:
            names.append(item.name)
        if item.state == "missing":
            needed.update(item.asks)

    sentence = f"still missing: {', '.join(names)}"
    flags = [flag for consent, flag in _FLAGS.items() if consent in needed and consent not in allowed]
    if flags:
        sentence += f"; {' and '.join(flags)} would bring more"
    if any(item.own_file for item in left):
        sentence += "; --use-own-files would accept yours of that name"
    return sentence
