"""Takes the names of a creator's other files out of an app. ComfyUI and its packs leave them in forms and workflows."""

import copy
import re
from dataclasses import replace
from typing import Any

from .graphs.workflow import all_nodes
from .jsonio import Json, member, objects
from .model import CheckedApp, Form, FormInput

# A file's ending, a Windows path or an absolute one. A slash alone is also in "video/mp4" and "16/9".
_FILE_NAME = re.compile(r"\.(?:[a-z][a-z0-9]{1,10}|3ds|7z)$|\\|^[/~].", re.IGNORECASE)
_FILE_KINDS = ("image", "video", "model")


def without_private_files(app: CheckedApp) -> CheckedApp:
    form = without_file_lists(app.manifest.form, app.prompt)
    workflow = copy.deepcopy(app.workflow)
    for node in _saved_nodes(workflow):
        _forget_choices(node)
        _forget_preview(node)
    return replace(app.with_manifest(form=form), workflow=workflow)


def without_file_lists(form: Form, prompt: Json) -> Form:
    """A list of files keeps only the chosen one. Each ComfyUI offers its own in their place."""
    inputs = [_with_chosen_file(item, prompt[item.node]["inputs"]) for item in form.inputs]
    return form.model_copy(update={"inputs": inputs})


def _with_chosen_file(item: FormInput, values: Json) -> FormInput:
    if not item.choices or not (item.kind in _FILE_KINDS or names_files(item.choices)):
        return item
    # A Custom Combo's choices are its author's, and are all among its node's values.
    typed = [choice for choice in item.choices if choice in values.values()]
    return item.model_copy(update={"choices": typed or [values[item.widget]]})


def names_files(choices: list[Any]) -> bool:
    return any(isinstance(choice, str) and _FILE_NAME.search(choice) for choice in choices)


def _saved_nodes(workflow: Json | None) -> list[Json]:
    groups = member(member(workflow, "extra"), "groupNodes")
    nodes = all_nodes(workflow)
    for name in groups:
        nodes += objects(member(groups, name).get("nodes"))
    return nodes


def _forget_choices(node: Json) -> None:
    """Older frontends saved a list's choices with each socket that stands for it."""
    saved = node.get("widgets_values")
    chosen = saved if isinstance(saved, list) else []
    for socket in [*objects(node.get("inputs")), *objects(node.get("outputs"))]:
        config = member(socket, "widget").get("config")
        if isinstance(config, list) and config and isinstance(config[0], list) and names_files(config[0]):
            config[0] = [choice for choice in config[0] if choice in chosen]
        # There, the socket's type was its choices too, joined by commas.
        kind = socket.get("type")
        if "widget" in socket and isinstance(kind, str) and "," in kind and names_files(kind.split(",")):
            socket["type"] = "COMBO"


def _forget_preview(node: Json) -> None:
    """VideoHelperSuite saves which video a node last made, with its whole path."""
    preview = member(member(node, "widgets_values"), "videopreview")
    if member(preview, "params").get("type") in ("output", "temp"):
        preview["params"] = {}
    member(preview, "params").pop("fullpath", None)
