"""From an app and some values to the prompt that is queued."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image

from ...bundle.dependencies.model_files import model_uses
from ...bundle.dependencies.requirements import with_slashes
from ...bundle.errors import InvalidApp
from ...bundle.jsonio import Json
from ...bundle.limits import MIB
from ...bundle.model import CheckedApp
from ...client import RegistryError
from ...comfyui import files
from ...comfyui.account import Account
from ...comfyui.connection import ComfyUI, ComfyUIError, Unreachable
from ...comfyui.definitions import account_inputs, node_specs
from ...comfyui.jobs import Submission
from ...comfyui.replacements import replaced
from ...comfyui.workflows.node_pairs import Paired
from ...disk import safe_name
from ..history import credential_masks
from ..history.records import Source, Used
from ..packing import output_form
from ..setup import input_files, missing
from ..setup.input_files import InputFile
from . import dynamic_inputs, graph_digests
from .values import Target, check_required, find_target, patch

_COMFYUI_HAS_THE_CREDENTIAL = "ComfyUI's own copies of the outputs, and its own history, hold this run's credential."


@dataclass(frozen=True)
class Prepared:
    submission: Submission  # whose workflow has the values in it
    values: Json  # by `<nodeId>.<widget>`: those that were given, and then those that were drawn or expanded
    used: list[Used]  # the same and the form's defaults, for the history
    wiring_digest: str
    content_digest: str
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Earlier:
    """What is taken over from an earlier run."""

    values: Json = field(default_factory=dict)
    # The inputs that are as in that run, by a value above or by their default. The form has no say in them.
    settled: frozenset[str] = frozenset()
    notes: list[str] = field(default_factory=list)


@dataclass
class Checked:
    prompt: Json  # patched
    targets: list[Target]  # the inputs that were set
    object_info: Json
    samples: list[InputFile] = field(default_factory=list)  # the inputs that are left to them
    replaced: Json = field(default_factory=dict)  # the models that ComfyUI has under another name, by input
    notes: list[str] = field(default_factory=list)


async def prepare(
    app: CheckedApp,
    values: Mapping[str, Any],
    comfyui: ComfyUI,
    account: Account,
    registry: str | None,
    dry: bool = False,
    earlier: Earlier | None = None,
    blocking: bool = False,
) -> Prepared:
    """Check everything, and only then upload. A dry run uploads nothing, and needs no ComfyUI.

    The app's samples come from `registry`. `blocking` spares the threads, for a caller whose loop serves nobody else.
    """
    earlier = earlier or Earlier()
    checked = await check(app, {**earlier.values, **values}, comfyui, dry, blocking=blocking, settled=earlier.settled)
    prompt = checked.prompt
    slots = [(prompt[target.node_id]["inputs"], target) for target in checked.targets]
    uploads = [(inputs, target) for inputs, target in slots if isinstance(inputs[target.widget], Path)]
    for inputs, target in uploads:
        _check_file(inputs[target.widget], target)
    for inputs, target in uploads:
        name = safe_name((path := inputs[target.widget]).name)
        with path.open("rb") as file:
            inputs[target.widget] = name if dry else (await files.upload(comfyui, name, file)).value
    given = {target.key: inputs[target.widget] for inputs, target in slots} | checked.replaced
    for file in checked.samples:
        try:
            if not await input_files.is_here(comfyui, file):
                await input_files.bring_sample(comfyui, registry, app, file)
        except RegistryError as error:
            raise InvalidApp(
                f'give a file for "{file.label or file.key}": its sample could not be had ({error})'
            ) from None
        given[file.key] = prompt[file.node_id]["inputs"][file.widget] = file.name_here
    finish = partial(_as_the_canvas_queues, app, checked, given, earlier.settled, account, dry)
    prepared = finish() if blocking else await asyncio.to_thread(finish)
    notes = earlier.notes + checked.notes
    if any(used.masked for used in prepared.used):
        notes.append(_COMFYUI_HAS_THE_CREDENTIAL)
    return replace(prepared, notes=notes)


def _as_the_canvas_queues(
    app: CheckedApp, checked: Checked, given: Json, settled: Collection[str], account: Account, dry: bool
) -> Prepared:
    prompt, object_info = checked.prompt, checked.object_info
    values = given | dynamic_inputs.move_numbers(app, prompt, {*given, *settled}, object_info, dry)
    try:
        paired = Paired(app.workflow, prompt)
        for key, value in values.items():
            node_id, _, widget = key.partition(".")
            paired.set_value(node_id, widget, value, object_info)
        workflow = paired.saved if app.workflow else None
    except InvalidApp:  # too large to unfold, which does not keep its prompt from running
        paired, workflow = Paired(None, prompt), app.workflow
    values |= dynamic_inputs.expand_texts(app, prompt, given, paired.named_values(), settled)
    typed = {target.key for target in checked.targets}
    sources: dict[str, Source] = {key: "given" if key in typed else "drawn" for key in values}
    used = credential_masks.used_values(app, prompt, sources)
    dynamic_inputs.add_new_defaults(prompt := replaced(prompt, object_info), object_info)
    embedded = {"workflow": workflow, output_form.KEY: output_form.to_embed(app)} if workflow else {}
    submission = Submission(prompt, embedded, app.form, account.for_prompt(prompt, object_info))
    content_digest = graph_digests.of_content(app.prompt, {item.key for item in used})
    return Prepared(submission, values, used, graph_digests.of_wiring(app.prompt), content_digest)


async def check(
    app: CheckedApp,
    values: Mapping[str, Any],
    comfyui: ComfyUI,
    dry: bool = False,
    set_later: Sequence[str] = (),
    blocking: bool = False,
    settled: Collection[str] = (),
) -> Checked:
    """Raises unless all is right and ComfyUI can run it."""
    try:
        object_info = await own_classes(comfyui, app.prompt)
    except Unreachable:
        patch(app, values, {}, settled)  # a wrong value is the more useful thing to hear of
        if not dry:
            raise
        object_info = {}
    apply_values = partial(patch, app, values, object_info, settled)
    prompt, targets = apply_values() if blocking else await asyncio.to_thread(apply_values)
    dynamic_inputs.add_new_defaults(prompt, object_info)
    for target in (find_target(app, key, object_info) for key in set_later):
        del prompt[target.node_id]["inputs"][target.widget]
    moving = [item.key for item in app.form.inputs if dynamic_inputs.moves(app, item.node, item.widget)]
    check_required(app, prompt, {target.key for target in targets}, object_info, exempt={*settled, *moving})
    _spell_models_as_listed(prompt, object_info)
    checked = Checked(prompt, targets, object_info)
    if not dry:
        await _find_models(app, checked, comfyui)
        checked.samples = [file for file in _find_samples(app, checked) if file.key not in settled]
    return checked


async def _find_models(app: CheckedApp, checked: Checked, comfyui: ComfyUI) -> None:
    found = await missing.confirm(comfyui, app, checked.object_info, checked.prompt)
    if missing.stops_a_run(found.lacks, checked.prompt):
        raise ComfyUIError(
            f"this ComfyUI lacks {missing.in_words(found.lacks)}; nothing was queued: set the app up first"
        )
    for model, stand_in in found.stand_ins.items():
        checked.notes.append(stand_in.in_words(model))
        for use in model.uses:
            checked.replaced[f"{use.node}.{use.widget}"] = checked.prompt[use.node]["inputs"][use.widget] = (
                stand_in.name
            )


def _find_samples(app: CheckedApp, checked: Checked) -> list[InputFile]:
    given = {target.key for target in checked.targets}
    return [
        file
        for file in input_files.of_app(app, checked.object_info)
        if file.sample and file.key not in given and file.widget in checked.prompt[file.node_id]["inputs"]
    ]


def spends_credits(app: CheckedApp, own_classes: Json) -> bool:
    """As the app says, or as this ComfyUI's definitions do of one that was packed without them."""
    return app.needs.credits or any(map(account_inputs, own_classes.values()))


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
