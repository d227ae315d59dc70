"""Finds the picture inputs whose mask a prompt uses. ComfyUI's loaders take the mask from a picture's transparency."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from ..jsonio import Json
from .prompt import is_link

_PICTURE_LOADERS = ("LoadImage", "LoadImageOutput")
_MASK_LOADER = "LoadImageMask"
_SWITCH = "ComfySwitchNode"
# What becomes of a mask that goes into one of these is decided further on.
_RESHAPING = frozenset(
    {
        "InvertMask",
        "GrowMask",
        "FeatherMask",
        "ThresholdMask",
        "CropMask",
        "MaskToImage",
        "ImageToMask",
        "ImageInvert",
        "ImageBlur",
        "ImageScale",
        "ImageScaleBy",
        "ImageScaleToTotalPixels",
        "ImageUpscaleWithModel",
        "ResizeImageMaskNode",
        _SWITCH,
    }
)
_PREVIEWS = ("MaskPreview", "PreviewImage", "PreviewAny")
# Node packs name the nodes that cope with an empty mask so: `Any Switch (rgthree)`, `easy isMaskEmpty`.
_WORDS_OF_A_CHOICE = ("switch", "empty")


@dataclass(frozen=True)
class MaskInput:
    """A MaskInput is a loader's picture input, whose mask has an effect on the result."""

    node_id: str
    channel: str  # alpha, red, green or blue
    is_needed: bool  # if not, the prompt also makes sense without a mask
    is_mask_only: bool  # nothing uses the picture itself

    widget = "image"

    @property
    def key(self) -> str:
        return f"{self.node_id}.{self.widget}"


class _Use(NamedTuple):
    node_id: str
    input: str


def mask_inputs(prompt: Json, needed_nodes: Collection[str]) -> dict[str, MaskInput]:
    """Return the inputs whose mask is used, by key. `needed_nodes` are those that an output depends on."""
    loaders = [node_id for node_id in needed_nodes if _is_loader(prompt[node_id])]
    if not loaders:
        return {}
    uses = _uses_by_output(prompt, needed_nodes)
    live_uses = _live_uses(prompt, needed_nodes, uses)
    found = {}
    for node_id in loaders:
        node = prompt[node_id]
        is_mask_loader = node["class_type"] == _MASK_LOADER
        mask_output = (node_id, 0 if is_mask_loader else 1)
        if not _final_uses(prompt, mask_output, uses):
            continue
        channel = node["inputs"].get("channel") if is_mask_loader else "alpha"
        if channel not in ("alpha", "red", "green", "blue"):
            continue
        final_uses = _final_uses(prompt, mask_output, live_uses)
        is_needed = any(_depends_on_a_mask(prompt[use.node_id]) for use in final_uses)
        is_mask_only = is_mask_loader or (node_id, 0) not in uses
        mask_input = MaskInput(node_id, channel, is_needed, is_mask_only)
        found[mask_input.key] = mask_input
    return found


def _is_loader(node: Json) -> bool:
    is_known = node["class_type"] in (*_PICTURE_LOADERS, _MASK_LOADER)
    return is_known and not is_link(node["inputs"].get(MaskInput.widget))


_Uses = dict[tuple[str, int], list[_Use]]  # by node and output


def _uses_by_output(prompt: Json, node_ids: Collection[str]) -> _Uses:
    uses = defaultdict(list)
    for node_id in node_ids:
        for name, value in prompt[node_id]["inputs"].items():
            if is_link(value):
                uses[value[0], value[1]].append(_Use(node_id, name))
    return dict(uses)


def _live_uses(prompt: Json, needed_nodes: Collection[str], uses: _Uses) -> _Uses:
    """Return the uses that surely run, which those behind a switch do only while it is set to their side."""
    sources = {node_id for node_id, _ in uses}
    pending = [node_id for node_id in needed_nodes if node_id not in sources]
    seen = set(pending)
    live_uses = defaultdict(list)
    while pending:
        node_id = pending.pop()
        node = prompt[node_id]
        for name, value in node["inputs"].items():
            if not is_link(value) or value[0] not in prompt or _may_be_switched_off(prompt, node, name):
                continue
            live_uses[value[0], value[1]].append(_Use(node_id, name))
            if value[0] not in seen:
                seen.add(value[0])
                pending.append(value[0])
    return dict(live_uses)


def _may_be_switched_off(prompt: Json, node: Json, name: str) -> bool:
    if node["class_type"] != _SWITCH or name == "switch":
        return False
    setting = node["inputs"].get("switch")
    if is_link(setting):
        source = prompt.get(setting[0])
        if source and source["class_type"] == "PrimitiveBoolean":
            setting = source["inputs"].get("value")
    if not isinstance(setting, bool):
        return True
    return name != ("on_true" if setting else "on_false")


def _final_uses(prompt: Json, mask_output: tuple[str, int], uses: _Uses) -> list[_Use]:
    """Return where a mask ends up, but for where it only keeps its picture's transparency."""
    loader_id, _ = mask_output
    final_uses = []
    start = (mask_output, False)
    pending = [start]
    seen = {start}
    while pending:
        output, is_inverted = pending.pop()
        for use in uses.get(output, ()):
            node = prompt[use.node_id]
            if node["class_type"] in _RESHAPING:
                inverts = node["class_type"] in ("InvertMask", "ImageInvert")
                step = ((use.node_id, 0), is_inverted != inverts)
                if step not in seen:
                    seen.add(step)
                    pending.append(step)
            elif not _keeps_transparency(prompt, loader_id, use, is_inverted):
                final_uses.append(use)
    return final_uses


def _keeps_transparency(prompt: Json, loader_id: str, use: _Use, is_inverted: bool) -> bool:
    if prompt[loader_id]["class_type"] == _MASK_LOADER:  # it has no picture whose transparency could be kept
        return False
    node = prompt[use.node_id]
    if node["class_type"] == "JoinImageWithAlpha":
        return use.input == "alpha"
    if node["class_type"] == "PorterDuffImageComposite":
        return use.input in ("source_alpha", "destination_alpha")
    # A logo is pasted where it is opaque.
    is_pasted = node["class_type"] == "ImageCompositeMasked" and node["inputs"].get("source") == [loader_id, 0]
    return is_pasted and is_inverted


def _depends_on_a_mask(node: Json) -> bool:
    class_type = node["class_type"]
    if class_type in _PREVIEWS or any(word in class_type.lower() for word in _WORDS_OF_A_CHOICE):
        return False
    adds_to_another_mask = class_type == "MaskComposite" and node["inputs"].get("operation") in ("add", "or")
    return not adds_to_another_mask
