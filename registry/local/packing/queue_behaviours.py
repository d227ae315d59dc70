"""Notes in a prompt what its workflow does anew for each run. The prompt itself stays fit to queue as it is.

A saved value is known by being equal to the prompt's, so this needs no ComfyUI.
"""

import copy
from dataclasses import replace
from itertools import pairwise
from typing import Any

from ...bundle.errors import InvalidApp
from ...bundle.fields import excerpt, is_number
from ...bundle.graphs import credits, each_run
from ...bundle.graphs.each_run import CONTROLS, Behaviour, is_seed
from ...bundle.graphs.node_names import name_in_prompt
from ...bundle.jsonio import Json, member
from ...comfyui.definitions import Spec, account_inputs, node_specs
from ...comfyui.workflows import texts
from ...comfyui.workflows.node_pairs import Holder, Paired
from ...comfyui.workflows.packs import rules


def noted(prompt: Json, workflow: Json | None, object_info: Json, warnings: list[str], as_typed: bool = False) -> Json:
    """`as_typed` says that no frontend has expanded the prompt's text."""
    prompt = copy.deepcopy(prompt)
    for node in prompt.values():
        if account_inputs(member(object_info, node["class_type"])):
            credits.mark(node)
    result = copy.deepcopy(prompt)
    try:
        paired = Paired(workflow, prompt)
        named = paired.named_values()
        for node_id, node in result.items():
            _note_controls(paired, node_id, node)
            specs, own = node_specs(object_info, node), {v for v in node["inputs"].values() if isinstance(v, str)}
            for widget in [name for name, value in node["inputs"].items() if isinstance(value, str)]:
                if paired.is_promoted(node_id, widget):  # the canvas sends such text as it is
                    continue
                holders = paired.holders(node_id, widget)
                if holders and holders[-1].is_primitive and _moves_a_choice(holders[-1]):
                    warnings.append(
                        f'The choice "{excerpt(widget)}" of {name_in_prompt(node_id, node)} changes after each run on '
                        "the canvas. In the app it stays until it is set."
                    )
                typed = _typed(holders[-1], widget, node["inputs"][widget], own) if holders else None
                if widget == texts.FILE_NAME:
                    _note_file_name(node, typed, named)
                else:
                    _note_text(node, widget, typed, specs.get(widget), as_typed, has_workflow=bool(holders))
    except InvalidApp as error:
        warnings.append(f"Seeds and choices will be the same on each run: {error}.")
        return prompt
    return result


def _note_controls(paired: Paired, node_id: str, node: Json) -> None:
    """A seed has first claim to a control, since its steps could have the same value."""
    numbers = [name for name, value in node["inputs"].items() if is_number(value)]
    claimed = set()
    for widget in sorted(numbers, key=lambda name: not is_seed(name)):
        holders = paired.holders(node_id, widget)
        if rules.asks_for_a_new_seed(
            node["class_type"], [node["inputs"][widget], *(holders[0].saved if holders else ())]
        ):
            each_run.note(node, widget, Behaviour("randomize"))
            continue
        for holder in (holder for holder in reversed(holders) if not holder.inner):
            # An instance saves a value without its control, which stays on the node inside.
            by_name = holder is holders[0] and len(holders) > 1 and is_seed(widget)
            found = [
                (place, control)
                for place, (value, after) in enumerate(pairwise(holder.saved))
                if is_number(value) and (by_name or value == node["inputs"][widget])
                if (control := _control(after, widget)) and (holder.is_primitive or place not in claimed)
            ]
            if found:
                place, control = found[0]
                claimed |= set() if holder.is_primitive else {place}
                shared = f"{holders[-1].path}.{holders[-1].name}" if len(holders) > 1 else None
                each_run.note(node, widget, Behaviour(control, shared))
                break


def _moves_a_choice(primitive: Holder) -> bool:
    return any(saved in CONTROLS and saved != "fixed" for saved in primitive.saved[1:2])


def _control(saved: Any, widget: str) -> str | None:
    if isinstance(saved, bool):  # as a seed's control was first saved
        return ("randomize" if saved else "fixed") if is_seed(widget) else None
    return str(saved) if saved in CONTROLS else None


def _typed(holder: Holder, widget: str, value: str, own: set[str]) -> str | None:
    """The saved text of which the frontend made this value, if it changed it."""
    saved = [text for text in holder.saved if isinstance(text, str)]
    holder.scope.budget.spend(sum(map(len, saved)) // 256)
    if value in saved:
        return None
    changed = (text for text in saved if text not in own and _expands(text, widget))
    return next((text for text in changed if texts.could_give(text, value, widget)), None)


def _expands(text: str, widget: str) -> bool:
    return texts.has_tokens(text) if widget == texts.FILE_NAME else _first_choices(text) != text


def _first_choices(text: str) -> str:
    return texts.with_choices_made(text, lambda options: options[0])


def _note_file_name(node: Json, typed: str | None, named: dict[tuple[str, str], Any]) -> None:
    value = node["inputs"][texts.FILE_NAME]
    if text := typed or (value if texts.has_tokens(value) else None):
        filled = texts.with_tokens_filled(text, None, lambda *key: named.get(key))
        if not typed or not texts.has_tokens(filled):  # else the frontend found a node that we do not
            node["inputs"][texts.FILE_NAME] = filled
            each_run.note(node, texts.FILE_NAME, Behaviour(text=text))


def _note_text(
    node: Json, widget: str, typed: str | None, spec: Spec | None, as_typed: bool, has_workflow: bool
) -> None:
    value, old = node["inputs"][widget], each_run.behaviour(node, widget)
    usual = node["class_type"].startswith("CLIPTextEncode")
    if not typed and not (spec.options.get("dynamicPrompts") if spec else usual):
        return
    # Braces in an exported prompt were escaped on the canvas, but a choice was more likely written by hand.
    if not typed and not old.dynamic and (as_typed or (not has_workflow and texts.has_choices(value))):
        typed, node["inputs"][widget] = value, _first_choices(value)
    text = typed and texts.without_comments(typed)  # they are the author's own, and the workflow may be hidden
    each_run.note(node, widget, replace(old, dynamic=True, text=text if text and _expands(text, widget) else old.text))
