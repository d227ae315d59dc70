"""Makes the run form: from App Mode if the workflow has one, and otherwise from what people usually change."""

import re
from typing import Any

from ...bundle.dependencies.model_files import is_model_file
from ...bundle.fields import is_number
from ...bundle.graphs.each_run import behaviour, is_seed
from ...bundle.graphs.node_names import assigned_paths
from ...bundle.graphs.renumber import new_ids, renumber
from ...bundle.graphs.workflow import node_ids
from ...bundle.jsonio import Json, member
from ...bundle.limits import MAX_CHOICES
from ...bundle.media_kinds import as_medium, medium_made
from ...bundle.model import Form, FormInput, FormOutput, InputKind
from ...comfyui.definitions import InputSpec, custom_choices, node_specs, runnable_choices, upload_kind
from ...comfyui.workflows.app_mode import AppMode, ChosenInput
from .flow import Flow
from .labels import labels_for
from .usual_inputs import MOST_GUESSES, is_settable, usual_inputs

_RARELY_CHANGED = re.compile(
    r"steps|cfg|guidance|sampler_name|scheduler|shift|filename_prefix|(ckpt|unet|clip|vae)_name\d?|weight_dtype"
)


def make_form(prompt: Json, workflow: Json | None, object_info: Json, warnings: list[str]) -> Form:
    """Return the form for the prompt, with the node ids that the validator will give it."""
    prompt, numbers = _as_on_the_canvas(prompt, workflow)
    app_mode = AppMode(workflow or {}, prompt)
    chosen_inputs = app_mode.inputs(warnings)
    chosen_outputs = app_mode.outputs(warnings)
    titles = app_mode.titles() if workflow else titles_in_prompt(prompt, object_info)
    output_ids = chosen_outputs or _usual_outputs(prompt, object_info)
    flow = Flow(prompt, object_info, output_ids)
    picks = chosen_inputs or usual_inputs(prompt, object_info, titles, flow)
    return Form(
        inputs=_form_inputs(picks, prompt, numbers, object_info, flow),
        outputs=[output_of(numbers[node_id], prompt[node_id]["class_type"]) for node_id in output_ids],
        from_app_mode=bool(chosen_inputs or chosen_outputs),
    )


def other_inputs(prompt: Json, workflow: Json | None, object_info: Json, form: Form) -> list[FormInput]:
    """Return every input that could be on the form and is not."""
    prompt, numbers = _as_on_the_canvas(prompt, workflow)
    on_form = {(item.node_id, item.widget) for item in form.inputs}
    titles = AppMode(workflow, prompt).titles() if workflow else titles_in_prompt(prompt, object_info)
    picks = []
    for node_id, node in prompt.items():
        for widget, value in node["inputs"].items():
            if is_settable(value) and (numbers[node_id], widget) not in on_form:
                picks.append(ChosenInput(node_id, widget, titles.get(node_id)))
    flow = Flow(prompt, object_info, _usual_outputs(prompt, object_info))
    return _form_inputs(picks, prompt, numbers, object_info, flow)


def input_kind(class_type: str, widget: str, value: Any, spec: InputSpec | None) -> InputKind:
    upload = upload_kind(class_type, widget, spec)
    if upload == "image":
        return "image"
    if upload == "video":
        return "video"
    if upload:  # the panel has no kind for other files
        return "text"
    if isinstance(value, bool):
        return "toggle"
    choices = spec.choices if spec else None
    declared_type = spec.type if spec else None
    if is_model_file(value) or any(map(is_model_file, choices or ())):
        return "model"
    if choices:
        return "combo"
    if is_number(value) or declared_type in ("INT", "FLOAT"):
        return "seed" if is_seed(widget) else "number"
    if declared_type == "COLOR" or re.fullmatch("#[0-9a-fA-F]{6}", str(value)):
        return "color"
    return "text"


def is_saver(class_type: str) -> bool:
    return bool(re.search("Save|VideoCombine", class_type))


def output_of(node_id: int, class_type: str) -> FormOutput:
    if re.search("Video|WEBM|Animated", class_type):
        return FormOutput(node_id=node_id, kind="video", medium=medium_made(class_type))
    if re.search("Text|String|Any", class_type):
        return FormOutput(node_id=node_id, kind="text")
    return FormOutput(node_id=node_id, kind="images", medium=medium_made(class_type))


def titles_in_prompt(prompt: Json, object_info: Json) -> dict[str, str]:
    """Return the titles that the author set. A prompt has one on every node, and most only restate the class."""
    titles = {}
    for node_id, node in prompt.items():
        title = member(node, "_meta").get("title")
        usual_title = member(object_info, node["class_type"]).get("display_name")
        if isinstance(title, str) and title != usual_title and _letters(title) != _letters(node["class_type"]):
            titles[node_id] = title
    return titles


def _letters(text: str) -> list[str]:
    return sorted(re.sub(r"\(prompt\)|[\W_]", "", text.lower()))


def _as_on_the_canvas(prompt: Json, workflow: Json | None) -> tuple[Json, dict[str, int]]:
    """Return the prompt under paths such as "74:49", even if it has been renumbered, and the number of each."""
    canvas_ids = {node_id: node_id for node_id in prompt}
    for number, (path, _) in assigned_paths(prompt, workflow).items():
        canvas_ids[number] = path
    numbers = {canvas_ids[old]: int(new) for old, new in new_ids(prompt, node_ids(workflow)).items()}
    return renumber(prompt, canvas_ids), numbers


def _form_inputs(
    picks: list[ChosenInput], prompt: Json, numbers: dict[str, int], object_info: Json, flow: Flow
) -> list[FormInput]:
    picks = list({(pick.node_id, pick.widget): pick for pick in picks}.values())
    inputs = []
    file_kinds = []
    for pick in picks:
        node = prompt[pick.node_id]
        spec = node_specs(object_info, node).get(pick.widget)
        inputs.append(_form_input(pick, node, numbers[pick.node_id], spec))
        file_kinds.append(upload_kind(node["class_type"], pick.widget, spec))
    labels = labels_for(picks, file_kinds, prompt, object_info, flow)
    return [item.model_copy(update={"label": label}) for item, label in zip(inputs, labels, strict=True)]


def _form_input(pick: ChosenInput, node: Json, number: int, spec: InputSpec | None) -> FormInput:
    value = node["inputs"][pick.widget]
    kind = input_kind(node["class_type"], pick.widget, value, spec)
    choices: list[Any] | None = custom_choices(node, pick.widget)
    if choices:
        kind = "combo"
    elif spec and kind == "combo":  # the choices of a model or a file are the creator's own files
        choices = runnable_choices(spec, node, as_it_is=True)  # the panel changes nothing but the choice
    is_advanced = _RARELY_CHANGED.fullmatch(pick.role or pick.widget) or (spec and spec.options.get("advanced"))
    bounds = _bounds(spec) if spec and kind in ("number", "seed") else {}
    return FormInput(
        node_id=number,
        widget=pick.widget,
        label=pick.widget,
        kind=kind,
        choices=choices[:MAX_CHOICES] if choices else None,
        default=value,
        node_type=node["class_type"],
        seed_behavior=behaviour(node, pick.widget).control if kind == "seed" else None,
        medium=as_medium(upload_kind(node["class_type"], pick.widget, spec)),
        advanced=bool(is_advanced or pick.is_advanced) or None,
        help=pick.help,
        **bounds,
    )


def _bounds(spec: InputSpec) -> Json:
    bounds = {name: spec.options[name] for name in ("min", "max", "step") if is_number(spec.options.get(name))}
    if spec.type == "INT":
        bounds.setdefault("step", 1)
    return bounds


def _usual_outputs(prompt: Json, object_info: Json) -> list[str]:
    """Return the nodes that save, or without any, those that show."""
    saving = []
    showing = []
    for node_id, node in prompt.items():
        class_type = node["class_type"]
        if is_saver(class_type):
            saving.append(node_id)
        elif member(object_info, class_type).get("output_node") or re.search("Preview|Show", class_type):
            showing.append(node_id)
    return (saving or showing)[:MOST_GUESSES]
