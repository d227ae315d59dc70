"""Gives a form's inputs labels that are words, and of which no two are alike."""

import re
from collections import Counter, defaultdict

from ...bundle.fields import caseless
from ...bundle.graphs.prompt import is_link
from ...bundle.jsonio import Json
from ...comfyui.workflows.app_mode import ChosenInput

_FURTHEST = 8  # links from the input's node
_NAMES = {
    "ckpt_name": "Checkpoint",
    "clip_l": "Prompt for CLIP-L",
    "clip_name": "Text encoder",
    "filename_prefix": "File name",
    "lora_name": "LoRA",
    "model_file": "3D model",
    "negative": "Negative prompt",
    "noise_seed": "Seed",
    "positive": "Prompt",
    "sampler_name": "Sampler",
    "strength_clip": "Strength on text",
    "strength_model": "Strength",
    "t5xxl": "Prompt for T5",
    "text_g": "Prompt for CLIP-G",
    "text_l": "Prompt for CLIP-L",
    "unet_name": "Diffusion model",
    "vae_name": "VAE",
}
_CAPITALS = {"bpm", "cfg", "fps", "url", "vae", "x", "y", "z"}
_VAGUE = ("", "Image", "Images", "Audio", "Video", "Value", "Text", "String", "Input", "Source", "Pixels")
_PLUMBING = re.compile(r"Samples|Sigmas|Noise|Model|Guider|Sampler|Conditioning|String .|.*[Ll]atent.*")


def labels_for(picks: list[ChosenInput], file_kinds: list[str | None], prompt: Json) -> list[str]:
    """Return a label for each pick. `file_kinds` has the medium of each that takes a file."""
    first_link = _first_links(prompt)
    picks_on_node = Counter(pick.node_id for pick in picks)
    labels = []
    routes = []
    for pick, file_kind in zip(picks, file_kinds, strict=True):
        route = _route_from(pick.node_id, first_link)
        class_type = prompt[pick.node_id]["class_type"]
        label = _label(pick, file_kind, route, class_type, is_alone=picks_on_node[pick.node_id] == 1)
        # What a sampler's settings feed says nothing to a person, so those are numbered.
        route_helps = file_kind or "prompt" in caseless(label) or label in _VAGUE
        labels.append(label)
        routes.append(route if route_helps else [""] * _FURTHEST)
    return _numbered(_told_apart(labels, routes))


def _in_words(name: str) -> str:
    """Return an identifier such as `first_frame` as words. What an author wrote as words stays."""
    if not re.fullmatch(r"[a-z0-9_.]{1,60}", name):
        return name
    last_part = name.rpartition(".")[2] or name
    if last_part in _NAMES:
        return _NAMES[last_part]
    words = " ".join(word.upper() if word in _CAPITALS else word for word in re.findall(r"[a-z]+|\d+", last_part))
    if not words:
        return name
    return words[0].upper() + words[1:]


def _first_links(prompt: Json) -> dict[str, tuple[str, str]]:
    """Return, for each node, the first node and input that it feeds."""
    links: dict[str, tuple[str, str]] = {}
    for node_id, node in prompt.items():
        if node["class_type"] == "ConditioningZeroOut":  # it passes on nothing
            continue
        for name, value in node["inputs"].items():
            if is_link(value):
                links.setdefault(value[0], (node_id, name))
    return links


def _route_from(node_id: str, first_link: dict[str, tuple[str, str]]) -> list[str]:
    """Return the names of the inputs that a node's output passes through, with "" past the end."""
    route = []
    for _ in range(_FURTHEST):
        node_id, name = first_link.get(node_id, ("", ""))
        route.append(_in_words(name)[:60])
    return route


def _label(pick: ChosenInput, file_kind: str | None, route: list[str], class_type: str, is_alone: bool) -> str:
    if pick.title and is_alone:
        stock_title = re.fullmatch(r"CLIP Text Encode \((.+)\)", pick.title)
        return _in_words(stock_title[1].capitalize() if stock_title else pick.title)
    if pick.label:
        return _in_words(str(pick.label))
    label = _in_words(file_kind if file_kind and pick.widget == "file" else pick.widget)
    if label == "Text" or (label in _VAGUE and class_type.startswith("Primitive")):
        label = _by_its_use(label, route)
    return f"{pick.title}: {label}" if pick.title else label


def _by_its_use(vague_label: str, route: list[str]) -> str:
    side = next((name for name in route if name in (_NAMES["positive"], _NAMES["negative"])), None)
    if side and route[0] in (side, "Text", "Conditioning"):
        return side
    if vague_label == "Value" and route[0]:
        return route[0]
    return vague_label


def _told_apart(labels: list[str], routes: list[list[str]]) -> list[str]:
    """Tell equal labels apart by the inputs that their nodes feed, as in "First frame" or "Prompt (Style)"."""
    indexes_by_label = defaultdict(list)
    for index, label in enumerate(labels):
        indexes_by_label[caseless(label)].append(index)
    result = list(labels)
    for indexes in indexes_by_label.values():
        names = _most_distinct_step([routes[index] for index in indexes])
        if len(set(names)) < 2:
            continue
        for index, name in zip(indexes, names, strict=True):
            label = labels[index]
            if name in _VAGUE:
                continue
            says_it_all = caseless(label) in caseless(name) or label in _VAGUE
            result[index] = name if says_it_all else f"{label} ({name})"
    return result


def _most_distinct_step(routes: list[list[str]]) -> tuple[str, ...]:
    """Return the routes' names at the nearest step where most of them differ and none is mere plumbing."""
    steps = zip(*routes, strict=True)
    meaningful = [names for names in steps if all(names) and not any(map(_PLUMBING.fullmatch, names))]
    return max(meaningful, key=lambda names: len(set(names)), default=())


def _numbered(labels: list[str]) -> list[str]:
    taken = {caseless(label) for label in labels}
    last_number: dict[str, int] = {}
    result = []
    for label in labels:
        key = caseless(label)
        candidate = label
        while key in last_number and caseless(candidate) in taken:
            last_number[key] += 1
            number = f"({last_number[key]})" if label[-1:].isdigit() else last_number[key]
            candidate = f"{label[:110]} {number}"
        last_number.setdefault(key, 1)
        taken.add(caseless(candidate))
        result.append(candidate)
    return result
