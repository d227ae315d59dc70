"""A run is what the canvas would queue."""

import json
import uuid
from datetime import date

import pytest

from registry.bundle.validate import check_app
from registry.client import AppError, make_bundle
from registry.comfyui.workflows import texts
from registry.local import ComfyUI, missing, pack, run
from registry.local.packing.form import make_form
from registry.local.runs.values import patch
from tests.support.builders import node
from tests.support.canvas import graph, on_canvas
from tests.support.comfyui import painter, saved_workflow
from tests.support.fake_comfyui import definitions
from tests.support.processes import comfy_apps

pytestmark = pytest.mark.anyio
KITE = r"a {red|{pale|dark} blue} kite \{1\}/* note to self */"
KITES = {f"a {colour} kite {{1}}" for colour in ("red", "pale blue", "dark blue")}


@pytest.fixture
def packed(comfy, tmp_path):
    async def add(*graphs, known=None, **options):
        paths = [tmp_path / f"source {number}.json" for number in range(len(graphs))]
        for path, content in zip(paths, graphs, strict=True):
            path.write_text(json.dumps(content))
        result = await pack(*paths, object_info=definitions() if known is None else known, **options)
        return comfy.store.add(result.bundle)

    return add


async def ran(app, values=None, **options):
    async with ComfyUI() as comfyui:
        return await run(app, values, comfyui=comfyui, **options)


def seeded(control, prefix="seeded"):
    return graph(
        on_canvas(1, "EmptyImage", [8, 8, 1, 0]),
        on_canvas(2, "Slow", [1, 1, control, False], image=1),  # its steps equal its seed
        on_canvas(3, "SaveImage", [prefix], images=2),
    )


async def seeds(app, times, **options):
    return [(await ran(app, **options)).prompt["2"]["inputs"]["seed"] for _ in range(times)]


@pytest.mark.parametrize("hide", [False, True])
async def test_a_seed_to_randomize_is_new_each_run_and_is_reported(packed, tmp_path, hide):
    app = await packed(seeded("randomize"), hide_workflow=hide)
    assert [item.get("seedBehavior") for item in app.manifest["appMode"]["inputs"] if item["kind"] == "seed"] == [
        "randomize"
    ]
    first, second = await ran(app), await ran(app)
    assert first.values == {"2.seed": first.prompt["2"]["inputs"]["seed"]} != second.values
    assert (await ran(app, first.values)).prompt == first.prompt
    assert "Seed was " in comfy_apps("run", app.id, "--out", tmp_path).stdout


@pytest.mark.parametrize(
    ("control", "wanted"), [("fixed", [1, 1, 1]), ("increment", [1, 2, 3]), ("decrement", [1, 0, 0])]
)
async def test_other_seeds_follow_their_control_and_a_dry_run_moves_none(packed, control, wanted):
    app = await packed(seeded(control))
    assert await seeds(app, 2, dry=True) == [1, 1]
    assert await seeds(app, 3) == wanted


async def test_a_primitive_gives_one_seed_to_all_that_it_feeds_even_off_the_form(packed):
    workflow = graph(
        on_canvas(1, "EmptyImage", [8, 8, 1, 0]),
        on_canvas(2, "Slow", [0, 5, "fixed", False], image=1, seed=5),
        on_canvas(3, "Slow", [0, 5, "fixed", False], image=2, seed=5),
        on_canvas(4, "SaveImage", ["x"], images=3),
        on_canvas(5, "PrimitiveNode", [7, "randomize"]),
        extra={"linearData": {"inputs": [[1, "width"]], "outputs": [4]}},
    )
    values = (await ran(await packed(workflow), dry=True)).values
    assert values["2.seed"] == values["3.seed"] != 7


async def test_an_app_with_no_recorded_behaviour_runs_as_it_is(comfy):
    prompt = painter() | {"4": node("Words", text=KITE), "5": node("PreviewAny", source=["4", 0])}
    app = comfy.store.add(make_bundle({"id": str(uuid.uuid4()), "name": "Old"}, prompt, seeded(True)))
    result = await ran(app)
    assert result.prompt == prompt and result.values == {}
    assert (await ran(app, {"4.text": "{a|b}"}, dry=True)).values == {"4.text": "{a|b}"}


WORDS = graph(on_canvas(1, "Words", [KITE]), on_canvas(2, "PreviewAny", source=1))


def words(text):
    return {"1": node("Words", text=text), "2": node("PreviewAny", source=["1", 0])}


@pytest.mark.parametrize(
    ("graphs", "known"),
    [([WORDS], None), ([WORDS, words("a dark blue kite {1}")], {}), ([words(KITE)], None)],
    ids=["workflow", "exported without ComfyUI", "written by hand"],
)
async def test_choices_are_made_for_each_run_and_the_stored_prompt_runs_as_it_is(packed, graphs, known):
    app = await packed(*graphs, known=known, hide_workflow=True)
    assert app.bundle().prompt["1"]["inputs"]["text"] in KITES
    assert "note to self" not in json.dumps([app.bundle().prompt, app.manifest])
    result = await ran(app)
    assert [output.text for output in result.outputs] == [result.values["1.text"]]
    assert len({(await ran(app, dry=True)).values["1.text"] for _ in range(25)} & KITES) > 1
    assert (await ran(app, {"text": "{owl|owl} // typed"}, dry=True)).values == {"1.text": "owl "}


async def test_an_edited_default_replaces_the_choices(comfy, tmp_path):
    (source := tmp_path / "words.json").write_text(json.dumps(WORDS))
    (await pack(source, object_info=definitions())).save(folder := tmp_path / "app")
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["appMode"]["inputs"][0]["default"] = "a kite"
    (folder / "manifest.json").write_text(json.dumps(manifest))
    for again in (folder, source):
        (await pack(again, object_info=definitions())).save(folder)
        assert "pale" not in (folder / "prompt.json").read_text()


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("{a|b", "a"),
        ("a}|b", "a}|b"),
        (r"\(a\) {\||b}", r"\(a\) |"),
        ("a // {b|c}\nd /* e\nf */ g /* h", "a \nd  g /* h"),
        ("/* " * 50_000 + "{" * 50_000, "/* " * 50_000 + "{" * 49_968),
    ],
    ids=range(5),
)
def test_odd_text_expands_as_on_the_canvas(text, first):
    assert texts.with_choices_made(text, lambda options: options[0]) == first


@pytest.mark.parametrize("exported", [False, True])
async def test_file_name_tokens_are_filled_for_each_run(packed, exported):
    workflow = seeded("fixed", "%date:yyyy-MM%_%EmptyImage.width%_%width%")
    frozen = painter() | {"3": node("SaveImage", images=["2", 0], filename_prefix="2020-01_8_%width%")}
    app = await packed(workflow, *[frozen] * exported)
    assert app.bundle().prompt["3"]["inputs"]["filename_prefix"] == "%year%-%month%_8_%width%"  # for ComfyUI to fill
    before, result = date.today(), await ran(app, {"width": 16})
    assert result.values["3.filename_prefix"] in {f"{day:%Y-%m}_16_%width%" for day in (before, date.today())}
    assert result.outputs[0].filename.startswith(result.values["3.filename_prefix"][:10])


@pytest.mark.parametrize(("hide", "saved"), [(False, [[8, 24, 1, 0]]), (True, [])])
async def test_a_node_gets_the_workflow_with_the_values_used_unless_it_is_hidden(comfy, packed, hide, saved):
    workflow = graph(
        on_canvas(1, "EmptyImage", [8, 8, 1, 0]),
        on_canvas(2, "SavedValues", ["2" if hide else "1"]),  # they differ, or ComfyUI's cache would answer
        on_canvas(3, "PreviewAny", source=2),
    )
    app = await packed(workflow, hide_workflow=hide)
    result = await ran(app, {"height": 24})
    assert json.loads(result.outputs[0].text) == saved
    sent = comfy.http.get(f"/history/{result.prompt_id}").json()[result.prompt_id]["prompt"][3]
    assert ("extra_pnginfo" in sent) != hide


async def test_an_output_packs_into_an_app_with_the_same_form_and_another_id(comfy, packed, tmp_path):
    app = await packed(saved_workflow("Card"), app_id=str(uuid.uuid4()))
    result = await ran(app, {"width": 40}, out=tmp_path / "out")
    again = (await pack(*result.files, object_info=definitions())).bundle
    inputs = app.manifest["appMode"]["inputs"]
    assert again.manifest["appMode"] == app.manifest["appMode"] | {"inputs": [inputs[0] | {"default": 40}, inputs[1]]}
    assert again.manifest["id"] != app.id and again.workflow["nodes"][0]["widgets_values"][0] == 40


async def test_an_output_keeps_what_the_author_made_of_the_form(comfy, tmp_path):
    (source := tmp_path / "card.json").write_text(json.dumps(saved_workflow("Card")))
    (await pack(source, object_info=definitions())).save(folder := tmp_path / "card")
    manifest = json.loads((folder / "manifest.json").read_text())
    width, _ = manifest["appMode"]["inputs"]
    height = {"nodeId": width["nodeId"], "widget": "height", "label": "Высота", "kind": "number", "default": 9}
    manifest["appMode"]["inputs"] = [height, width := width | {"label": "Across", "help": "In pixels", "max": 99}]
    (folder / "manifest.json").write_text(json.dumps(manifest))
    app = comfy.store.add((await pack(folder)).bundle)
    [output] = (await ran(app, {"Across": 41}, out=tmp_path / "out")).files

    again = (await pack(output)).bundle
    assert (again.manifest["appMode"]["inputs"], again.warnings) == ([height, width | {"default": 41}], [])
    assert {*again.manifest["edited"]} == {mark for mark in app.manifest["edited"] if not mark.endswith(":default")}
    comfy_apps("pack", output, "--reset-form", "--out", reset := tmp_path / "reset")
    assert "Across" not in (reset / "manifest.json").read_text()
    assert "Across" not in str((await pack(output, source)).bundle.manifest)


async def test_a_required_input_that_is_new_gets_its_default(comfy):
    prompt = painter()
    del prompt["1"]["inputs"]["batch_size"]
    assert (await ran(comfy.add("Older", prompt))).prompt["1"]["inputs"]["batch_size"] == 1


async def test_text_that_comes_through_a_subgraphs_input_is_sent_as_it_is(packed):
    words = on_canvas(1, "Words", ['{"a": "b"}'], text=-10)
    words["inputs"][0]["widget"] = {"name": "text"}
    inner = graph(words, on_canvas(2, "PreviewAny", source=1), id="sub", inputs=[{"name": "text"}])
    app = await packed(graph(on_canvas(1, "sub"), definitions={"subgraphs": [inner]}))
    assert [output.text for output in (await ran(app)).outputs] == ['{"a": "b"}']
    assert [output.text for output in (await ran(app, {"text": '{"c": 1}'})).outputs] == ['{"c": 1}']


async def test_a_custom_combo_is_a_list_that_sets_its_index_too(packed):
    combo = node("CustomCombo", choice="ink", index=0, option1="ink", option2="oil", option3="")
    workflow = graph(on_canvas(1, "CustomCombo"), extra={"linearData": {"inputs": [[1, "choice"]]}})
    app = await packed({"1": combo}, workflow)
    assert app.manifest["appMode"]["inputs"][0].items() >= {"kind": "combo", "choices": ["ink", "oil"]}.items()
    assert (await ran(app, {"choice": "oil"}, dry=True)).prompt["1"]["inputs"]["index"] == 1
    with pytest.raises(AppError, match="one of ink, oil"):
        await ran(app, {"choice": "chalk"}, dry=True)


async def test_a_strength_that_the_panel_calls_a_model_is_a_number(comfy):
    form = {"inputs": [{"nodeId": 1, "widget": "strength_model", "kind": "model"}]}
    manifest = {"id": str(uuid.uuid4()), "name": "Lora", "appMode": form}
    app = comfy.store.add(make_bundle(manifest, {"1": node("LoraLoader", strength_model=1.0)}, {"nodes": []}))
    assert (await ran(app, {"strength_model": 0.8}, dry=True)).values == {"1.strength_model": 0.8}
    with pytest.raises(AppError, match="a number"):
        await ran(app, {"strength_model": "abc"}, dry=True)


@pytest.mark.parametrize("comfy_server", [pytest.param("real", marks=pytest.mark.comfyui)], indirect=True)
@pytest.mark.parametrize(
    ("kind", "more"), [("Save3DAdvanced", {"filename_prefix": "3d/case"}), ("Preview3DAdvanced", {})]
)
async def test_a_mesh_is_an_output(comfy, tmp_path, kind, more):
    (comfy.base / "input/3d").mkdir(exist_ok=True)
    (comfy.base / "input/3d/one.obj").write_text(mesh := "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    view = {"viewport_state": {}, "width": 64, "height": 64}
    prompt = {
        "1": node("Load3DAdvanced", model_file="3d/one.obj", **view),
        "2": node(kind, model_3d=["1", 0], **view, **more),
    }
    app = comfy.add("Mesh", prompt)
    assert [path.read_text() for path in (await ran(app, out=tmp_path)).files] == [mesh]
    (own := tmp_path / "own.obj").write_text(mesh := mesh.replace("1 0 0", "2 0 0"))
    result = await ran(app, {"1.model_file": own}, out=tmp_path)
    assert (result.files[0].read_text(), result.outputs[0].medium) == (mesh, "3d")


@pytest.mark.parametrize("comfy_server", [pytest.param("real", marks=pytest.mark.comfyui)], indirect=True)
@pytest.mark.parametrize(
    "saver",
    [
        node("SaveAnimatedWEBP", images=["1", 0], fps=1, lossless=True, quality=80, method="default"),
        node("SaveAnimatedPNG", images=["1", 0], fps=1, compress_level=1),
        node("SaveWEBM", images=["1", 0], codec="vp9", fps=1, crf=32),
        node("SaveVideo", video=["2", 0], format="mp4", codec="h264"),
        node("SaveAudio", audio=["3", 0]),
        node("SaveAudioMP3", audio=["3", 0], quality="128k"),
    ],
    ids=lambda saver: saver["class_type"],
)
async def test_each_of_comfyuis_savers_keeps_the_form(comfy, tmp_path, saver):
    prompt = {
        "1": node("EmptyImage", width=64, height=64, batch_size=2, color=0),
        "2": node("CreateVideo", images=["1", 0], fps=1),
        "3": node("EmptyAudio", duration=0.2, sample_rate=44_100, channels=1),
        "4": saver | {"inputs": saver["inputs"] | {"filename_prefix": "kept"}},
    }
    app = comfy.add("Saver", prompt, [(1, "color", "Цвет")])
    again = await pack(*(await ran(app, {"Цвет": 5}, out=tmp_path)).files)
    assert [(item["label"], item["default"]) for item in again.bundle.manifest["appMode"]["inputs"]] == [("Цвет", 5)]


async def test_a_node_inside_a_subgraph_runs_under_its_id_on_the_canvas(packed):
    inner = graph(on_canvas(4, "OwnId"), on_canvas(5, "PreviewAny", source=4), id="sub")
    app = await packed(graph(on_canvas(7, "sub"), definitions={"subgraphs": [inner]}))
    [output] = (await ran(app)).outputs
    assert (output.text, int(output.node_id)) == ("7:4", app.manifest["appMode"]["outputs"][0]["nodeId"])


async def test_a_class_that_was_renamed_runs_as_the_new_one(comfy):
    prompt = {"1": node("OldJoin", first="a", second="b"), "2": node("PreviewAny", source=["1", 1])}
    app = comfy.add("Renamed", prompt, [(1, "second", "Second")])
    result = await ran(app, {"Second": "c"})
    assert (result.prompt["1"]["class_type"], result.outputs[0].text) == ("StringConcatenate", "a+c")
    async with ComfyUI() as comfyui:
        assert missing(app.bundle(), await comfyui.object_info())["node_classes"] == []


async def test_a_workflow_with_a_renamed_class_packs_with_the_new_one(packed):
    workflow = graph(on_canvas(1, "OldJoin", ["b", "a"]), on_canvas(2, "PreviewAny", source=1))
    async with ComfyUI() as comfyui:
        app = await packed(workflow, known=await comfyui.object_info())
    assert app.bundle().prompt["1"]["inputs"] == {"string_a": "a", "string_b": "b", "delimiter": "+"}


async def test_rgthrees_random_seed_is_drawn_and_reported(packed):
    app = await packed({"1": node("Seed (rgthree)", seed=41)}, graph(on_canvas(1, "Seed (rgthree)", [-1])))
    assert (await ran(app, dry=True)).values["1.seed"] not in (-1, 41)


async def test_a_choice_that_moves_on_the_canvas_is_said_to_stay(tmp_path):
    workflow = graph(
        on_canvas(1, "ModelName", ["a.safetensors"], ckpt_name=2),
        on_canvas(2, "PrimitiveNode", ["a.safetensors", "randomize", ""]),
        on_canvas(3, "PreviewAny", source=1),
    )
    (source := tmp_path / "w.json").write_text(json.dumps(workflow))
    assert "In the app it stays" in (await pack(source, object_info=definitions())).bundle.warnings[0]


def branch(key, **required):
    return {"key": key, "inputs": {"required": required}}


def test_a_dynamic_combo_offers_only_choices_that_run():
    options = [
        branch("small", size=[["1", "2"]]),
        branch("same", size=[["2", "3"]]),
        branch("large", size=[["8", "9"]], boost=["INT", {"default": 4}]),
        branch("like", other=["IMAGE"]),
    ]
    known = {"Resize": {"input": {"required": {"how": ["COMFY_DYNAMICCOMBO_V3", {"options": options}]}}}}
    prompt = {"1": node("Resize", **{"how": "small", "how.size": "2"})}
    workflow = graph(on_canvas(1, "Resize"), extra={"linearData": {"inputs": [[1, "how"]]}})
    form = make_form(prompt, workflow, known, [])
    assert form.inputs[0].choices == ["small", "same"]  # those that run in the panel too
    app = check_app({"id": str(uuid.uuid4()), "name": "Resize", "appMode": form.as_json()}, prompt, workflow)

    def inputs(values):
        return patch(app, values, known)[0]["1"]["inputs"]

    assert inputs({"How": "large"}) == {"how": "large", "how.size": "8", "how.boost": 4}
    assert inputs({"1.how.size": "9", "1.how.boost": "5", "How": "large"})["how.boost"] == 5
    with pytest.raises(AppError, match="one of small, same, large, not"):
        inputs({"How": "like"})
