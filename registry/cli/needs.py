"""Shows what an app needs."""

from ..bundle.requirements import Requirements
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
