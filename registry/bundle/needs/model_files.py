"""Which inputs of a prompt name a model, and where ComfyUI looks for it."""

import re
from collections.abc import Iterator
from typing import Any

from .. import fields
from ..jsonio import Json
from ..limits import MAX_IDENTIFIER
from .items import Use

MODEL_SUFFIX = re.compile(r"\.(safetensors|sft|ckpt|pt|pt2|pth|bin|gguf|onnx|engine|pkl)$", re.IGNORECASE)
_FREE_TEXT = re.compile(r"text|.*prompt|string.*|filename_prefix")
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


def is_model_file(value: Any) -> bool:
    return (
        isinstance(value, str)
        and len(value) <= MAX_IDENTIFIER
        and bool(MODEL_SUFFIX.search(value))
        and value == fields.one_line(value)
        and "://" not in value
    )


def model_uses(prompt: Json) -> Iterator[Use]:
    for node_id, node in prompt.items():
        for widget, value in node["inputs"].items():
            # LoRA stacks keep each file in an object, beside a switch.
            nested = isinstance(value, dict) and value.get("on") is not False
            for name, text in value.items() if nested else [(widget, value)]:
                if is_model_file(text) and not _FREE_TEXT.fullmatch(name):
                    yield Use(node_id, node["class_type"], widget, text)


def usual_folder(class_type: str, widget: str) -> str | None:
    return _FOLDERS.get(class_type) or _FOLDERS.get(widget[:MAX_IDENTIFIER].rstrip("_0123456789"))


def is_usual_folder(folder: str | None) -> bool:
    return folder in _FOLDERS.values()
