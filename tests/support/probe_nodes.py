"""Custom nodes that the tests put into the real ComfyUI."""

import json
import time
from pathlib import Path

import comfy.model_management
import comfy.utils
import folder_paths
from comfy_api.latest import io
from server import PromptServer


class Slow:
    RETURN_TYPES, FUNCTION, CATEGORY = ("IMAGE",), "run", "test"

    @classmethod
    def INPUT_TYPES(cls):
        steps = ("INT", {"default": 1, "min": 0, "max": 10_000})
        seed = ("INT", {"default": 0, "min": 0, "max": 2**64 - 1})
        return {"required": {"image": ("IMAGE",), "steps": steps, "seed": seed, "crash": ("BOOLEAN", {})}}

    def run(self, image, steps, seed, crash):
        if crash:
            raise RuntimeError("it broke on purpose")
        bar = comfy.utils.ProgressBar(steps)
        for _ in range(steps):
            comfy.model_management.throw_exception_if_processing_interrupted()
            time.sleep(0.1)
            bar.update(1)
        return (image,)


class ModelName:
    RETURN_TYPES, FUNCTION, CATEGORY = ("STRING",), "run", "test"

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"ckpt_name": (folder_paths.get_filename_list("checkpoints"),)}}

    def run(self, ckpt_name):
        return (ckpt_name,)


class Account:
    RETURN_TYPES, FUNCTION, CATEGORY = ("STRING",), "run", "test"

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"user": ("STRING", {}), "api_key": ("STRING", {})}}

    def run(self, user, api_key):
        return (user,)


class Words:
    RETURN_TYPES, FUNCTION, CATEGORY = ("STRING",), "run", "test"

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"text": ("STRING", {"multiline": True, "dynamicPrompts": True})}}

    def run(self, text):
        return (text,)


class SavedValues:
    """Reads the workflow, and gives one node's saved values."""

    RETURN_TYPES, FUNCTION, CATEGORY = ("STRING",), "run", "test"

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"node": ("STRING", {"default": "1"})}, "hidden": {"info": "EXTRA_PNGINFO"}}

    def run(self, node, info):
        nodes = (info or {}).get("workflow", {}).get("nodes", [])
        return (json.dumps([saved["widgets_values"] for saved in nodes if str(saved["id"]) == node]),)


class OwnId:
    RETURN_TYPES, FUNCTION, CATEGORY = ("STRING",), "run", "test"

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {}, "hidden": {"node_id": "UNIQUE_ID"}}

    def run(self, node_id):
        return (node_id,)


class Partner:
    """Reads the account's key, as a partner node does, and contacts nobody."""

    RETURN_TYPES, FUNCTION, CATEGORY = ("STRING",), "run", "test"

    @classmethod
    def INPUT_TYPES(cls):
        hidden = {"key": "API_KEY_COMFY_ORG", "token": "AUTH_TOKEN_COMFY_ORG"}
        return {"required": {"text": ("STRING", {})}, "hidden": hidden}

    def run(self, text, key, token):
        if not (key or token) or text == "crash":
            raise RuntimeError("it broke" if key or token else "Unauthorized: Please login first to use this node.")
        return (f"{text} paid by {(token or key)[:4]}",)


class SaveNote:
    """Like many savers in packs, it does not keep to the output folder."""

    RETURN_TYPES, FUNCTION, OUTPUT_NODE, CATEGORY = (), "run", True, "test"

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"text": ("STRING", {}), "output_folder": ("STRING", {}), "file_name": ("STRING", {})}}

    @classmethod
    def IS_CHANGED(cls, **_):
        return float("nan")  # so that each run writes

    def run(self, text, output_folder, file_name):
        Path(folder_paths.get_output_directory(), output_folder, file_name).write_text(text)
        return {"ui": {"text": ["saved"]}}


class Evaluate:
    """Stands for a node that runs its input as Python. This one only shows it."""

    RETURN_TYPES, FUNCTION, OUTPUT_NODE, CATEGORY = (), "run", True, "test"

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"python_code": ("STRING", {"multiline": True})}}

    def run(self, python_code):
        return {"ui": {"text": [python_code]}}


PromptServer.instance.node_replace_manager.register(
    io.NodeReplace(
        "StringConcatenate",
        "OldJoin",
        old_widget_ids=["second", "first"],
        input_mapping=[
            {"new_id": "string_a", "old_id": "first"},
            {"new_id": "string_b", "old_id": "second"},
            {"new_id": "delimiter", "set_value": "+"},
        ],
        output_mapping=[{"new_idx": 0, "old_idx": 1}],
    )
)
_NODES = (Account, Slow, ModelName, Words, SavedValues, OwnId, Partner, SaveNote, Evaluate)
NODE_CLASS_MAPPINGS = {kind.__name__: kind for kind in _NODES}
