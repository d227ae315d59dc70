"""Makes the run form: from App Mode if the workflow has one, and otherwise from what people usually change."""

import re
from collections import Counter
from dataclasses import replace
from typing import Any

from ..bundle.fields import is_number
from ..bundle.jsonio import Json, member
from ..bundle.model_files import is_model_file
from ..bundle.prompt import is_link
from ._app_mode import AppMode, Pick
from ._object_info import Spec, node_specs

SEEDS = ("seed", "noise_seed")
# In the form's order, after the input files.
_USUAL = (
    re.compile(r"text(_[gl])?|(positive_|negative_|user_)?prompt|tags|lyrics|t5xxl|clip_l"),
    re.compile(r"width|height|length|seconds"),
    re.compile(r"seed|noise_seed"),
    re.compile(r"steps|cfg|guidance|denoise|sampler_name|scheduler"),
)
_MOST_GUESSES = 24
_FILE_LOADERS = {("LoadImage", "image"): "image", ("LoadImageMask", "image"): "image", ("LoadAudio", "audio"): "audio"}
_FILE_LOADERS |= {("LoadVideo", "file"): "video", ("VHS_LoadVideo", "video"): "video"}


def make_form(prompt: Json, workflow: Json | None, object_info: Json, warnings: list[str]) -> Json:
    """Its node ids are the prompt's own, which the validator then renumbers with it."""
    app_mode = AppMode(workflow or {}, prompt)
    chosen, outputs = app_mode.inputs(warnings), app_mode.outputs(warnings)
    titles = app_mode.titles() if workflow else titles_in_prompt(prompt, object_info)
    return {
        "inputs": describe(chosen or _usual_inputs(prompt, object_info, titles), prompt, object_info),
        "outputs": [
            {"nodeId": node_id, "kind": _output_kind(prompt[node_id]["class_type"])}
            for node_id in outputs or _usual_outputs(prompt, object_info)
        ],
        "importedFromFrontend": bool(chosen or outputs),
    }


def other_inputs(prompt: Json, workflow: Json, object_info: Json, form: Json) -> list[Json]:
    """Every input that could be on the form and is not."""
    taken, titles = {(item["nodeId"], item["widget"]) for item in form["inputs"]}, AppMode(workflow, prompt).titles()
    picks = [
        Pick(node_id, widget, titles.get(node_id))
        for node_id, node in prompt.items()
        for widget, value in node["inputs"].items()
        if isinstance(value, str | int | float) and (node_id, widget) not in taken
    ]
    return describe(picks, prompt, object_info)


def describe(picks: list[Pick], prompt: Json, object_info: Json) -> list[Json]:
    distinct = list({(pick.node_id, pick.widget): pick for pick in picks}.values())
    on_node = Counter(pick.node_id for pick in distinct)
    fields = []
    for pick in distinct:
        node = prompt[pick.node_id]
        spec, value = node_specs(object_info, node).get(pick.widget), node["inputs"][pick.widget]
        alone = on_node[pick.node_id] == 1
        label = pick.title if pick.title and alone else pick.label or f"{pick.title or ''} {pick.widget}".strip()
        kind = input_kind(node["class_type"], pick.widget, value, spec)
        field = {"nodeId": pick.node_id, "widget": pick.widget, "label": str(label), "kind": kind, "default": value}
        # The choices of a model or a file are the creator's own files, and nobody else's business.
        if spec and kind == "combo" and spec.choices:
            field["choices"] = spec.choices
        if spec and kind in ("number", "seed"):
            field |= {"step": 1} if spec.type == "INT" else {}
            field |= {bound: spec.options[bound] for bound in ("min", "max", "step") if bound in spec.options}
        fields.append({**field, "nodeType": node["class_type"]})
    return fields


def upload_kind(class_type: str, widget: str, spec: Spec | None) -> str | None:
    return (spec.upload if spec else None) or _FILE_LOADERS.get((class_type, widget))


def input_kind(class_type: str, widget: str, value: Any, spec: Spec | None) -> str:
    if upload := upload_kind(class_type, widget, spec):
        return upload if upload in ("image", "video") else "text"
    if isinstance(value, bool):
        return "toggle"
    if is_model_file(value) or (spec and any(map(is_model_file, spec.choices or ()))):
        return "model"
    if spec and spec.choices:
        return "combo"
    if is_number(value) or (spec and spec.type in ("INT", "FLOAT")):
        return "seed" if widget.rpartition(".")[2] in SEEDS else "number"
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
                pick = Pick(node_id, widget, titles.get(node_id), role if is_primitive else None)
                side = {"positive", "negative"} & set(fed.get(node_id, ()))
                if widget == "text" and len(side) == 1:
                    pick = replace(pick, label="prompt" if "positive" in side else "negative_prompt")
                ranked.append((rank, pick.label == "negative_prompt", pick))
    return [pick for *_, pick in sorted(ranked, key=lambda item: item[:2])[:_MOST_GUESSES]]


def _usual_outputs(prompt: Json, object_info: Json) -> list[str]:
    def shows(class_type: str) -> bool:
        return bool(member(object_info, class_type).get("output_node") or re.search("Preview|Show", class_type))

    saves = [node_id for node_id, node in prompt.items() if re.search("Save|VideoCombine", node["class_type"])]
    return (saves or [node_id for node_id, node in prompt.items() if shows(node["class_type"])])[:_MOST_GUESSES]


def _output_kind(class_type: str) -> str:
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
