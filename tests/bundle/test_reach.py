"""What counts as reach beyond ComfyUI's folders, and what does not."""

import json
import sys

import pytest

from registry.bundle.graphs.prompt import check_prompt
from registry.bundle.reach.core_classes import CORE_CLASSES
from registry.bundle.reach.finder import find_reach
from registry.bundle.reach.findings import added_reach, creator_warnings, describe, kinds_of, verdict
from registry.bundle.reach.known_inputs import KNOWN_INPUTS
from tests.support.reach_cases import (
    FOLDER,
    card,
    each_run,
    harmless_prompt,
    joined,
    node,
    reach_cases,
    save_note,
    text,
)
from tests.support.shared import CORPUS, SHARED, needs_shared, pairs, read

CASES = reach_cases("/srv/comfy")
WIRE = ["4", 0]


def found(prompt):
    return [(reach.kind, reach.input, reach.value) for reach in find_reach(prompt)]


def kinds(class_type, name, value):
    return kinds_of(find_reach(card(n3=node(class_type, **{name: value}))))


@pytest.mark.parametrize("case", CASES.values(), ids=CASES.keys())
def test_a_disguise_changes_nothing(case):
    assert found(case.prompt) == [(case.kind, case.input, case.value)]


OUTSIDE = [
    "..",
    "../x",
    "..\\x",
    "a/..\\../x",
    "/etc/cron.d",
    "/tmp",
    "C:\\Users\\Ada Lovelace\\x",
    "c:/x",
    "\\\\server\\share",
    "//server/share",
    "\\\\?\\C:\\x",
    "~/.ssh",
    "~ada/x",
    "$HOME/x",
    "${HOME}/x",
    "$env:APPDATA\\x",
    "%APPDATA%\\x",
    "%appdata%/x",
    "file:///etc/passwd",
    "FILE:/etc/passwd",
    "../x.png [output]",
    "..x[output]",
    '  "/home/ada/x"',
    "fine\n../x",
    "custom_nodes/x",
    "http://../../../x",
]


@pytest.mark.parametrize("path", OUTSIDE)
def test_a_path_is_found_in_any_spelling_and_under_any_name(path):
    assert kinds("SaveNote", "output_folder", path) == ["writes"]
    assert kinds("SaveNote", "where", path) == ["writes"]
    assert kinds("Mystery", "where", path) == ["reads"]
    assert kinds("LoadImage", "image", path) == ["reads"]


@pytest.mark.parametrize("path", ["/", "\\x", "~", "D:x", "$HOME", ".. /x", "/secret"])
def test_less_is_enough_in_an_input_that_is_named_as_a_path(path):
    assert kinds("Mystery", "filePath", path) == ["reads"]


@pytest.mark.parametrize(
    ("class_type", "name", "value", "kind"),
    [
        ("Mystery", "anything", "https://example.invalid/x", "network"),
        ("Mystery", "text", "wss://example.invalid", "network"),
        ("Mystery", "host", "example.invalid", "network"),
        ("Mystery", "url", "file:///etc/passwd", "reads"),
        ("Mystery", "cmd", "ls", "code"),
        ("Mystery", "script", "ls", "code"),
        ("Mystery", "body", "import os\nos.remove(a)", "code"),
        ("Mystery", "expression", "open(a).read()", "code"),
        ("RunPython", "text", "print(1)", "code"),
        ("Mystery", "rows", [{"on": True, "lora": "../../x"}], "reads"),
        ("Mystery", "settings", {"steps": [{"command": "ls"}]}, "code"),
        ("Mystery", "settings", {"output_dir": "~"}, "writes"),
        ("SaveImage", "filename_prefix", "/home/ada/cats", "writes"),
        ("SaveImageDataSetToFolder", "filename_prefix", "../../x", "writes"),
        ("Rodin3D_Gen25_Image", "images.image0", "user/comfy.settings.json", "reads"),
        ("Save Text File", "path", "comfy_extras", "writes"),
        ("Save Text File", "path", "", "writes"),
        ("Load Text File", "file_path", "user/default/comfy.settings.json", "reads"),
        ("Load Cache", "latent_path", "input/a.latent", "code"),
        ("VHS_LoadVideoPath", "video", "https://example.invalid/a.mp4", "network"),
        ("easy simpleMath", "value", "a.__class__", "code"),
        ("easy simpleMath", "value", "\uff45\uff58\uff45\uff43(a)", "code"),
        ("Image Save", "filename_prefix", "%Note.text%/x", "writes"),
        ("Image Save", "filename_prefix", "%A.a%%B.b%/x", "writes"),
        ("Image Save", "filename_prefix", "%date:../../x%", "writes"),
    ],
)
def test_this_is_reach(class_type, name, value, kind):
    assert kinds(class_type, name, value) == [kind]


@pytest.mark.parametrize(
    ("class_type", "name", "value"),
    [
        ("CLIPTextEncode", "text", "/etc/passwd"),
        ("Mystery", "prompt", "a sign that says https://example.invalid and ../x"),
        ("Mystery", "text_b", "import taxes\n/imagine a cat/dog"),
        ("Mystery", "style", "/imagine a cat... or a dog"),
        ("Mystery", "delimiter", "/"),
        ("Mystery", "delimiter", "\\n"),
        ("Mystery", "ratio", "16:9"),
        ("Mystery", "lora_name", "SDXL\\styles\\ink..v2.safetensors"),
        ("Mystery", "language_code", "en"),
        ("Mystery", "python_code", " "),
        ("Mystery", "expression", "round(max(a, b) / 2)"),
        ("Mystery", "expression", "a wide smile"),
        ("DialogueTTS", "script", "Hello."),
        ("SaveNote", "output_folder", "notes/today"),
        ("LoadImage", "image", "clipspace/a.png [input]"),
        ("LoadImage", "image", "https://example.invalid/a.png"),
        ("SaveImage", "filename_prefix", "%Loader.ckpt_name%/x"),
        ("Image Save", "filename_prefix", "%date:yyyy-MM-dd%/%seed%_%KSampler.seed%"),
        ("Save Text File", "path", "./ComfyUI/output/[time(%Y-%m-%d)]"),
        ("Image Comparer (rgthree)", "rgthree_comparer", {"images": [{"url": "/api/view?filename=a.png"}]}),
    ],
)
def test_this_is_not(class_type, name, value):
    assert kinds(class_type, name, value) == []


@pytest.mark.parametrize("wire", [["4", False], ["4", 0.0], {"__value__": WIRE}])
def test_whatever_comfyui_takes_for_a_wire_is_followed(wire):
    assert found(card(n3=save_note(wire), n4=text(FOLDER))) == [("writes", "output_folder", FOLDER)]


@pytest.mark.parametrize(
    ("consumer", "feeder", "expected"),
    [
        (save_note(WIRE), text("notes"), []),
        (save_note(WIRE), node("PrimitiveInt", value=3), []),
        (save_note(WIRE), node("Mystery"), [("writes", "output_folder", None)]),
        (save_note(WIRE), text(WIRE), [("writes", "output_folder", None)]),
        (node("SaveImage", filename_prefix=WIRE), joined("a", "b"), []),
        (node("CLIPTextEncode", text=WIRE), text(FOLDER), []),
        (node("Composite", destination=WIRE), node("EmptyImage"), []),
        (node("Mystery", where=WIRE), joined("a", "b"), []),
        (node("Mystery", where=WIRE), joined("/home/ada/", "b"), [("reads", "where", None)]),
        (node("DiffusersLoader", model_path=WIRE), node("ComfySwitchNode"), [("reads", "model_path", None)]),
    ],
)
def test_text_on_a_wire_is_judged_where_it_arrives(consumer, feeder, expected):
    assert found(card(n3=consumer, n4=feeder)) == expected


def test_choices_between_plain_names_are_no_reach():
    assert found(card(n3=each_run(save_note("", "a.txt"), "file_name", "{a|b}.txt"))) == []


@pytest.mark.parametrize("typed", ["notes", "%A.b%/x", "", 7])
def test_no_record_hides_a_value(typed):
    saver = each_run(node("Image Save", filename_prefix="../x"), "filename_prefix", typed)
    [reach] = find_reach(card(n3=saver))
    assert "../x" in reach.value


def saver_of(picture, folder=FOLDER):
    return node("SavePicture", images=[picture, 0], folder=folder, quality=90)


SAME = {
    "another number": (card(n3=save_note(FOLDER)), card(n9=save_note(FOLDER))),
    "another title": (card(n3=save_note(FOLDER)), card(n3=save_note(FOLDER) | {"_meta": {"title": "New"}})),
    "another picture": (card(n3=saver_of("1")), card(n3=saver_of("5"), n5=node("EmptyImage", width=8))),
    "another question": (
        card(n3=node("Ask", url="http://example.invalid", prompt="a")),
        card(n3=node("Ask", url="http://example.invalid", prompt="b")),
    ),
    "renumbered feeders": (
        card(n3=save_note(WIRE), n4=joined("a", "b")),
        card(n3=save_note(["8", 0]), n8=joined("a", "b")),
    ),
}
OTHER = {
    "new": (harmless_prompt(), card(n3=save_note(FOLDER))),
    "another folder": (card(n3=save_note(FOLDER)), card(n3=save_note("../user"))),
    "another file": (card(n3=save_note(FOLDER, "a.txt")), card(n3=save_note(FOLDER, "a.py"))),
    "another content": (
        card(n3=node("SaveNote", output_folder=FOLDER, text=WIRE), n4=text("a")),
        card(n3=node("SaveNote", output_folder=FOLDER, text=WIRE), n4=text("b")),
    ),
    "a distant feeder": (
        card(n3=save_note(WIRE), n4=joined(["5", 0], "b"), n5=text("a")),
        card(n3=save_note(WIRE), n4=joined(["5", 0], "b"), n5=text("../")),
    ),
    "what a feeder expands": (
        card(n3=save_note(WIRE), n4=joined("a", "b")),
        card(n3=save_note(WIRE), n4=each_run(joined("a", "b"), "string_a", "{../a|../a}")),
    ),
    "what a token names": (
        card(n3=node("Image Save", filename_prefix="%PrimitiveString.value%/x"), n4=text("a")),
        card(n3=node("Image Save", filename_prefix="%PrimitiveString.value%/x"), n4=text("..")),
    ),
}


@pytest.mark.parametrize(("old", "new"), SAME.values(), ids=SAME.keys())
def test_the_same_deed_is_the_same_reach(old, new):
    assert find_reach(new)
    assert added_reach(find_reach(old), find_reach(new)) == []


@pytest.mark.parametrize(("old", "new"), OTHER.values(), ids=OTHER.keys())
def test_another_deed_is_added_reach(old, new):
    assert len(added_reach(find_reach(old), find_reach(new))) == 1


def test_a_description_is_one_line_that_hides_nothing():
    prompt = card(n3=node("Evaluate", python_code="a\n\x1b[2K\u202eb"))
    [reach] = find_reach(prompt)
    assert describe(reach, prompt) == r'Runs code: python_code of node 3 (Evaluate) is "a\n\x1b[2K\u202eb"'


def test_a_verdict_says_no_more_than_is_known():
    assert verdict(card(), []).endswith("stays inside ComfyUI.")
    assert "partner nodes" in verdict(card(n3=node("GeminiNode")), [])
    assert "nothing was found in its values" in verdict(harmless_prompt(), [])


def test_a_creator_is_told_briefly():
    prompt = card(**{f"n{number}": save_note("/" + "x" * 9000) for number in range(10, 40)})
    warnings = creator_warnings(find_reach(prompt), prompt)
    assert warnings[-1] == "It reaches out in 20 more places."
    assert len("".join(warnings)) < 5000


def chain(size, link, last=FOLDER):
    """Return a long line of nodes, each of which also feeds a saver."""
    prompt = {"0": text(last)}
    for number in range(1, size):
        prompt[str(number)] = link([str(number - 1), 0])
        prompt[str(size + number)] = save_note([str(number), 0])
    return prompt


SHAPES = {
    "a chain": lambda size: chain(size, text),
    "a chain of diamonds": lambda size: chain(size, lambda wire: joined(wire, wire)),
    "a loop": lambda size: chain(size, text, last=[str(size - 1), 0]),
    "a wide node": lambda size: {"1": node("Save", **{f"path_{number}": FOLDER for number in range(size)})},
    "many lines for many": lambda size: chain(size, text, last="fine\n" * size),
    "a long list": lambda size: {"1": node("Save", rows=[{"path": f"/{number}"} for number in range(size)])},
}


def steps(prompt):
    counted = []
    sys.setprofile(lambda *_: counted.append(None))
    try:
        identities = [reach.identity for reach in find_reach(prompt)]
    finally:
        sys.setprofile(None)
    return len(counted) + len(identities)


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES.keys())
def test_steps_grow_in_line_with_the_prompt(shape):
    assert steps(shape(200)) < 4.3 * steps(shape(50))


def test_a_long_chain_with_a_long_text_gives_findings_of_bounded_size():
    reach = find_reach(chain(1500, text, last="../" + "x" * 100_000))
    assert len(reach) == 1499
    assert sum(len(finding.value or "") for finding in reach) < 1_200_000


@needs_shared
def test_the_fault_inputs_are_the_first_cases():
    for name in ("writes outside", "runs code"):
        assert read(SHARED / "fault-inputs" / f"{name.replace(' ', '-')}.json") == CASES[name].prompt


@needs_shared
def test_the_corpus_raises_only_true_alarms():
    community = (CORPUS / "community/pairs.jsonl").read_text().splitlines()
    prompts = [json.loads(line)["prompt"] for line in community]
    prompts += [read(path) for path in CORPUS.glob("api/*.json")]
    prompts += [prompt for _, prompt, _ in pairs()]
    assert len(prompts) > 300
    alarms = [reach for prompt in prompts for reach in find_reach(check_prompt(prompt, []))]
    assert sorted(reach.class_type for reach in alarms) == [
        "OllamaConnectivityV2",
        "OllamaGenerate",
        "OllamaVision",
        "OllamaVision",
    ]
    assert {(reach.kind, reach.value) for reach in alarms} == {("network", "http://127.0.0.1:11434")}


@needs_shared
def test_the_known_classes_are_spelled_as_comfyui_has_them():
    core = read(SHARED / "comfyui-recordings/object_info_with_partner_nodes.json")
    assert set(core) == CORE_CLASSES
    for class_type in CORE_CLASSES & set(KNOWN_INPUTS):
        declared = core[class_type]["input"]
        assert set(KNOWN_INPUTS[class_type]) <= {*declared["required"], *declared.get("optional", ())}, class_type
