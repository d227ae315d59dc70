"""People's own workflows, with the ways of the node packs that they use."""

import json
import re

import pytest

from registry.client import AppError
from registry.comfyui.definitions import node_specs
from registry.comfyui.workflows.convert import convert
from registry.local import pack
from tests.support.canvas import graph, on_canvas
from tests.support.comfyui import painter
from tests.support.fake_comfyui import definitions
from tests.support.graphs import shape
from tests.support.shared import CORPUS, SHARED, needs_shared, read

FORMATS = {"video/mp4": [["pix_fmt", ["yuv420p", "yuv444p"]], ["crf", "INT", {"default": 19}]]}
KNOWN = definitions() | {
    name: {"input": {"required": required}}
    for name, required in {
        "KSampler": {"seed": ["INT"], "steps": ["INT"], "sampler_name": [["euler", "heun"]]},
        "LoraStack": {},
        "Anything Everywhere": {},
        "Anything Everywhere?": {},
        "Join": {"first": ["STRING", {"forceInput": True}]},
        "VHS_LoadVideo": {"video": [[]], "force_rate": ["INT"], "custom_width": ["INT"], "custom_height": ["INT"]},
        "VHS_VideoCombine": {"format": [["image/gif", "video/mp4"], {"formats": FORMATS}], "save_output": ["BOOLEAN"]},
    }.items()
}
BLANK = on_canvas(1, "EmptyImage", [8, 8, 1, 0])


def converted(*nodes, **more):
    prompt = convert(graph(*nodes, **more), KNOWN, warnings := [])
    return {key: node["inputs"] for key, node in prompt.items()}, warnings


@pytest.mark.parametrize("control", [True, False, "fixed", "randomize"])
def test_a_seeds_control_shifts_no_value_however_it_was_saved(control):
    inputs, warnings = converted(on_canvas(1, "KSampler", [5, control, 20, "sample_heun"]))
    assert inputs == {"1": {"seed": 5, "steps": 20, "sampler_name": "heun"}} and not warnings


@pytest.mark.parametrize(("shown", "more"), [("Single Strength", {}), ("Separate Model & Clip", {"strengthTwo": 1})])
def test_lora_rows_are_kept(shown, more):
    row = {"on": True, "lora": "ink.safetensors", "strength": 0.5}
    saved = [{}, {"type": "PowerLoraLoaderHeaderWidget"}, row | {"strengthTwo": None}, row, {}, ""]
    inputs, warnings = converted(on_canvas(1, "LoraStack", saved) | {"properties": {"Show Strengths": shown}})
    assert inputs == {"1": {"lora_1": row | more, "lora_2": row | more}} and not warnings


@pytest.mark.parametrize(
    ("size", "wanted"),
    [("Disabled", [0, 0]), ("256x?", [256, 0]), ("Custom Height", [0, 48]), ("Custom", [64, 48])],
)
def test_video_helpers_options_and_older_sizes_are_kept(size, wanted):
    loader = {"video": "a.mp4", "force_size": size, "custom_width": 64, "custom_height": 48, "videopreview": {"a": 1}}
    inputs, warnings = converted(
        on_canvas(1, "VHS_LoadVideo", loader),
        on_canvas(2, "VHS_VideoCombine", {"format": "video/mp4", "crf": 30, "save_image": True}),
    )
    assert [inputs["1"]["custom_width"], inputs["1"]["custom_height"]] == wanted and not warnings
    assert inputs["2"] == {"format": "video/mp4", "save_output": True, "pix_fmt": "yuv420p", "crf": 30}


def test_set_and_get_and_the_canvas_controls_are_converted_away():
    inner = graph(on_canvas(1, "GetNode", ["base"]), on_canvas(2, "SaveImage", ["inner"], images=1), id="sub")
    inputs, warnings = converted(
        BLANK,
        on_canvas(2, "SetNode", ["base"], value=1),
        on_canvas(3, "GetNode", ["base"]),
        on_canvas(4, "Reroute (rgthree)", value=3),
        on_canvas(5, "SaveImage", ["outer"], images=4),
        on_canvas(6, "Bookmark (rgthree)", ["1", 1]),
        on_canvas(7, "Fast Muter (rgthree)", value=1),
        on_canvas(8, "sub"),
        definitions={"subgraphs": [inner]},
    )
    assert set(inputs) == {"1", "5", "8:2"} and not warnings
    assert inputs["5"]["images"] == inputs["8:2"]["images"] == ["1", 0]


def test_a_get_without_its_set_is_told_and_one_that_feeds_itself_is_refused():
    nodes = [on_canvas(1, "GetNode", ["a"]), on_canvas(2, "SaveImage", ["x"], images=1)]
    assert converted(*nodes)[1] == ['Nothing is linked to the required input "images" of node 2 (SaveImage).']
    with pytest.raises(AppError, match="run in a circle"):
        converted(*nodes, on_canvas(3, "SetNode", ["a"], value=1))


@pytest.mark.parametrize(
    ("sender", "recorded", "linked"),
    [
        ("Anything Everywhere", False, True),
        ("Anything Everywhere?", True, True),
        ("Anything Everywhere?", False, False),
    ],
)
def test_use_everywhere_is_linked_as_recorded_or_if_plain_and_is_otherwise_told(sender, recorded, linked):
    record = [{"downstream": 3, "downstream_slot": 0, "upstream": "1", "upstream_slot": 0, "controller": 2}]
    inputs, warnings = converted(
        BLANK,
        on_canvas(2, sender, anything=1),
        on_canvas(3, "SaveImage", ["x"], images=None),
        on_canvas(4, "SaveImage", ["x"], images=5),
        on_canvas(5, "EmptyImage", [8, 8, 1, 0]),
        extra={"ue_links": [*record, record[0] | {"downstream": 4}] if recorded else []},
    )
    assert inputs["3"].get("images") == (["1", 0] if linked else None) and inputs["4"]["images"] == ["5", 0]
    assert not warnings if linked else "does not record where node 2 (Anything Everywhere?) sends" in warnings[0]


def with_groups(values):
    inner = [on_canvas(0, "ImageInvert", image=None), on_canvas(1, "ImageScale", ["area", 1, 1, "center"], image=None)]
    group = {"nodes": [node | {"index": node.pop("id")} for node in inner], "links": [[0, 0, 1, 0, 9, "IMAGE"]]}
    return converted(
        BLANK,
        on_canvas(2, "workflow>Both", values, image=1),
        on_canvas(3, "workflow/Both", ["bicubic", 5, 6, "disabled"], image=2),
        on_canvas(4, "SaveImage", ["x"], images=3),
        extra={"groupNodes": {"Both": group}},
    )


def test_each_group_node_unfolds_with_its_own_values():
    inputs, warnings = with_groups(["area", 3, 4, "center"])
    links = [inputs[key]["image"][0] for key in ("2:0", "2:1", "3:0", "3:1")]
    assert links == ["1", "2:0", "2:1", "3:0"] and inputs["4"]["images"] == ["3:1", 0] and not warnings
    assert (inputs["2:1"]["width"], inputs["3:1"]["width"]) == (3, 5)
    with pytest.raises(AppError, match=r"node 2 \(workflow>Both\) do not fit .* save it again"):
        with_groups(["area", 3])


def test_a_wrong_or_unplaced_value_names_its_node_by_title_and_shows_no_text():
    _, warnings = converted(
        on_canvas(1, "EmptyImage", ["private", 8, 1, 0, 7.5, "private"]) | {"title": "Canvas"},
        on_canvas(2, "PrimitiveNode", ["hello"]),
        on_canvas(3, "Join", first=2),
    )
    assert 'The input "first" of node 3 (Join) gets no value from its Primitive' in warnings[0]
    assert warnings[1:] == [
        'The input "width" of "Canvas", node 1 (EmptyImage) takes a number, and the workflow gives it text.',
        'No input of "Canvas", node 1 (EmptyImage) takes the saved 7.5, text: '
        "the node may have changed since, so check its values.",
    ]


def test_a_refusal_lists_the_unknown_types_by_pack():
    packs = {"A": "ink", "B": "ink", "C": "comfy-core", "D": None}
    nodes = [on_canvas(n, kind) | {"properties": {"cnr_id": pack}} for n, (kind, pack) in enumerate(packs.items())]
    with pytest.raises(AppError) as refusal:
        converted(*nodes)
    assert "C (from a newer ComfyUI); D (from a newer ComfyUI, or a pack that is not named); A, B (from ink)" in str(
        refusal.value
    )


@needs_shared
def test_community_workflows_convert_as_the_frontend_and_their_packs_do():
    known = read(CORPUS / "community/object_info.json")

    def counts(node, name):
        specs = node_specs(known, node)
        formats = specs["format"].options.get("formats", {}) if "format" in specs else {}
        options = [entry[0] for entry in formats.get(str(node["inputs"].get("format")), [])]
        if name == "filename_prefix":  # a date in it differs from day to day
            return not pair["unstable"]
        return name.partition(".")[0] in specs or name in options or re.fullmatch(r"lora_\d+|index|option\d+", name)

    same = {}
    for line in (CORPUS / "community/pairs.jsonl").read_bytes().splitlines():
        pair = json.loads(line)
        same[pair["name"]] = shape(convert(pair["workflow"], known, []), counts) == shape(pair["prompt"], counts)
    assert len(same) == 105 and [name for name in same if not same[name]] == []


@needs_shared
@pytest.mark.parametrize("name", ["hidream_e1_example", "sdxl_edit_model"])
def test_real_group_nodes_unfold_as_in_the_pictures_that_they_made(name):
    known = read(SHARED / "comfyui-recordings/object_info.json")
    workflow, prompt = (
        read(CORPUS / part / f"comfyanonymous_ComfyUI_examples__{name}.png.json") for part in ("ui", "api")
    )

    def counts(node, name):  # the guider has gained its style since
        return name in node_specs(known, node) and name != "style"

    assert shape(convert(workflow, known, []), counts) == shape(prompt, counts)


@pytest.mark.anyio
async def test_a_group_that_does_not_unfold_still_packs_with_its_exported_prompt(tmp_path):
    group = {"nodes": [on_canvas(0, "EmptyImage", [8, 8, 1, 0])]}
    workflow = graph(on_canvas(1, "workflow>One", [8]), extra={"groupNodes": {"One": group}})
    for name, content in {"workflow.json": workflow, "prompt.json": painter()}.items():
        (tmp_path / name).write_text(json.dumps(content))
    assert (await pack(*tmp_path.glob("*.json"))).bundle.workflow == workflow


def test_a_missing_core_node_asks_for_an_update_and_for_no_pack():
    with pytest.raises(AppError, match=r"Newer \(from a newer ComfyUI\): update ComfyUI$"):
        converted(on_canvas(1, "Newer") | {"properties": {"cnr_id": "comfy-core"}})
