"""What a form starts with, what it calls things, and that no value lands in another's place."""

import json

import pytest

from registry.client import AppError
from registry.comfyui.workflows.convert import convert
from registry.local import pack
from registry.local.packing.form import make_form
from tests.support.canvas import graph, on_canvas

TEXT = ["STRING", {"multiline": True}]
MODELS = [{"key": "One", "inputs": {"required": {"prompt": TEXT, "duration": ["INT"]}}}]
VIEWPORT = {"model_file": ["COMBO", {"options": [], "file_upload": True}]}
SIZE = {"width": ["INT"], "height": ["INT"]}
KNOWN = {
    name: {"input": {"required": required}, "output_node": name in ("SaveVideo", "Film", "Boxes")}
    for name, required in {
        "Film": {"model": ["COMFY_DYNAMICCOMBO_V3", {"options": MODELS}], "seed": ["INT"]},
        "Boxes": {"editor_state": ["BOUNDING_BOXES"], "palette": ["COLORS"], "width": ["INT"]},
        "Load3D": VIEWPORT | {"image": ["LOAD_3D"]} | SIZE,
        "Load3DAdvanced": VIEWPORT | {"viewport_state": ["LOAD_3D"]} | SIZE,
        "CustomCombo": {"choice": ["COMBO", {"options": []}]},
        "LoadImage": {"image": [[], {"image_upload": True}]},
        "Morph": {"first_frame": ["IMAGE"], "last_frame": ["IMAGE"]},
        "SaveVideo": {"video": ["VIDEO"]},
    }.items()
}
KNOWN["CreateVideo"] = {"input": {"optional": {"bit_depth": ["INT", {"default": 8}]}}}


def converted(*nodes, known=KNOWN, **more):
    warnings = []
    return convert(graph(*nodes, **more), known, warnings), warnings


def node(class_type, title=None, **inputs):
    return {"class_type": class_type, "inputs": inputs, "_meta": {"title": title or class_type}}


def fields(prompt, workflow=None):
    return [(item.label, item.default) for item in make_form(prompt, workflow, KNOWN, []).inputs]


@pytest.mark.parametrize("values", [["Two", "a cat", 5, 7], {"model": "Two", "model.prompt": "a cat", "seed": 7}])
def test_an_option_that_comfyui_lacks_is_refused_by_name(values):
    with pytest.raises(AppError, match=r'no option "Two" for "model" of node 1 \(Film\): it is too old'):
        converted(on_canvas(1, "Film", values))


def test_one_value_too_many_is_refused_when_it_moves_the_others():
    with pytest.raises(AppError, match='"seed" would get text for a number'):
        converted(on_canvas(1, "Film", ["One", "a cat", 5, "720p", 7]))


def test_what_a_newer_comfyui_saved_is_named():
    prompt, warnings = converted(on_canvas(1, "CreateVideo", {"bit_depth": "auto", "color_space": "sRGB"}))
    assert prompt["1"]["inputs"] == {"bit_depth": 8}
    assert 'cannot be "auto"' in warnings[0] and 'no input "color_space"' in warnings[1]


def test_editors_keep_their_lists_and_older_canvas_nodes_are_left_out():
    prompt, warnings = converted(
        on_canvas(1, "Boxes", [[{"x": 1}], ["#fff"], 9]), on_canvas(2, "Node Combiner (rgthree)")
    )
    wanted = {"editor_state": {"__value__": [{"x": 1}]}, "palette": {"__value__": ["#fff"]}, "width": 9}
    assert prompt.keys() == {"1"} and prompt["1"]["inputs"] == wanted and not warnings


@pytest.mark.parametrize("slot", [6, 0])
def test_load_3d_gives_its_model_without_a_browser_and_warns_of_its_pictures(slot):
    saved = ["a.glb", "upload3dmodel", "uploadExtraResources", "clear", "", 640, 480]
    workflow = graph(on_canvas(1, "Load3D", saved), on_canvas(2, "SaveVideo", video=1))
    workflow["links"][0][2] = slot
    warnings = []
    prompt = convert(workflow, KNOWN, warnings)
    assert (prompt["1"]["inputs"]["width"], prompt["1"]["inputs"]["height"]) == (640, 480)
    assert prompt["2"]["inputs"]["video"] == ["1", 0]
    if slot == 6:
        assert prompt["1"]["class_type"] == "Load3DAdvanced" and not warnings
    else:
        assert prompt["1"]["class_type"] == "Load3D" and "Only a browser" in warnings[0]


def test_a_custom_combo_saved_by_name_keeps_its_options_and_index():
    named = {"choice": "b", "index": 1, "option1": "a", "option2": "b", "option3": ""}
    prompt, warnings = converted(on_canvas(1, "CustomCombo", named.values()) | {"widgets_values_named": named})
    assert prompt["1"]["inputs"] == named and not warnings


@pytest.mark.parametrize("named", [{"image": "old.png", "upload": "image"}, {"upload": "image", "image": "new.png"}])
def test_of_two_saved_copies_the_one_that_the_frontend_loads_counts(named):
    prompt, _ = converted(on_canvas(1, "LoadImage", ["new.png", "image"]) | {"widgets_values_named": named})
    assert prompt["1"]["inputs"] == {"image": "new.png"}


@pytest.mark.parametrize("instance", [on_canvas(2, "workflow>Two", {"a": 1}), on_canvas(2, "workflow>Two", video=1)])
def test_a_group_whose_values_or_links_could_be_anyones_is_refused(instance):
    inner = [on_canvas(index, "SaveVideo", video=None) | {"index": index, "outputs": []} for index in (0, 1)]
    with pytest.raises(AppError, match="do not fit"):
        converted(
            on_canvas(1, "LoadImage", ["a.png"]),
            instance | {"outputs": []},
            extra={"groupNodes": {"Two": {"nodes": inner}}},
        )


@pytest.mark.parametrize(
    "relays",
    [
        [on_canvas(3, "Reroute", value=1)],
        [on_canvas(2, "SetNode", ["text"], value=1), on_canvas(3, "GetNode", ["text"])],
    ],
)
def test_app_modes_input_behind_a_reroute_is_kept_with_its_help(relays):
    chosen = {"linearData": {"inputs": [[1, "value", {"description": "What\nhappens"}]]}}
    film = on_canvas(4, "Film", ["One", "", 5, 7], **{"model.prompt": 3})
    workflow = graph(on_canvas(1, "PrimitiveNode", ["a cat"]), *relays, film, extra=chosen)
    warnings = []
    [field] = make_form(convert(workflow, KNOWN, warnings), workflow, KNOWN, warnings).inputs
    assert (field.key, field.default, field.help, warnings) == ("4.model.prompt", "a cat", "What happens", [])


@pytest.mark.parametrize("name", ["model.prompt", "speech.text", "inputs.text1", "text_prompt"])
def test_a_prompt_comes_first_under_any_of_its_names(name):
    assert fields({"1": node("SaveSpeech", seed=1, **{name: "hello"})})[0][1] == "hello"


@pytest.mark.parametrize("order", [list, reversed])
def test_pictures_are_in_the_order_of_their_use_however_they_were_saved(order):
    prompt = {
        "1": node("LoadImage", image="last.png"),
        "2": node("LoadImage", image="first.png"),
        "3": node("Morph", **dict(order([("last_frame", ["1", 0]), ("first_frame", ["2", 0])]))),
        "4": node("SaveVideo", video=["3", 0]),
    }
    assert fields(dict(order(prompt.items()))) == [("First frame", "first.png"), ("Last frame", "last.png")]


def test_texts_are_named_and_ordered_by_what_they_are_for():
    prompt = {
        "1": node("TextEncodeEdit", prompt="blurry"),
        "2": node("TextGenerate", prompt="unused"),
        "3": node("ComfySwitchNode", switch=False, on_false="a cat", on_true=["2", 0]),
        "4": node("TextEncodeEdit", prompt=["3", 0]),
        "5": node("Reference", conditioning=["1", 0]),
        "6": node("PrimitiveInt", "Int (Width)", value=8),
        "7": node("SaveSample", negative=["5", 0], positive=["4", 0], width=["6", 0]),
    }
    assert fields(prompt) == [("Prompt", "a cat"), ("Negative prompt", "blurry"), ("Width", 8), ("Prompt 2", "unused")]


@pytest.mark.anyio
async def test_an_update_keeps_edits_and_the_fields_that_earlier_rules_guessed(tmp_path):
    source = tmp_path / "speech.json"
    source.write_text(json.dumps({"1": node("SaveSpeech", text="hello", voice="ada", seed=1)}))
    folder = tmp_path / "app"
    (await pack(source)).save(folder)
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["appMode"]["inputs"][0]["label"] = "Line"
    manifest["appMode"]["inputs"].append({"nodeId": 1, "widget": "voice", "label": "Voice", "kind": "text"})
    (folder / "manifest.json").write_text(json.dumps(manifest))
    for _ in range(2):
        (await pack(source)).save(folder)
        manifest = json.loads((folder / "manifest.json").read_text())
        assert [item["label"] for item in manifest["appMode"]["inputs"]] == ["Line", "Seed", "Voice"]
        manifest["edited"] = ["1.text:label"]  # as if the voice had been guessed
        (folder / "manifest.json").write_text(json.dumps(manifest))
