"""Shows what an app needs, and what of that ComfyUI lacks."""

from ..bundle.dependencies.requirements import Needs
from ..bundle.graphs import credits
from ..bundle.jsonio import Json
from ..bundle.model import CheckedApp
from ..bundle.sizes import size_in_words
from ..local import ComfyUI
from ..local.setup import missing
from . import output


def show(needs: Needs, stderr: bool = False) -> None:
    """Print an app's models, node packs and node classes."""
    if needs.models:
        rows = [(model.path, size_in_words(model.size), model.folder, model.link) for model in needs.models]
        output.table(("Model", "Size", "Folder", "Source"), rows, stderr)
    if needs.node_packs:
        output.table(("Node pack", "Version"), [(pack.name, pack.version) for pack in needs.node_packs], stderr)
    if not needs.models and not needs.node_packs:
        output.say("It names no model and no node pack.", stderr=stderr)
    show_credits(needs, stderr)
    output.say(f"Node classes: {', '.join(needs.node_classes)}", "dim", stderr)


def show_credits(needs: Needs, stderr: bool = False) -> None:
    if needs.credits:
        output.say(credits.NOTICE, "yellow", stderr)


async def lacking(app: CheckedApp, prompt: Json | None = None) -> Needs | None:
    """Return what ComfyUI lacks for an app, or None if there is no ComfyUI to ask."""
    async with ComfyUI() as comfyui:
        [lacks] = await missing.find_for_each(comfyui, [app], prompt)
    return lacks


def show_lacking(app: CheckedApp, lacks: Needs | None, stderr: bool = False) -> None:
    if lacks is None:
        output.say("ComfyUI was not reached, so it is not known what it lacks.", "dim", stderr)
    elif lacks.is_empty:
        output.say(missing.what_was_checked(app.needs), "green", stderr)
    else:
        output.say(f"Missing from your ComfyUI: {missing.describe(lacks)}", "yellow", stderr)
        output.say("Once the app is installed, `comfy-apps setup` brings what is missing.", "dim", stderr)
