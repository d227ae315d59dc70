"""Guesses the inputs of a workflow that has no App Mode. What one must give or say comes first."""

import re
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

from ...bundle.jsonio import Json
from ...comfyui.definitions import InputSpec, custom_choices, node_specs, upload_kind
from ...comfyui.workflows.app_mode import ChosenInput
from .flow import Flow, last_part, natural_key

MOST_GUESSES = 24


class _Rank(IntEnum):
    FILE = 0
    OPTIONAL_FILE = 1
    TEXT = 2
    SELECTION = 3  # a text that says what to find in a picture
    CHOICE = 4  # among options that the author typed
    NEGATIVE_TEXT = 5
    SIZE = 6
    SEED = 7
    FIXED_TEXT = 8  # a system prompt, a template, or a text that no output uses
    SAMPLING = 9


_TEXT_NAMES = re.compile(r"text(_[gl]|\d+)?|(\w+_)?prompt(_text)?|tags|lyrics|t5xxl|clip_l|high_level_description")
_TEXTS_FOR_PROGRAMS = ("system_prompt", "structured_prompt")
_TEXT_PIECES = ("string_a", "string_b", "replace")  # of the nodes that put a prompt together
_SETTINGS = {
    _Rank.SIZE: re.compile(r"width|height|length|seconds"),
    _Rank.SEED: re.compile(r"seed|noise_seed"),
    _Rank.SAMPLING: re.compile(r"steps|cfg|guidance|denoise|sampler_name|scheduler"),
}
_FIXED_TITLE = re.compile(r"system|template|trigger word|json", re.IGNORECASE)
_LAST_TITLE = re.compile(r"(?<![a-z])(last|end)(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True)
class _Guess:
    rank: _Rank
    pick: ChosenInput


def is_settable(value: Any) -> bool:
    return isinstance(value, str | int | float)


def usual_inputs(prompt: Json, object_info: Json, titles: dict[str, str], flow: Flow) -> list[ChosenInput]:
    """Return the inputs that people usually change, in the form's order."""
    guesses = []
    pieces = []
    for node_id in sorted(prompt, key=flow.place):
        node = prompt[node_id]
        specs = node_specs(object_info, node)
        for widget in dict.fromkeys([*specs, *node["inputs"]]):
            if not is_settable(node["inputs"].get(widget)):
                continue
            pick = ChosenInput(node_id, widget, titles.get(node_id), role=_role(node_id, node, widget, flow))
            rank = _rank(pick, node, specs.get(widget), flow)
            if rank is not None:
                guesses.append(_Guess(rank, pick))
            elif _is_piece_of_prompt(pick, node, flow):
                pieces.append(_Guess(_Rank.TEXT, pick))

    if not any(guess.rank == _Rank.TEXT for guess in guesses):
        guesses += pieces[-1:]  # what is said follows the instructions before it
    guesses.sort(key=lambda guess: guess.rank)
    has_text = any(guess.rank == _Rank.TEXT for guess in guesses)
    picks = [replace(guess.pick, is_advanced=has_text and guess.rank == _Rank.FIXED_TEXT) for guess in guesses]
    file_count = sum(guess.rank == _Rank.FILE for guess in guesses)
    picks[:file_count] = _as_their_titles_say(picks[:file_count])
    return picks[:MOST_GUESSES]


def _role(node_id: str, node: Json, widget: str, flow: Flow) -> str:
    """Return the name that an input counts as. A primitive's value counts as the input that it feeds."""
    is_primitive = node["class_type"].startswith("Primitive") and widget == "value"
    if not is_primitive:
        return widget
    names = [name for _, name in flow.targets(node_id)]
    usual = [name for name in names if _is_text_name(name) or _setting_rank(name)]
    return next(iter(usual + names), widget)


def _rank(pick: ChosenInput, node: Json, spec: InputSpec | None, flow: Flow) -> _Rank | None:
    title = (pick.title or "").lower()
    role = pick.role or pick.widget
    if upload_kind(node["class_type"], pick.widget, spec):
        return _Rank.OPTIONAL_FILE if "optional" in title else _Rank.FILE
    counts = flow.counts(pick.node_id, pick.widget)
    if counts and custom_choices(node, pick.widget):
        return _Rank.CHOICE
    if not isinstance(node["inputs"][pick.widget], str):
        return _setting_rank(role)

    use = flow.use_of(pick.node_id, pick.widget)
    is_text_box = node["class_type"].startswith("Primitive") and "Multiline" in node["class_type"]
    is_typed_into_switch = role in ("on_true", "on_false") and counts and use
    if not (is_text_box or is_typed_into_switch or _is_text_name(role)):
        return _setting_rank(role)
    has_fixed_title = is_text_box and _FIXED_TITLE.search(title) and not title.startswith("user")
    if use == "system" or has_fixed_title or not counts:
        return _Rank.FIXED_TEXT
    if use == "selection":
        return _Rank.SELECTION
    if use == "negative":
        return _Rank.NEGATIVE_TEXT
    return _Rank.TEXT


def _is_text_name(name: str) -> bool:
    name = last_part(name)
    return bool(_TEXT_NAMES.fullmatch(name)) and name not in _TEXTS_FOR_PROGRAMS


def _setting_rank(name: str) -> _Rank | None:
    return next((rank for rank, names in _SETTINGS.items() if names.fullmatch(name)), None)


def _is_piece_of_prompt(pick: ChosenInput, node: Json, flow: Flow) -> bool:
    value = node["inputs"][pick.widget]
    if pick.role not in _TEXT_PIECES or not isinstance(value, str) or not flow.counts(pick.node_id, pick.widget):
        return False
    is_punctuation = bool(value) and not re.search(r"\w", value)
    return not is_punctuation and flow.use_of(pick.node_id, pick.widget) == "prompt"


def _as_their_titles_say(files: list[ChosenInput]) -> list[ChosenInput]:
    """Put "Style 1" before "Style 2" and a last frame after the others, wherever they are linked."""
    titles = [pick.title or "" for pick in files]
    stems = {re.sub(r"\d+", "", title) for title in titles}
    if len(stems) == 1:
        return sorted(files, key=lambda pick: natural_key(pick.title or ""))
    return sorted(files, key=lambda pick: bool(_LAST_TITLE.search(pick.title or "")))
