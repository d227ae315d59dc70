"""Shows what an app needs, and what of that ComfyUI lacks."""

from ..bundle.needs import Requirements
from ..local import ComfyUI
from ..local._missing import ask_missing, in_words
from . import output


def show(needs: Requirements, stderr: bool = False) -> None:
    if needs["models"]:
        rows = [(model["name"], model["directory"], model["url"]) for model in needs["models"]]
        output.table(("Model", "Folder", "Source"), rows, stderr)
    if needs["node_packs"]:
        output.table(("Node pack", "Version"), [(p["name"], p["version"]) for p in needs["node_packs"]], stderr)
        output.say("Node packs run code on your machine: install only those you trust.", "yellow", stderr)
    if not needs["models"] and not needs["node_packs"]:
        output.say("It names no model and no node pack.", stderr=stderr)
    output.say(f"Node classes: {', '.join(needs['node_classes'])}", "dim", stderr)


async def lacking(needs: Requirements) -> Requirements | None:
    """What ComfyUI lacks of it, or None if there is no ComfyUI to ask."""
    async with ComfyUI() as comfyui:
        return (await ask_missing(comfyui, [needs]))[0]


def show_lacking(lacks: Requirements | None, stderr: bool = False) -> None:
    if lacks is None:
        output.say("ComfyUI was not reached, so it is not known what it lacks.", "dim", stderr)
    elif words := in_words(lacks):
        output.say(f"Missing from your ComfyUI: {words}", "yellow", stderr)
    else:
        output.say("Your ComfyUI has all that it needs.", "green", stderr)


def warn_of(lacks: Requirements | None) -> None:
    if lacks and (words := in_words(lacks)):
        output.warn([f"This ComfyUI lacks {words}."])
