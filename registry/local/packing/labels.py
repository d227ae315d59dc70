"""Gives a form's inputs labels that are words, and of which no two are alike."""

import re
from collections import Counter, defaultdict

from ...bundle.fields import caseless
from ...bundle.jsonio import Json, member
from ...comfyui.workflows.app_mode import ChosenInput
from .flow import Flow, last_part

_FURTHEST = 8  # links from the input's node
_NAMES = {
    "ckpt_name": "Checkpoint",
    "clip_l": "Prompt for CLIP-L",
    "clip_name": "Text encoder",
    "high_level_description": "Description",
    "filename_prefix": "File name",
    "lora_name": "LoRA",
    "model_file": "3D model",
    "negative": "Negative prompt",
    "noise_seed": "Seed",
    "positive": "Prompt",
    "prompt_text": "Prompt",
    "sampler_name": "Sampler",
    "strength_clip": "Strength on text",
    "strength_model": "Strength",
    "t5xxl": "Prompt for T5",
    "text_prompt": "Prompt",
    "text_g": "Prompt for CLIP-G",
    "text_l": "Prompt for CLIP-L",
    "unet_name": "Diffusion model",
    "vae_name": "VAE",
}
_CAPITALS = {"bpm", "cfg", "fps", "url", "vae", "x", "y", "z"}
_WHOLE_WORDS = {"ref": "reference", "img": "image"}
_USE_LABELS = {
    "prompt": "Prompt",
    "negative": "Negative prompt",
    "system": "System prompt",
    "selection": "What to select",
}
_VAGUE = ("", "Image", "Images", "Audio", "Video", "Value", "Text", "String", "Input", "Source", "Pixels")
_ANY_TEXT = re.compile(r"Text|Value|Prompt|String( [A-Za-z])?|Replace|On (true|false)")
_PLUMBING = re.compile(
    r"Samples|Sigmas|Noise|Model|Guider|Sampler|Cond(itioning.*| \d)|(String|Image) [a-z]|.*[Ll]atent.*|.* data"
    r"|On (true|false)|Replace|Any.*|[A-Za-z]|Switch|Clip.*|.* output( \d+)?|.* id"
)
_SIZE = re.compile(r".*([Ww]idth|[Hh]eight)")
_NUMBERED = re.compile(r"(.+) \d+")
# A title often begins with what kind of node it is on, as in "Int (Width)".
_KIND_OF_NODE = r"(?:Input )?(?:Text ?)?(?:String|Text|Multiline|Int|Float|Boolean)(?: Multiline)?|CLIP Text Encode"


def labels_for(
    picks: list[ChosenInput], file_kinds: list[str | None], prompt: Json, object_info: Json, flow: Flow
) -> list[str]:
    """Return a label for each pick. `file_kinds` has the medium of each that takes a file."""
    picks_on_node = Counter(pick.node_id for pick in picks)
    labels = []
    routes = []
    for pick, file_kind in zip(picks, file_kinds, strict=True):
        node = prompt[pick.node_id]
        route = _route_from(pick.node_id, flow)
        title = _own_words(pick.title, node["class_type"], object_info)
        own_name = _own_name(pick, file_kind, route, node, flow)
        label = _label(title, pick.label, own_name, is_alone=picks_on_node[pick.node_id] == 1)
        labels.append(label)
        if file_kind:
            routes.append(route)
        elif "prompt" in caseless(label) or label in _VAGUE:  # which picture a text ends up as says nothing of it
            routes.append(["" if _NUMBERED.fullmatch(name) or name in _VAGUE else name for name in route])
        else:  # nor does what a sampler's settings feed, so those are numbered
            routes.append([""] * _FURTHEST)
    return _numbered(_told_apart(labels, routes))


def _in_words(name: str) -> str:
    """Return an identifier such as `first_frame` as words. What an author wrote as words stays."""
    is_shouted = re.fullmatch(r"\w*_\w*|SEED|PROMPT", name, re.ASCII)
    identifier = name.lower() if is_shouted else name
    if not re.fullmatch(r"[a-z0-9_.]{1,60}", identifier):
        return name
    identifier = last_part(identifier)
    if identifier in _NAMES:
        return _NAMES[identifier]
    words = [_WHOLE_WORDS.get(word, word) for word in re.findall(r"[a-z]+|\d+", identifier)]
    text = " ".join(word.upper() if word in _CAPITALS else word for word in words)
    return _capitalised(text) or name


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def _route_from(node_id: str, flow: Flow) -> list[str]:
    """Return the names of the inputs that a node's output passes through, with "" past the end."""
    route = []
    for _ in range(_FURTHEST):
        node_id, name = next(iter(flow.targets(node_id)), ("", ""))
        route.append(_in_words(name)[:60])
    return route


def _own_words(title: object, class_type: str, object_info: Json) -> str:
    """Return what a title says beyond the name of its node's class: "Front" of "Load Image: front"."""
    if not isinstance(title, str):
        return ""
    title = title[:200].strip()
    display_name = str(member(object_info, class_type).get("display_name") or class_type)
    spaced_name = " ?".join(re.escape(letter) for letter in class_type[:100])
    stock = f"(?:{re.escape(display_name[:100])}|{spaced_name}|{_KIND_OF_NODE})"
    if re.fullmatch(stock, title, re.IGNORECASE):
        return ""
    remark = re.fullmatch(rf"{stock} ?(?:\((?:Multiline - )?([^()]+)\)(.*)|[:—-] ?(.+))", title, re.IGNORECASE)
    if remark:
        title = _capitalised(remark[3] or remark[1] + remark[2])
        if title in ("Prompt", "Multiline") and not class_type.startswith("Primitive"):  # as in the stock title
            return ""
    title = re.sub(r"^Load (?=\S)", "", title)
    if _capitalised(title) in _VAGUE or title == "Empty Latent":
        return ""
    title = re.sub(r" ?\((?:[A-Z]+_[A-Z_]+[^()]*|[\w/]+/)\)$", "", title)  # a placeholder's or a folder's name
    side = re.fullmatch(r"(positive|negative)( prompt)?", title, re.IGNORECASE)
    if side and (remark or not side[2]):
        return f"{side[1].capitalize()} prompt"
    return _in_words(title)


def _own_name(pick: ChosenInput, file_kind: str | None, route: list[str], node: Json, flow: Flow) -> str:
    """Return an input's name in words, or what it is used for if that name says little."""
    if file_kind:
        return _in_words(file_kind if pick.widget == "file" else pick.widget)
    name = _in_words(pick.widget)
    if isinstance(node["inputs"][pick.widget], str) and _ANY_TEXT.fullmatch(name):
        use = flow.use_of(pick.node_id, pick.widget)
        if use:
            return _USE_LABELS[use]
        if name != "Prompt" and (name != "Value" or route[0] in _VAGUE or _PLUMBING.fullmatch(route[0])):
            return "Text"
    if name == "Value" and node["class_type"].startswith("Primitive") and route[0]:
        return route[0]
    return name


def _label(title: str, widget_label: object, own_name: str, is_alone: bool) -> str:
    if title == "Optional":
        return f"{own_name} (optional)"
    if title and is_alone:
        return title
    if widget_label:
        named = _in_words(str(widget_label))
        says_little = named in _VAGUE or _ANY_TEXT.fullmatch(named)
        if named == "Prompt" or not says_little:
            return named
    if not title or caseless(title) == caseless(own_name):
        return own_name
    return f"{title}: {own_name}"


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
        names = _counted_from_one(names)
        for index, name in zip(indexes, names, strict=True):
            label = labels[index]
            if name in _VAGUE:
                continue
            says_it_all = caseless(label) in caseless(name) or label in _VAGUE
            result[index] = name if says_it_all else f"{label} ({name})"
    return result


def _counted_from_one(names: tuple[str, ...]) -> tuple[str, ...]:
    """Number inputs such as `image0` and `image1` as a person does, in the order in which the form has them."""
    stems = [re.sub(r" \d+$", "", name) for name in names]
    totals = Counter(stems)
    counts: Counter[str] = Counter()
    counted = []
    for stem in stems:
        counts[stem] += 1
        counted.append(f"{stem} {counts[stem]}" if totals[stem] > 1 else stem)
    return tuple(counted)


def _most_distinct_step(routes: list[list[str]]) -> tuple[str, ...]:
    """Return the routes' names at the nearest step where most of them differ and none is mere plumbing."""
    steps = zip(*routes, strict=True)
    meaningful = [names for names in steps if all(names) and not any(map(_is_plumbing, names))]
    return max(meaningful, key=lambda names: len(set(names)), default=())


def _is_plumbing(name: str) -> bool:
    return bool(_PLUMBING.fullmatch(name) or _SIZE.fullmatch(name))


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
