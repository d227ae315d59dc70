"""The `setup` command, which shows what an app lacks, asks, and installs it."""

from typing import get_args

import click

from ..bundle.fields import one_line
from ..bundle.sizes import size_in_words
from ..local import AppStore, ComfyUI, Plan, PlanItem, plan_setup, run_setup
from ..local.setup import missing
from ..local.setup.plan import Consent
from ..local.store.folder import read_checked
from ..local.store.installs import app_or_folder
from . import options, output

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


@click.command("setup")
@click.argument("ref")
@click.option("--dry", is_flag=True, help="Only show the plan.")
@click.option("--yes", "-y", "models", is_flag=True, help="Download samples, and .safetensors, .sft and .gguf models.")
@click.option("--allow-other-formats", "other_formats", is_flag=True, help="Download models that can hold code.")
@click.option("--allow-guesses", "guesses", is_flag=True, help="Use sources that match by name alone.")
@click.option("--allow-node-packs", "node_packs", is_flag=True, help="Have ComfyUI-Manager install node packs.")
@click.option("--allow-pack-versions", "pack_versions", is_flag=True, help="Change the version of an installed pack.")
@click.option("--use-own-files", "own_files", is_flag=True, help="Accept your file where it is not the creator's.")
@options.apps_dir
@options.comfyui
@options.registry
@options.as_json
@options.asynchronous
async def set_up(ref: str, dry: bool, as_json: bool, **flags: bool) -> None:
    """Bring the models, samples and node packs that a local app needs, after showing the plan and asking."""
    app = app_or_folder(AppStore(), ref)
    allowed: list[Consent] = [consent for consent in get_args(Consent) if flags[consent.replace("-", "_")]]
    async with ComfyUI() as comfyui:
        with output.download_bars() as progress:
            plan = await plan_setup(app, comfyui=comfyui, progress=progress)
        _show_plan(plan, stderr=as_json)
        if dry:
            _show_result(plan, as_json)
            return
        allowed = _ask_for_consents(plan, allowed)
        with output.download_bars() as progress:
            result = await run_setup(plan, comfyui=comfyui, allow=allowed, progress=progress)
    if result.items != plan.items:
        output.say("Now:", "bold", stderr=as_json)
        _show_plan(result, stderr=as_json)
    _show_result(result, as_json)
    if not result.ready:
        raise click.ClickException(_what_is_left(result, allowed))


def _show_plan(plan: Plan, stderr: bool) -> None:
    if plan.items:
        output.table(("Needs", "Name", "State", "Size", "Folder", "Source", ""), map(_row, plan.items), stderr)
    downloads = [item for item in plan.items if item.state == "missing" and item.kind != "node pack"]
    if not downloads:
        return
    sentence = f"To download: {_amount(plan, downloads)}."
    if plan.free_bytes is not None:
        sentence += f" The disk has {size_in_words(plan.free_bytes)} free."
    output.say(sentence, stderr=stderr)


def _amount(plan: Plan, downloads: list[PlanItem]) -> str:
    unknown_sizes = sum(1 for item in downloads if item.size is None)
    if not unknown_sizes:
        return size_in_words(plan.download_size)
    if plan.stated_size and plan.stated_size > plan.download_size:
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
        output.say("ComfyUI's folders are not on this machine. Run this script where they are:", "bold", stderr=True)
        output.say(plan.script)
    elif plan.ready:
        output.say(f"Ready. {missing.what_was_checked(read_checked(plan.app).needs)}", "green")


def _ask_for_consents(plan: Plan, given_by_flags: list[Consent]) -> list[Consent]:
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


def _what_is_left(plan: Plan, allowed: list[Consent]) -> str:
    """Return the error for an app that is not ready, with the flags that would install more."""
    left = [item for item in plan.items if item.state not in ("here", "asked")]
    if all(item.state == "restart" for item in left):
        return "restart ComfyUI to load the new node packs, then run setup again"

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


COMMANDS = [set_up]
