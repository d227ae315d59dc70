"""A form's labels: in words, and no two alike."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from ...bundle.fields import caseless
from ...bundle.graphs.prompt import is_link
from ...bundle.jsonio import Json
from ...comfyui.workflows.app_mode import Pick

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
_SAY_NOTHING = ("", "Image", "Images", "Audio", "Video", "Value", "Text", "String", "Input", "Source", "Pixels")
_PLUMBING = re.compile(r"Samples|Sigmas|Noise|Model|Guider|Sampler|Conditioning|String .|.*[Ll]atent.*")


def in_words(name: str) -> str:
    """Of an identifier, such as `first_frame`. What an author wrote as words stays."""
    if not re.fullmatch(r"[a-z0-9_.]{1,60}", name):
        return name
    last = name.rpartition(".")[2] or name
    words = " ".join(word.upper() if word in _CAPITALS else word for word in re.findall(r"[a-z]+|\d+", last))
    return _NAMES.get(last) or words[:1].upper() + words[1:] or name


def labels_for(picks: list[Pick], files: list[str | None], prompt: Json) -> list[str]:
    """`files` has the medium of each input that takes a file."""
    feeds: dict[str, tuple[str, str]] = {}
    for node_id, node in prompt.items():
        for name, value in node["inputs"].items():
            if is_link(value) and node["class_type"] != "ConditioningZeroOut":  # it passes on nothing
                feeds.setdefault(value[0], (node_id, name))

    def way_on(node_id: str) -> Iterator[str]:
        for _ in range(_FURTHEST):
            node_id, name = feeds.get(node_id, ("", ""))
            yield in_words(name)[:60]

    ways, on_node = [list(way_on(pick.node_id)) for pick in picks], Counter(pick.node_id for pick in picks)
    labels = [
        _label(pick, file, way, prompt[pick.node_id]["class_type"], on_node[pick.node_id] == 1)
        for pick, file, way in zip(picks, files, ways, strict=True)
    ]
    # What a sampler's settings feed says nothing to a person, so those are numbered.
    for place, (file, label) in enumerate(zip(files, labels, strict=True)):
        if not (file or "prompt" in caseless(label) or label in _SAY_NOTHING):
            ways[place] = [""] * _FURTHEST
    return _numbered(_told_apart(labels, ways))


def _label(pick: Pick, file: str | None, way: list[str], class_type: str, is_alone: bool) -> str:
    if pick.title and is_alone:
        return in_words(re.sub(r"^CLIP Text Encode \((.+)\)$", lambda found: found[1].capitalize(), pick.title))
    if pick.label:
        return in_words(str(pick.label))
    own = in_words(file if file and pick.widget == "file" else pick.widget)
    if own == "Text" or (own in _SAY_NOTHING and class_type.startswith("Primitive")):
        side = next((name for name in way if name in (_NAMES["positive"], _NAMES["negative"])), None)
        own = side if side and way[0] in (side, "Text", "Conditioning") else (own == "Value" and way[0]) or own
    return f"{pick.title}: {own}" if pick.title else own


def _told_apart(labels: list[str], ways: list[list[str]]) -> list[str]:
    """By the nearest inputs that their nodes feed and that differ, as in "First frame" or "Prompt (Style)"."""
    alike, result = defaultdict(list), list(labels)
    for place, label in enumerate(labels):
        alike[caseless(label)].append(place)
    for places in (places for places in alike.values() if len(places) > 1):
        steps = zip(*(ways[place] for place in places), strict=True)
        telling = (names for names in steps if all(names) and not any(map(_PLUMBING.fullmatch, names)))
        names = max(telling, key=lambda names: len(set(names)), default=())
        if len(set(names)) > 1:
            for place, name in zip(places, names, strict=True):
                says_it_all = caseless(labels[place]) in caseless(name) or labels[place] in _SAY_NOTHING
                if name not in _SAY_NOTHING:
                    result[place] = name if says_it_all else f"{labels[place]} ({name})"
    return result


def _numbered(labels: list[str]) -> list[str]:
    written, last = {caseless(label) for label in labels}, dict[str, int]()
    result = []
    for label in labels:
        candidate, key = label, caseless(label)
        while key in last and caseless(candidate) in written:
            last[key] += 1
            candidate = f"{label[:110]} ({last[key]})" if label[-1:].isdigit() else f"{label[:110]} {last[key]}"
        last.setdefault(key, 1)
        written.add(caseless(candidate))
        result.append(candidate)
    return result
