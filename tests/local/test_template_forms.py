"""The forms of all the official templates that these node definitions know."""

import re
from functools import cache

import pytest

from registry.bundle.errors import InvalidApp
from registry.comfyui.definitions import node_specs
from registry.comfyui.workflows.convert import convert
from registry.local.packing.form import make_form
from tests.support.shared import ROOT, SHARED, needs_shared, read

TEMPLATES = ROOT / ".tools/templates/comfyui_workflow_templates_json/templates"
pytestmark = pytest.mark.skipif(not TEMPLATES.is_dir(), reason="`make test-corpus` installs the templates")

SAID = re.compile(r"(.*\.)?(prompt|text\d?|text_prompt|prompt_text|storyboard_\d_prompt)")
PROGRAMS_WORD = re.compile(
    r"_|[a-z][A-Z][a-z]+[A-Z]|^(Load|Int|Float|String|Cond|Value|Input$|Empty Latent|Text (String|Multiline))"
    r"|\b0\b|^Image [a-z]$|track data|asset id|encoder output|^SEED$|^Random Noise$|^CLIP Text Encode"
)
# Each is a fault of the template, or comes of a ComfyUI that is older than it.
TRUE_WARNING = re.compile(
    r"In this ComfyUI|App Mode's (in|out)put \S+ (was dropped|feeds)|.*\(GrokImageNode\)|.*linked .* \(SaveVideo\)"
    r"|.* from a Primitive outside its subgraph"
)


@cache
def known():
    return read(SHARED / "comfyui-recordings/object_info_with_partner_nodes.json")


@cache
def templates():
    """Return the converted templates, and the names of those that are refused for their values."""
    converted = []
    refused = []
    for path in sorted(TEMPLATES.glob("*.json")):
        workflow = read(path)
        if not isinstance(workflow, dict) or "nodes" not in workflow:
            continue
        warnings = []
        try:
            prompt = convert(workflow, known(), warnings)
        except InvalidApp as error:
            if "does not know the node types" not in str(error):
                refused.append(path.stem)
            continue
        form = make_form(prompt, workflow, known(), warnings)
        converted.append((path.stem, workflow, prompt, form, warnings))
    return converted, refused


def guessed_forms():
    return [(name, prompt, form) for name, _, prompt, form, _ in templates()[0] if not form.from_app_mode]


@needs_shared
def test_only_templates_with_options_or_values_of_a_newer_comfyui_are_refused():
    converted, refused = templates()
    assert (len(converted), len(refused)) == (458, 18) and "api_seedance2_5_t2v" in refused


@needs_shared
def test_no_number_or_switch_has_text():
    shifted = set()
    for name, _, prompt, _, _ in templates()[0]:
        for node in prompt.values():
            for spec in node_specs(known(), node).values():
                if spec.type in ("INT", "FLOAT", "BOOLEAN") and isinstance(node["inputs"].get(spec.name), str):
                    shifted.add(name)
    assert not shifted, len(shifted)


@needs_shared
def test_every_prompt_has_a_field():
    lacking = set()
    for name, prompt, form in guessed_forms():
        on_form = {(item.node_type, item.widget) for item in form.inputs}
        for node in prompt.values():
            for widget, value in node["inputs"].items():
                if SAID.fullmatch(widget) and isinstance(value, str) and (node["class_type"], widget) not in on_form:
                    lacking.add(name)
    assert not lacking, len(lacking)


@needs_shared
def test_a_form_starts_with_what_one_must_give_or_say():
    wrong = set()
    for name, _, form in guessed_forms():
        after_files = [item for item in form.inputs if item.kind not in ("image", "video") and not item.medium]
        first = (after_files or form.inputs)[:1]
        has_text = any(
            item.kind == "text" and "egative" not in item.label and not item.advanced for item in after_files
        )
        if not first or (has_text and (first[0].kind != "text" or re.search("(?i)negative|system", first[0].label))):
            wrong.add(name)
    assert not wrong, len(wrong)


@needs_shared
def test_no_label_is_a_programs_word():
    labels = {(name, item.label) for name, _, _, form, _ in templates()[0] for item in form.inputs}
    wrong = {name: label for name, label in labels if PROGRAMS_WORD.search(label)}
    assert not wrong, len(wrong)


@needs_shared
def test_the_order_of_a_prompts_nodes_and_inputs_changes_no_form():
    different = set()
    for name, workflow, prompt, form, _ in templates()[0]:
        turned = {
            key: node | {"inputs": dict(reversed(node["inputs"].items()))} for key, node in reversed(prompt.items())
        }
        if make_form(turned, workflow, known(), []).inputs != form.inputs:
            different.add(name)
    assert not different, len(different)


@needs_shared
def test_no_warning_is_about_a_gap_of_the_converter():
    warnings = [warning for *_, warnings in templates()[0] for warning in warnings]
    assert [warning for warning in warnings if not TRUE_WARNING.match(warning)] == []


@needs_shared
def test_a_value_that_the_canvas_may_run_otherwise_is_warned_of():
    warned = {name for name, *_, warnings in templates()[0] if any("outside its subgraph" in text for text in warnings)}
    assert any(name.startswith("template_contact_sheet-step_3") for name in warned)
    assert len(warned) <= 2
