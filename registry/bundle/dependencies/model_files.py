"""Which inputs of a prompt name a model, and where ComfyUI looks for it."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from .. import fields
from ..jsonio import Json
from ..limits import MAX_IDENTIFIER
from .requirements import Model, Use, file_name, with_slashes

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


def model_uses(prompt: Json) -> Iterator[Use]:
    for node_id, node in prompt.items():
        for widget, value in node["inputs"].items():
            # LoRA stacks keep each file in an object, beside a switch.
            nested = isinstance(value, dict) and value.get("on") is not False
            for name, text in value.items() if nested else [(widget, value)]:
                if is_model_file(text) and not _FREE_TEXT.fullmatch(name):
                    yield Use(node_id, node["class_type"], widget, text)


def models_in_text(prompt: Json) -> list[Model]:
    """`embedding:name` and `<lora:name:1>`, which need no ending. A run goes on without them, with another result."""
    texts = [text for node in prompt.values() for text in node["inputs"].values() if isinstance(text, str)]
    found = (
        Model(name, folder)
        for text in texts
        if "embedding:" in text or "<lora:" in text
        for folder, pattern in _IN_TEXT.items()
        for match in pattern.finditer(text)
        if (name := fields.one_line(match[1]))
    )
    return list(dict.fromkeys(islice(found, _MOST_IN_TEXT)))


def goes_by(path: str, name: str) -> bool:
    """Whether a model's file is the one that is named, which in text may be without ending or subfolder."""
    if MODEL_SUFFIX.search(name):
        return with_slashes(path) == with_slashes(name)
    return with_slashes(name) in (bare := MODEL_SUFFIX.sub("", with_slashes(path)), file_name(bare))


def usual_folder(class_type: str, widget: str) -> str | None:
    return _FOLDERS.get(class_type) or _FOLDERS.get(widget[:MAX_IDENTIFIER].rstrip("_0123456789"))


def is_usual_folder(folder: str | None) -> bool:
    return folder in _FOLDERS.values()
