"""An app and a run's values are checked here, and become the prompt that is queued."""

import asyncio
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from ...bundle.dependencies.model_files import model_uses
from ...bundle.dependencies.requirements import with_slashes
from ...bundle.errors import InvalidApp
from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp
from ...client import RegistryError
from ...comfyui import replacements
from ...comfyui.account import ComfyAccount
from ...comfyui.connection import ComfyUI, ComfyUIError, Unreachable
from ...comfyui.definitions import account_inputs, node_specs
from ...comfyui.jobs import PromptSubmission
from ...comfyui.workflows.node_pairs import PairedWorkflow
from ..history import credential_masks
from ..history.records import UsedValue, ValueSource
from ..packing import output_form
from ..setup import input_files, missing, namesakes
from ..setup.input_files import InputFile
from . import dynamic_inputs, graph_digests, uploads
from .masks import FileValue, MaskedPicture, Masks, Pictures, by_key, inputs_of, sample_is_lacking
from .run_reach import RunReach, find_run_reach
from .values import InputTarget, check_required, find_target, label_of, patch

_COMFYUI_HAS_THE_CREDENTIAL = "ComfyUI's own copies of the outputs, and its own history, hold this run's credential."

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class PreparedRun:
    """A PreparedRun is ready to be queued, and has what the history keeps of it."""

    submission: PromptSubmission  # whose workflow has the values in it
    values: Json  # by `<nodeId>.<widget>`: those that were given, and then those that were drawn or expanded
    used: list[UsedValue]  # the same and the form's defaults, for the history
    wiring_digest: str
    content_digest: str
    reach: RunReach
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class RerunValues:
    """RerunValues are what a run takes over from the one that it repeats."""

    values: Json = field(default_factory=dict)
    # The inputs that are as in that run, by a value above or by their default. The form has no say in them.
    settled: frozenset[str] = frozenset()
    notes: list[str] = field(default_factory=list)
    not_given: frozenset[str] = frozenset()  # the keys of the values that were the app's own, or were drawn
    restored: Json = field(default_factory=dict)  # those of them that the app, as it is now, might not give


@dataclass
class CheckedPrompt:
    """A CheckedPrompt has a run's values patched in. Its files are not uploaded yet."""

    prompt: Json
    targets: list[InputTarget]  # the inputs that were set
    object_info: Json
    samples: list[InputFile] = field(default_factory=list)  # the inputs that are left to the creator's samples
    substitutes: Json = field(default_factory=dict)  # the models that ComfyUI has under another name, by input
    masked: dict[str, MaskedPicture] = field(default_factory=dict)  # the pictures that were given a mask, by input
    notes: list[str] = field(default_factory=list)


async def prepare(
    app: CheckedApp,
    values: Mapping[str, Any],
    comfyui: ComfyUI,
    account: ComfyAccount,
    registry: str | None,
    dry: bool = False,
    rerun: RerunValues | None = None,
    blocking: bool = False,
    masks: Masks | None = None,
) -> PreparedRun:
    """Check everything, and only then upload. A dry run uploads nothing, and needs no ComfyUI.

    The app's samples come from `registry`. `blocking` spares the threads, for a caller whose loop serves nobody else.
    """
    rerun = rerun or RerunValues()
    values = {**rerun.values, **values}
    checked = await check(
        app, values, comfyui, dry, blocking=blocking, settled=rerun.settled, masks=masks, registry=registry
    )
    await _upload_files(checked, comfyui, dry)
    given = {target.key: checked.prompt[target.node_id]["inputs"][target.widget] for target in checked.targets}
    given.update(checked.substitutes)
    for file in checked.samples:
        await _provide_sample(app, file, comfyui, registry)
        checked.prompt[file.node_id]["inputs"][file.widget] = file.name_in_comfyui
        given[file.key] = file.name_in_comfyui

    prepared = await _compute(partial(_build_submission, app, checked, given, rerun, account, dry), blocking)
    notes = rerun.notes + checked.notes
    if any(used.masked for used in prepared.used):
        notes.append(_COMFYUI_HAS_THE_CREDENTIAL)
    return replace(prepared, notes=notes)


async def check(
    app: CheckedApp,
    values: Mapping[str, Any],
    comfyui: ComfyUI,
    dry: bool = False,
    set_later: Sequence[str] = (),
    blocking: bool = False,
    settled: Collection[str] = (),
    masks: Masks | None = None,
    registry: str | None = None,
) -> CheckedPrompt:
    """Patch the values into the app's prompt, and raise unless all is right and ComfyUI can run it.

    The inputs in `set_later` get their values only when the run starts, so they are left out.
    """
    try:
        object_info = await fetch_definitions(comfyui, app.prompt)
    except Unreachable:
        patch(app, values, {}, settled)  # a wrong value is the more useful thing to hear of
        if not dry:
            raise
        object_info = {}
    prompt, targets = await _compute(partial(patch, app, values, object_info, settled), blocking)
    dynamic_inputs.add_new_defaults(prompt, object_info)
    for key in set_later:
        target = find_target(app, key, object_info)
        del prompt[target.node_id]["inputs"][target.widget]
    given_keys = {target.key for target in targets}
    moving_keys = [item.key for item in app.form.inputs if dynamic_inputs.moves_each_run(app, item.node, item.widget)]
    masks = by_key(app, masks or {}, object_info)
    whole_masks = _masks_without_picture(app, masks, object_info)
    check_required(app, prompt, given_keys, object_info, exempt={*settled, *moving_keys, *whole_masks})
    _spell_models_as_listed(prompt, object_info)

    checked = CheckedPrompt(prompt, targets, object_info)
    if not dry:
        await _check_dependencies(app, checked, comfyui)
    for target, file in _local_files(checked):
        uploads.check(file, target.upload, label_of(app, target.key))
    if object_info:  # or else it is a dry run without ComfyUI, which may have the pictures
        await _check_masks(checked, masks, Pictures(app, comfyui, registry), settled)
    if not dry:
        checked.samples = _samples_to_use(app, checked, taken={*given_keys, *settled, *checked.masked})
    return checked


def _masks_without_picture(app: CheckedApp, masks: Masks, object_info: Json) -> list[str]:
    """Return the keys of the inputs for which their mask is all that has to be given."""
    if not masks:
        return []
    takers = inputs_of(app.prompt, object_info)
    return [key for key in masks if takers[key].is_mask_only]


async def fetch_definitions(comfyui: ComfyUI, prompt: Json) -> Json:
    """Return ComfyUI's `object_info` for only the classes that a prompt uses."""
    return await comfyui.object_info(node["class_type"] for node in prompt.values())


def spends_credits(app: CheckedApp, definitions: Json) -> bool:
    """Say whether an app spends credits: by its own word, or by the definitions of its classes if it lacked them."""
    return app.needs.credits or any(account_inputs(definition) for definition in definitions.values())


async def _compute(work: Callable[[], _Result], blocking: bool) -> _Result:
    if blocking:
        return work()
    return await asyncio.to_thread(work)


def _spell_models_as_listed(prompt: Json, object_info: Json) -> None:
    """Spell each model's name as ComfyUI does. Windows lists a subfolder with a backslash, and takes only that."""
    for use in list(model_uses(prompt)):
        spec = node_specs(object_info, prompt[use.node]).get(use.widget)
        if spec is None or not spec.choices:
            continue
        for choice in spec.choices:
            if with_slashes(str(choice)) == with_slashes(use.value):
                prompt[use.node]["inputs"][use.widget] = choice


async def _check_dependencies(app: CheckedApp, checked: CheckedPrompt, comfyui: ComfyUI) -> None:
    """Raise if ComfyUI lacks a node or a model, and put in the models that it has under other names."""
    findings = await missing.find_quickly(comfyui, app, checked.object_info, checked.prompt)
    if missing.stops_a_run(findings.lacks, checked.prompt):
        lacking = missing.describe(findings.lacks)
        raise ComfyUIError(f"this ComfyUI lacks {lacking}; nothing was queued: set the app up first")
    choices = await namesakes.for_run(comfyui, app, checked.prompt, checked.object_info)
    checked.notes.extend(choices.notes)
    for model, substitute in (findings.substitutes | choices.substitutes).items():
        checked.notes.append(substitute.describe(model))
        for use in model.uses:
            checked.prompt[use.node]["inputs"][use.widget] = substitute.name
            checked.substitutes[f"{use.node}.{use.widget}"] = substitute.name


def _samples_to_use(app: CheckedApp, checked: CheckedPrompt, taken: Collection[str]) -> list[InputFile]:
    """Return the inputs that have a sample, but for those that are `taken` or are set later."""
    samples = []
    for file in input_files.of_app(app, checked.object_info):
        is_set_later = file.widget not in checked.prompt[file.node_id]["inputs"]
        if file.sample and file.key not in taken and not is_set_later:
            samples.append(file)
    return samples


async def _provide_sample(app: CheckedApp, file: InputFile, comfyui: ComfyUI, registry: str | None) -> None:
    try:
        if not await input_files.is_in_comfyui(comfyui, file):
            await input_files.upload_sample(comfyui, registry, app, file)
    except RegistryError as error:
        raise sample_is_lacking(file, error) from None


def _local_files(checked: CheckedPrompt) -> list[tuple[InputTarget, uploads.LocalFile]]:
    """Return the inputs that are given a path or bytes, each with its file."""
    local_files = []
    for target in checked.targets:
        value = checked.prompt[target.node_id]["inputs"][target.widget]
        if isinstance(value, uploads.LocalFile):
            local_files.append((target, value))
    return local_files


async def _check_masks(checked: CheckedPrompt, masks: Masks, pictures: Pictures, settled: Collection[str]) -> None:
    """Join each of the `masks` with its picture, and refuse a picture that needs a mask and has none."""
    app = pictures.app
    takers = inputs_of(checked.prompt, checked.object_info)
    if not takers:
        return
    given_keys = {target.key for target in checked.targets}
    samples = {file.key: file for file in _samples_to_use(app, checked, taken={*given_keys, *settled})}
    for key, taker in takers.items():
        inputs = checked.prompt[taker.node_id]["inputs"]
        if taker.widget not in inputs:  # it is set later
            continue
        picture = samples.get(key) or inputs[taker.widget]
        if not isinstance(picture, FileValue | InputFile):
            continue
        is_the_users_choice = key in app.fields or key in given_keys
        if key in masks:
            checked.masked[key] = await pictures.join(taker, picture, masks[key])
            inputs[taker.widget] = checked.masked[key].name
            if key not in given_keys:
                checked.targets.append(find_target(app, key, checked.object_info))
        elif taker.is_needed and is_the_users_choice:
            await pictures.require_mask(taker, picture)


async def _upload_files(checked: CheckedPrompt, comfyui: ComfyUI, dry: bool) -> None:
    """Replace each file among the values by the name of its upload."""
    named_files = [(target, uploads.name_of(file, target), file) for target, file in _local_files(checked)]
    for target in checked.targets:
        masked = checked.masked.get(target.key)
        if masked and masked.content:
            named_files.append((target, masked.name, masked.content))
    for target, name, file in named_files:
        value = name if dry else await uploads.upload(comfyui, name, file)
        checked.prompt[target.node_id]["inputs"][target.widget] = value


def _build_submission(
    app: CheckedApp, checked: CheckedPrompt, given: Json, rerun: RerunValues, account: ComfyAccount, dry: bool
) -> PreparedRun:
    """Finish the prompt as the canvas does when it queues, and put the same values into the workflow."""
    prompt = checked.prompt
    object_info = checked.object_info
    settled = rerun.settled
    values = given | dynamic_inputs.move_numbers(app, prompt, {*given, *settled}, object_info, dry)
    workflow, paired = _workflow_with_values(app, prompt, values, object_info)
    values |= dynamic_inputs.expand_texts(app, prompt, given, paired.named_values(), settled)

    given_keys = {target.key for target in checked.targets}
    sources: dict[str, ValueSource] = {key: "given" if key in given_keys else "drawn" for key in values}
    used = credential_masks.used_values(app, prompt, sources)

    prompt = replacements.apply_replacements(prompt, object_info)
    dynamic_inputs.add_new_defaults(prompt, object_info)
    callers_keys = [key for key in given_keys - rerun.not_given if not _is_default(app, key, given[key])]
    reach = find_run_reach(app, prompt, {key: values[key] for key in callers_keys}, rerun.restored)
    embedded: Json = {}
    if workflow:
        embedded = {"workflow": workflow, output_form.KEY: output_form.to_embed(app)}
    return PreparedRun(
        submission=PromptSubmission(prompt, embedded, app.form, account.for_prompt(prompt, object_info)),
        values=values,
        used=used,
        wiring_digest=graph_digests.of_wiring(app.prompt),
        content_digest=graph_digests.of_content(app.prompt, {item.key for item in used}),
        reach=reach,
    )


def _is_default(app: CheckedApp, key: str, value: Any) -> bool:
    """Say whether a value is the app's own, which a form sends back though nobody typed it."""
    node_id, _, widget = key.partition(".")
    inputs = app.prompt[node_id]["inputs"]
    if widget not in inputs:
        return False
    return value in (inputs[widget], dynamic_inputs.typed_text(app, node_id, widget))


def _workflow_with_values(
    app: CheckedApp, prompt: Json, values: Json, object_info: Json
) -> tuple[Json | None, PairedWorkflow]:
    """Return the app's workflow with the run's values in it, and its nodes paired with the prompt's."""
    try:
        paired = PairedWorkflow(app.workflow, prompt)
        for key, value in values.items():
            node_id, _, widget = key.partition(".")
            paired.set_value(node_id, widget, value, object_info)
        workflow = paired.saved if app.workflow else None
    except InvalidApp:  # it is too large to unfold, which does not keep its prompt from running
        return app.workflow, PairedWorkflow(None, prompt)
    return workflow, paired
