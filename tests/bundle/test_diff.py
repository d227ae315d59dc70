"""What changes between two versions, as a user is told it."""

from registry.bundle.diff import MOST_CHANGES, diff_apps
from registry.bundle.public import checked
from tests.support.builders import bundle, form, node, prompt


def version(nodes=None, **manifest):
    return checked(bundle(nodes=prompt() | (nodes or {}), **manifest))


def sentences(old, new):
    return [change.sentence() for change in diff_apps(old, new).changes]


def test_the_same_app_has_no_changes():
    assert sentences(version(), version(description="Other words")) == []
    assert not diff_apps(version(), version()).needs_consent


def test_each_kind_of_change_is_named_with_the_weightiest_first():
    relabelled = form()
    relabelled["inputs"][0] |= {"label": "Subject", "default": "a barn"}
    new = version(
        {
            "3": node("KSampler", seed=7, steps=30, positive=["7", 0]),
            "6": node("CLIPTextEncode", text="a barn"),
            "7": node("VAELoader", vae_name="v.safetensors"),
            "8": node("SaveNote", text="x", output_folder="../custom_nodes", file_name="a.py"),
            "10": node("OpenAIDalle3"),
        },
        appMode=relabelled,
        deps={"customNodes": [{"pack": "notes", "version": "1.0"}]},
    )
    assert sentences(version(), new) == [
        'Reach added: Writes files: output_folder of node 8 (SaveNote) is "../custom_nodes"',
        "Credits added: each run spends credits of your Comfy account",
        "Node pack added: notes, 1.0",
        "Model added: vae/v.safetensors",
        'Form input changed: "Prompt" (label), from "Prompt" to "Subject"',
        'Form input changed: "Prompt" (default), from "a lighthouse" to "a barn"',
        "Node added: node 7 (VAELoader)",
        "Node added: node 8 (SaveNote)",
        "Node added: node 10 (OpenAIDalle3)",
        'Fixed value changed: "steps" of node 3 (KSampler), from 20 to 30',
        'Link changed: "positive" of node 3 (KSampler), from output 0 of node 6 (CLIPTextEncode) '
        "to output 0 of node 7 (VAELoader)",
    ]
    added, removed = diff_apps(version(), new), diff_apps(new, version())
    assert (len(added.new_reach), len(added.new_packs), added.starts_spending) == (1, 1, True)
    assert (removed.changes[0].action, removed.needs_consent) == ("removed", False)


def test_a_change_at_the_end_of_a_long_text_is_shown():
    old, new = (version({"5": node("Words", text="word " * 500 + end)}) for end in ("cat", "dog"))
    [sentence] = sentences(old, new)
    assert 'cat" to "…' in sentence and sentence.endswith('dog"')


def test_many_changes_are_counted_and_hide_no_reach():
    nodes = {str(number): node("Words", text="a") for number in range(100, 100 + MOST_CHANGES)}
    difference = diff_apps(version(), version(nodes | {"999": node("Evaluate", python_code="import os")}))
    assert (len(difference.changes), difference.omitted, difference.changes[0].topic) == (MOST_CHANGES, 2, "reach")
