"""Makes the run form: from App Mode if the workflow has one, and otherwise from what people usually change."""

import re
from typing import Any

from ...bundle.dependencies.model_files import is_model_file
from ...bundle.fields import is_number
from ...bundle.graphs.each_run import behaviour, is_seed
from ...bundle.graphs.node_names import assigned_paths
from ...bundle.graphs.prompt import is_link
from ...bundle.graphs.renumber import new_ids, renumber
from ...bundle.graphs.workflow import node_ids
from ...bundle.jsonio import Json, member
from ...bundle.limits import MAX_CHOICES
from ...bundle.media_kinds import as_medium, file_taken, medium_made
from ...bundle.model import Form, FormInput, FormOutput, InputKind, OutputKind
from ...comfyui.definitions import Spec, custom_choices, node_specs, runnable_choices
from ...comfyui.workflows.app_mode import AppMode, Pick
from .labels import labels_for

# In the form's order, after the input files.
_USUAL = (
    re.compile(r"text(_[gl])?|(positive_|negative_|user_)?prompt|tags|lyrics|t5xxl|clip_l"),
    re.compile(r"width|height|length|seconds"),
    re.compile(r"seed|noise_seed"),
    re.compile(r"steps|cfg|guidance|denoise|sampler_name|scheduler"),
)
_MOST_GUESSES = 24
_RARELY_CHANGED = re.compile(
    r"steps|cfg|guidance|sampler_name|scheduler|shift|filename_prefix|(ckpt|unet|clip|vae)_name\d?|weight_dtype"
)


def make_form(prompt: Json, workflow: Json | None, object_info: Json, warnings: list[str]) -> Form:
    """The form for the prompt as the validator renumbers it."""
    prompt, ids = _as_on_the_canvas(prompt, workflow)
    app_mode = AppMode(workflow or {}, prompt)
    chosen, outputs = app_mode.inputs(warnings), app_mode.outputs(warnings)
    titles = app_mode.titles() if workflow else titles_in_prompt(prompt, object_info)
    return Form(
        inputs=_describe(chosen or _usual_inputs(prompt, object_info, titles), prompt, ids, object_info),
        outputs=[
            output_of(ids[node_id], prompt[node_id]["class_type"])
            for node_id in outputs or _usual_outputs(prompt, object_info)
        ],
        from_app_mode=bool(chosen or outputs),
    )


def other_inputs(prompt: Json, workflow: Json | None, object_info: Json, form: Form) -> list[FormInput]:
    """Every input that could be on the form and is not."""
    prompt, ids = _as_on_the_canvas(prompt, workflow)
    taken = {(item.node_id, item.widget) for item in form.inputs}
    titles = AppMode(workflow, prompt).titles() if workflow else titles_in_prompt(prompt, object_info)
    picks = [
        Pick(node_id, widget, titles.get(node_id))
        for node_id, node in prompt.items()
        for widget, value in node["inputs"].items()
        if isinstance(value, str | int | float) and (ids[node_id], widget) not in taken
    ]
    return _describe(picks, prompt, ids, object_info)


def _as_on_the_canvas(prompt: Json, workflow: Json | None) -> tuple[Json, dict[str, int]]:
    """The prompt under paths such as "74:49", even if it has been renumbered, and the number of each."""
    paths = assigned_paths(prompt, workflow)
    original = {node_id: paths[node_id][0] if node_id in paths else node_id for node_id in prompt}
    numbers = new_ids(prompt, node_ids(workflow))
    return renumber(prompt, original), {original[old]: int(new) for old, new in numbers.items()}


def _describe(picks: list[Pick], prompt: Json, ids: dict[str, int], object_info: Json) -> list[FormInput]:
    distinct = list({(pick.node_id, pick.widget): pick for pick in picks}.values())
    inputs, files = [], []
    for pick in distinct:
        node = prompt[pick.node_id]
        spec, value = node_specs(object_info, node).get(pick.widget), node["inputs"][pick.widget]
        kind = input_kind(node["class_type"], pick.widget, value, spec)
        choices = spec and runnable_choices(spec, node, as_it_is=True)  # the panel changes nothing but the choice
        if own := custom_choices(node, pick.widget):
            kind, choices = "combo", own
        files.append(upload_kind(node["class_type"], pick.widget, spec))
        is_rare = _RARELY_CHANGED.fullmatch(pick.role or pick.widget) or (spec and spec.options.get("advanced"))
        inputs.append(
            FormInput(
                node_id=ids[pick.node_id],
                widget=pick.widget,
                label=pick.widget,
                kind=kind,
                # The choices of a model or a file are the creator's own files, and nobody else's business.
                choices=choices[:MAX_CHOICES] if choices and kind == "combo" else None,
                default=value,
                node_type=node["class_type"],
                seed_behavior=behaviour(node, pick.widget).control if kind == "seed" else None,
                medium=as_medium(files[-1]),
                advanced=True if is_rare else None,
                **(_bounds(spec) if spec and kind in ("number", "seed") else {}),
            )
        )
    labels = labels_for(distinct, files, prompt)
    return [item.model_copy(update={"label": label}) for item, label in zip(inputs, labels, strict=True)]


def _bounds(spec: Spec) -> Json:
    declared = {name: spec.options[name] for name in ("min", "max", "step") if is_number(spec.options.get(name))}
    return {"step": 1, **declared} if spec.type == "INT" else declared


def upload_kind(class_type: str, widget: str, spec: Spec | None) -> str | None:
    return file_taken(class_type, widget) or (spec.upload if spec else None)


def input_kind(class_type: str, widget: str, value: Any, spec: Spec | None) -> InputKind:
    if upload := upload_kind(class_type, widget, spec):
        return "image" if upload == "image" else "video" if upload == "video" else "text"
    if isinstance(value, bool):
        return "toggle"
    if is_model_file(value) or (spec and any(map(is_model_file, spec.choices or ()))):
        return "model"
    if spec and spec.choices:
        return "combo"
    if is_number(value) or (spec and spec.type in ("INT", "FLOAT")):
        return "seed" if is_seed(widget) else "number"
    return "color" if (spec and spec.type == "COLOR") or re.fullmatch("#[0-9a-fA-F]{6}", str(value)) else "text"


def _usual_inputs(prompt: Json, object_info: Json, titles: dict[str, str]) -> list[Pick]:
    fed: dict[str, list[str]] = {}
    for node in prompt.values():
        for name, value in node["inputs"].items():
            if is_link(value):
                fed.setdefault(value[0], []).append(name)
    ranked = []
    for node_id, node in prompt.items():
        specs = node_specs(object_info, node)
        for widget, value in node["inputs"].items():
            # A primitive counts as the input that it feeds.
            is_primitive = node["class_type"].startswith("Primitive") and widget == "value"
            role = fed.get(node_id, [widget])[0] if is_primitive else widget
            is_file = upload_kind(node["class_type"], widget, specs.get(widget))
            rank = -1 if is_file else next((n for n, names in enumerate(_USUAL) if names.fullmatch(role)), None)
            if is_primitive and "Multiline" in node["class_type"] and rank is None:
                rank, role = 0, "text"
            if rank is not None and isinstance(value, str | int | float):
                is_negative = fed.get(node_id, [""])[0] == "negative"
                ranked.append((rank, rank == 0 and is_negative, Pick(node_id, widget, titles.get(node_id), role=role)))
    return [pick for *_, pick in sorted(ranked, key=lambda item: item[:2])[:_MOST_GUESSES]]


def _usual_outputs(prompt: Json, object_info: Json) -> list[str]:
    def shows(class_type: str) -> bool:
        return bool(member(object_info, class_type).get("output_node") or re.search("Preview|Show", class_type))

    saves = [node_id for node_id, node in prompt.items() if is_saver(node["class_type"])]
    return (saves or [node_id for node_id, node in prompt.items() if shows(node["class_type"])])[:_MOST_GUESSES]


def is_saver(class_type: str) -> bool:
    return bool(re.search("Save|VideoCombine", class_type))


def output_of(node_id: int, class_type: str) -> FormOutput:
    kind = _output_kind(class_type)
    return FormOutput(node_id=node_id, kind=kind, medium=None if kind == "text" else medium_made(class_type))


def _output_kind(class_type: str) -> OutputKind:
    if re.search("Video|WEBM|Animated", class_type):
        return "video"
    return "text" if re.search("Text|String|Any", class_type) else "images"


def titles_in_prompt(prompt: Json, object_info: Json) -> dict[str, str]:
    """A prompt has a title on every node, so those that only restate the class are not the author's."""

    def letters(text: str) -> list[str]:
        return sorted(re.sub(r"\(prompt\)|[\W_]", "", text.lower()))

    titles = {}
    for node_id, node in prompt.items():
        title, usual = member(node, "_meta").get("title"), member(object_info, node["class_type"]).get("display_name")
        if isinstance(title, str) and title != usual and letters(title) != letters(node["class_type"]):
            titles[node_id] = title
    return titles
