"""What an app needs. The prompt decides; the workflow and the creator add folder, URL and pack."""

import re
from collections.abc import Iterator
from typing import Any

from typing_extensions import TypedDict

from . import fields
from .errors import InvalidApp
from .jsonio import Json, member, objects
from .limits import MAX_DEPENDENCIES, MAX_IDENTIFIER
from .workflow import all_nodes

MODEL_SUFFIX = re.compile(r"\.(safetensors|sft|ckpt|pt|pt2|pth|bin|gguf|onnx|engine|pkl)$", re.IGNORECASE)
_FREE_TEXT = re.compile(r"text|.*prompt|string.*|filename_prefix")
_WEB_URL = re.compile(r"https?://[^\s\x00-\x1f\x7f-\x9f\ud800-\udfff]{1,2000}", re.IGNORECASE)
# Where ComfyUI's own loaders look, by class or else by input name.
_FOLDERS = {
    "CLIPVisionLoader": "clip_vision",
    "UpscaleModelLoader": "upscale_models",
    "ckpt_name": "checkpoints",
    "clip_name": "text_encoders",
    "control_net_name": "controlnet",
    "lora": "loras",
    "lora_name": "loras",
    "style_model_name": "style_models",
    "unet_name": "diffusion_models",
    "vae_name": "vae",
}


class Model(TypedDict):
    name: str
    directory: str | None
    url: str | None


class NodePack(TypedDict):
    name: str
    version: str | None


class Requirements(TypedDict):
    models: list[Model]
    node_packs: list[NodePack]
    node_classes: list[str]


def file_name(model: str) -> str:
    return re.split(r"[\\/]", model)[-1]


def fill_deps(sent: Json, prompt: Json, workflow: Json | None) -> Json:
    """The manifest's `deps`: all that the creator sent, completed from the two graphs."""
    models = list(fields.sequence(sent.get("models"), "deps.models", MAX_DEPENDENCIES))
    position = {file_name(_model_name(model)): index for index, model in enumerate(models)}
    for found in _prompt_models(prompt, workflow):
        index = position.setdefault(file_name(found["name"]), len(models))
        if index == len(models):
            models.append(found)
        elif isinstance(models[index], dict):
            added = {key: found[key] for key in ("directory", "url") if key in found}
            models[index] = models[index] | {k: v for k, v in added.items() if not models[index].get(k)}
    custom = list(fields.sequence(sent.get("customNodes"), "deps.customNodes", MAX_DEPENDENCIES))
    position = {_label(item.get("pack")).lower(): i for i, item in enumerate(custom) if isinstance(item, dict)}
    for pack in _prompt_packs(prompt, workflow):
        index = position.setdefault(pack["pack"].lower(), len(custom))
        if index == len(custom):
            custom.append(pack)
        else:
            custom[index] = pack | custom[index]
    if max(len(models), len(custom)) > MAX_DEPENDENCIES:
        raise InvalidApp(f"the app needs more than {MAX_DEPENDENCIES:,} models or node packs")
    return {**sent, "models": models, "customNodes": custom}


def requirements(deps: Json, prompt: Json) -> Requirements:
    """`deps` and the prompt's classes in one strict shape."""
    models: dict[str, Model] = {}
    for model in deps["models"]:
        if name := _model_name(model):
            facts = model if isinstance(model, dict) else {}
            directory = _label(facts.get("directory")) or None
            models.setdefault(name, Model(name=name, directory=directory, url=_web_url(facts.get("url"))))
    packs = {
        name: NodePack(name=name, version=_label(pack.get("version")) or None)
        for pack in objects(deps["customNodes"])
        if (name := _label(pack.get("pack")))
    }
    classes = {_label(name) for name in (*(node["class_type"] for node in prompt.values()), *deps["customNodes"])}
    return Requirements(
        models=list(models.values()), node_packs=list(packs.values()), node_classes=sorted(classes - {""})
    )


def model_inputs(node: Json) -> Iterator[tuple[str, str]]:
    """The (input, file) pairs of a prompt node that name a model."""
    for widget, value in node["inputs"].items():
        # LoRA stacks keep each file in an object, beside a switch.
        nested = isinstance(value, dict) and value.get("on") is not False
        for name, text in value.items() if nested else [(widget, value)]:
            if is_model_file(text) and not _FREE_TEXT.fullmatch(name):
                yield widget, text


def is_model_file(value: Any) -> bool:
    return (
        isinstance(value, str)
        and len(value) <= MAX_IDENTIFIER
        and bool(MODEL_SUFFIX.search(value))
        and value == fields.one_line(value)
        and "://" not in value
    )


def _prompt_models(prompt: Json, workflow: Json | None) -> Iterator[Json]:
    holders = [workflow or {}, *(member(node, "properties") for node in all_nodes(workflow))]
    declared = {file_name(_model_name(model)): model for holder in holders for model in objects(holder.get("models"))}
    for node in prompt.values():
        for widget, name in model_inputs(node):
            facts = declared.get(file_name(name), {})
            usual_folder = _FOLDERS.get(node["class_type"]) or _FOLDERS.get(widget.rstrip("_0123456789"))
            model = {
                "name": name,
                "nodeType": node["class_type"],
                "widget": widget,
                "directory": _label(facts.get("directory")) or usual_folder,
                "url": _web_url(facts.get("url")),
                "hash": _label(facts.get("hash")),
            }
            yield {key: value for key, value in model.items() if value}


def _prompt_packs(prompt: Json, workflow: Json | None) -> Iterator[Json]:
    classes = {node["class_type"] for node in prompt.values()}
    for node in all_nodes(workflow):
        properties = member(node, "properties")
        pack = _label(properties.get("cnr_id")) or _label(properties.get("aux_id"))
        if pack not in ("", "comfy-core") and str(node.get("type")) in classes:
            version = _label(properties.get("ver"))
            yield {"pack": pack, "version": version} if version else {"pack": pack}


def _model_name(model: Any) -> str:
    return _label(model.get("name") or model.get("fileName") if isinstance(model, dict) else model)


def _label(value: Any) -> str:
    return fields.one_line(value[:MAX_IDENTIFIER]) if isinstance(value, str) else ""


def _web_url(value: Any) -> str | None:
    return value if isinstance(value, str) and _WEB_URL.fullmatch(value) else None
