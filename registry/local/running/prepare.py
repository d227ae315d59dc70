"""From an app and some values to the prompt that is queued."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

from ...bundle.errors import InvalidApp
from ...bundle.jsonio import Json
from ...bundle.limits import MIB
from ...bundle.model import CheckedApp, Form
from ...bundle.needs.items import with_slashes
from ...bundle.needs.model_files import model_uses
from ...comfyui import files
from ...comfyui.connection import ComfyUI, ComfyUIError, Unreachable
from ...comfyui.definitions import node_specs
from ...comfyui.workflows.pairing import Paired
from ..setup import missing
from . import anew
from .values import Target, find_target, patch


@dataclass(frozen=True)
class Prepared:
    prompt: Json
    values: Json  # by `<nodeId>.<widget>`: those that were given, and then those that were drawn or expanded
    form: Form
    workflow: Json | None  # with those values in it


async def prepare(app: CheckedApp, values: Mapping[str, Any], comfyui: ComfyUI, dry: bool = False) -> Prepared:
    """Check everything, and only then upload. A dry run uploads nothing, and needs no ComfyUI."""
    prompt, targets, object_info = await check(app, values, comfyui, dry)
    slots = [(prompt[target.node_id]["inputs"], target) for target in targets]
    uploads = [(inputs, target) for inputs, target in slots if isinstance(inputs[target.widget], Path)]
    for inputs, target in uploads:
        _check_file(inputs[target.widget], target)
    for inputs, target in uploads:
        name = files.safe_name((path := inputs[target.widget]).name)
        with path.open("rb") as file:
            inputs[target.widget] = name if dry else (await files.upload(comfyui, name, file)).value
    given = {target.key: inputs[target.widget] for inputs, target in slots}
    return await asyncio.to_thread(_as_the_canvas_queues, app, prompt, given, object_info, dry)


def _as_the_canvas_queues(app: CheckedApp, prompt: Json, given: Json, object_info: Json, dry: bool) -> Prepared:
    values = given | anew.move_numbers(app, prompt, given, object_info, dry)
    try:
        paired = Paired(app.workflow, prompt)
        for key, value in values.items():
            node_id, _, widget = key.partition(".")
            paired.set_value(node_id, widget, value, object_info)
        workflow = paired.saved if app.workflow else None
    except InvalidApp:  # too large to unfold, which does not keep its prompt from running
        paired, workflow = Paired(None, prompt), app.workflow
    values |= anew.expand_texts(app, prompt, given, paired.named_values())
    return Prepared(prompt, values, app.manifest.form, workflow)


async def check(
    app: CheckedApp, values: Mapping[str, Any], comfyui: ComfyUI, dry: bool = False, set_later: Sequence[str] = ()
) -> tuple[Json, list[Target], Json]:
    """The patched prompt, the inputs that were set and their definitions, if all is right and ComfyUI can run it."""
    try:
        object_info = await own_classes(comfyui, app.prompt)
    except Unreachable:
        patch(app, values, {})  # a wrong value is the more useful thing to hear of
        if not dry:
            raise
        object_info = {}
    prompt, targets = await asyncio.to_thread(patch, app, values, object_info)
    anew.add_new_defaults(prompt, object_info)
    for target in (find_target(app, key, object_info) for key in set_later):
        del prompt[target.node_id]["inputs"][target.widget]
    _spell_models_as_listed(prompt, object_info)
    if not dry and missing.stops_a_run(lacks := await missing.confirm(comfyui, app, object_info, prompt), prompt):
        raise ComfyUIError(f"this ComfyUI lacks {missing.in_words(lacks)}; nothing was queued")
    return prompt, targets, object_info


async def own_classes(comfyui: ComfyUI, prompt: Json) -> Json:
    return await comfyui.object_info(node["class_type"] for node in prompt.values())


def _spell_models_as_listed(prompt: Json, object_info: Json) -> None:
    """Windows lists a subfolder with a backslash, and ComfyUI takes only its own spelling."""
    for use in list(model_uses(prompt)):
        spec = node_specs(object_info, prompt[use.node]).get(use.widget)
        for choice in (spec and spec.choices) or ():
            if with_slashes(str(choice)) == with_slashes(use.value):
                prompt[use.node]["inputs"][use.widget] = choice


def _check_file(path: Path, target: Target) -> None:
    if not path.is_file():
        raise InvalidApp(f"there is no file {path}")
    if path.stat().st_size > files.MAX_UPLOAD_BYTES:
        raise InvalidApp(f"{path} is larger than {files.MAX_UPLOAD_BYTES // MIB} MiB")
    if target.upload == "image":  # ComfyUI takes any bytes, and fails only when the node runs
        try:
            Image.open(path).close()
        except (OSError, ValueError, Image.DecompressionBombError):
            raise InvalidApp(f"{path} is not an image that ComfyUI can read") from None
