"""Finds the inputs of a prompt that name a model, and knows where ComfyUI looks for it."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from .. import fields
from ..jsonio import Json
from ..limits import MAX_IDENTIFIER
from .requirements import Model, ModelUse, file_name, with_slashes

MODEL_SUFFIX = re.compile(r"\.(safetensors|sft|ckpt|pt|pt2|pth|bin|gguf|onnx|engine|pkl)$", re.IGNORECASE)
_FREE_TEXT = re.compile(r"text|.*prompt|string.*|filename_prefix")
_IN_TEXT = {
    "embeddings": re.compile(r"(?<![^\s(,])embedding:([^\s,():<>|{}]{1,200})"),
    "loras": re.compile(r"<lora:([^:<>\n]{1,200})[:>]"),
}
_MOST_IN_TEXT = 100
# Where ComfyUI's own loaders look, by class or else by input name.
_FOLDERS = {
    "CLIPVisionLoader": "clip_vision",
    "LatentUpscaleModelLoader": "latent_upscale_models",
    "UpscaleModelLoader": "upscale_models",
    "ckpt_name": "checkpoints",
    "clip_name": "text_encoders",
    "control_net_name": "controlnet",
    "gguf_name": "diffusion_models",
    "lora": "loras",
    "lora_name": "loras",
    "style_model_name": "style_models",
    "unet_name": "diffusion_models",
    "vae_name": "vae",
}


def is_model_file(value: Any) -> bool:
    return (
        isinstance(value, str)
        and len(value) <= MAX_IDENTIFIER
        and bool(MODEL_SUFFIX.search(value))
        and value == fields.one_line(value)
        and "://" not in value
    )


def model_uses(prompt: Json) -> Iterator[ModelUse]:
    for node_id, node in prompt.items():
        for widget, value in node["inputs"].items():
            # A LoRA stack keeps each file in an object, beside a switch.
            is_active_row = isinstance(value, dict) and value.get("on") is not False
            named_values = value if is_active_row else {widget: value}
            for name, text in named_values.items():
                if is_model_file(text) and not _FREE_TEXT.fullmatch(name):
                    yield ModelUse(node_id, node["class_type"], widget, text)


def models_in_text(prompt: Json) -> list[Model]:
    """Return the models named by `embedding:name` and `<lora:name:1>`, which need no ending.

    A run goes on without them, with another result.
    """
    first_mentions = islice(_mentions(prompt), _MOST_IN_TEXT)
    return list(dict.fromkeys(first_mentions))


def _mentions(prompt: Json) -> Iterator[Model]:
    for node in prompt.values():
        for text in node["inputs"].values():
            if isinstance(text, str) and ("embedding:" in text or "<lora:" in text):
                yield from _mentions_in(text)


def _mentions_in(text: str) -> Iterator[Model]:
    for folder, pattern in _IN_TEXT.items():
        for mention in pattern.finditer(text):
            name = fields.one_line(mention[1])
            if name:
                yield Model(name, folder)


def goes_by(path: str, name: str) -> bool:
    """Return whether a model's file is the one that is named, which in text may be without ending or subfolder."""
    if MODEL_SUFFIX.search(name):
        return with_slashes(path) == with_slashes(name)
    without_ending = MODEL_SUFFIX.sub("", with_slashes(path))
    return with_slashes(name) in (without_ending, file_name(without_ending))


def usual_folder(class_type: str, widget: str) -> str | None:
    return _FOLDERS.get(class_type) or _FOLDERS.get(widget[:MAX_IDENTIFIER].rstrip("_0123456789"))


def is_usual_folder(folder: str | None) -> bool:
    return folder in _FOLDERS.values()
