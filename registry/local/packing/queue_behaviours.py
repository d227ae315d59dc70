"""Records in a prompt what its workflow does anew for each run. The prompt itself stays fit to queue as it is.

A saved value is known by being equal to the prompt's, so this needs no ComfyUI.
"""

import copy
from dataclasses import replace
from itertools import pairwise
from typing import Any

from ...bundle.errors import InvalidApp
from ...bundle.fields import excerpt, is_number
from ...bundle.graphs.credits import mark_as_partner_node
from ...bundle.graphs.each_run import CONTROLS, Behaviour, behaviour, is_seed, set_behaviour
from ...bundle.graphs.node_names import name_in_prompt
from ...bundle.jsonio import Json, member
from ...comfyui.definitions import InputSpec, account_inputs, node_specs
from ...comfyui.workflows import texts
from ...comfyui.workflows.node_pairs import PairedWorkflow, ValueHolder
from ...comfyui.workflows.packs import rules
from ..store.defaults import with_first_choices


def with_behaviours(
    prompt: Json, workflow: Json | None, object_info: Json, warnings: list[str], as_typed: bool = False
) -> Json:
    """Return a copy of the prompt with its behaviours. `as_typed` says that no frontend has expanded its text."""
    prompt = copy.deepcopy(prompt)
    for node in prompt.values():
        if account_inputs(member(object_info, node["class_type"])):
            mark_as_partner_node(node)
    result = copy.deepcopy(prompt)
    try:
        paired = PairedWorkflow(workflow, prompt)
        named_values = paired.named_values()
        for node_id, node in result.items():
            _record_controls(paired, node_id, node)
            warnings += _record_texts(paired, node_id, node, object_info, named_values, as_typed)
    except InvalidApp as error:
        warnings.append(f"Seeds and choices will be the same on each run: {error}.")
        return prompt
    return result


def _record_controls(paired: PairedWorkflow, node_id: str, node: Json) -> None:
    """Record each number's "control after generate". A seed has first claim, since steps could have its value."""
    numbers = [name for name, value in node["inputs"].items() if is_number(value)]
    claimed: set[int] = set()
    for widget in sorted(numbers, key=lambda name: not is_seed(name)):
        value = node["inputs"][widget]
        holders = paired.holders(node_id, widget)
        saved = holders[0].saved if holders else []
        if rules.asks_for_a_new_seed(node["class_type"], [value, *saved]):
            set_behaviour(node, widget, Behaviour("randomize"))
            continue
        control = _claim_control(holders, widget, value, claimed)
        if control:
            shared = f"{holders[-1].path}.{holders[-1].name}" if len(holders) > 1 else None
            set_behaviour(node, widget, Behaviour(control, shared))


def _claim_control(holders: list[ValueHolder], widget: str, value: Any, claimed: set[int]) -> str | None:
    """Return the control that is saved after this value, and add its position in its own node to `claimed`."""
    for holder in reversed(holders):
        if holder.inner:  # an instance saves a value without its control, which stays on the node inside
            continue
        may_differ = holder is holders[0] and len(holders) > 1 and is_seed(widget)
        for position, (saved, following) in enumerate(pairwise(holder.saved)):
            if not is_number(saved) or not (may_differ or saved == value):
                continue
            control = _as_control(following, widget)
            if control and holder.is_primitive:
                return control
            if control and position not in claimed:
                claimed.add(position)
                return control
    return None


def _as_control(saved: Any, widget: str) -> str | None:
    if not isinstance(saved, bool):
        return str(saved) if saved in CONTROLS else None
    if not is_seed(widget):
        return None
    return "randomize" if saved else "fixed"  # a seed's control began as a toggle


def _record_texts(
    paired: PairedWorkflow,
    node_id: str,
    node: Json,
    object_info: Json,
    named_values: dict[tuple[str, str], Any],
    as_typed: bool,
) -> list[str]:
    """Record how each text of a node is expanded, and return warnings."""
    warnings = []
    specs = node_specs(object_info, node)
    node_texts = {name: value for name, value in node["inputs"].items() if isinstance(value, str)}
    own_texts = set(node_texts.values())
    for widget, value in node_texts.items():
        if paired.is_promoted(node_id, widget):  # the canvas sends such text as it is
            continue
        holders = paired.holders(node_id, widget)
        if holders and _moves_a_choice(holders[-1]):
            warnings.append(
                f'The choice "{excerpt(widget)}" of {name_in_prompt(node_id, node)} changes after each run on '
                "the canvas. In the app it stays until it is set."
            )
        typed = _typed_text(holders[-1], widget, value, own_texts) if holders else None
        if widget == texts.FILE_NAME:
            _record_file_name(node, typed, named_values)
        else:
            _record_text(node, widget, typed, specs.get(widget), as_typed, has_workflow=bool(holders))
    return warnings


def _moves_a_choice(holder: ValueHolder) -> bool:
    return holder.is_primitive and any(saved in CONTROLS and saved != "fixed" for saved in holder.saved[1:2])


def _typed_text(holder: ValueHolder, widget: str, value: str, own_texts: set[str]) -> str | None:
    """Return the saved text of which the frontend made this value, if it changed it."""
    saved = [text for text in holder.saved if isinstance(text, str)]
    holder.scope.budget.spend(sum(map(len, saved)) // 256)
    if value in saved:
        return None
    for text in saved:
        if text not in own_texts and _expands(text, widget) and texts.could_give(text, value, widget):
            return text
    return None


def _expands(text: str, widget: str) -> bool:
    if widget == texts.FILE_NAME:
        return texts.has_tokens(text)
    return with_first_choices(text) != text


def _record_file_name(node: Json, typed: str | None, named_values: dict[tuple[str, str], Any]) -> None:
    value = node["inputs"][texts.FILE_NAME]
    if not typed and not texts.has_tokens(value):
        return
    pattern = typed or value
    filled = texts.with_tokens_filled(pattern, None, lambda *key: named_values.get(key))
    if typed and texts.has_tokens(filled):  # the frontend found a node that we do not
        return
    node["inputs"][texts.FILE_NAME] = filled
    set_behaviour(node, texts.FILE_NAME, Behaviour(text=pattern))


def _record_text(
    node: Json, widget: str, typed: str | None, spec: InputSpec | None, as_typed: bool, has_workflow: bool
) -> None:
    value = node["inputs"][widget]
    recorded = behaviour(node, widget)
    is_dynamic = spec.options.get("dynamicPrompts") if spec else node["class_type"].startswith("CLIPTextEncode")
    if not typed and not is_dynamic:
        return
    if not typed and not recorded.dynamic:
        # Braces in an exported prompt were escaped on the canvas, but a choice was more likely written by hand.
        is_unexpanded = as_typed or (not has_workflow and texts.has_choices(value))
        if is_unexpanded:
            typed = value
            node["inputs"][widget] = with_first_choices(value)
    text = texts.without_comments(typed) if typed else None  # they are the author's, and the workflow may be hidden
    if not text or not _expands(text, widget):
        text = recorded.text
    set_behaviour(node, widget, replace(recorded, dynamic=True, text=text))
