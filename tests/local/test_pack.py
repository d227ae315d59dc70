import copy
import json
import os
import subprocess

import pytest
from PIL import Image, PngImagePlugin

from registry.bundle.graphs.renumber import new_ids
from registry.client import AppError
from registry.comfyui.definitions import node_specs
from registry.comfyui.workflows.convert import convert
from registry.local import ComfyUI, pack
from registry.local.packing.form import make_form
from tests.support import builders
from tests.support.builders import node, opened, picture
from tests.support.comfyui import saved_workflow
from tests.support.fake_comfyui import definitions
from tests.support.graphs import shape
from tests.support.processes import COMFY_APPS
from tests.support.shared import CORPUS, SHARED, needs_shared, pairs, read

pytestmark = pytest.mark.anyio
KNOWN = definitions()
PROMPT = {
    "1": node("EmptyImage", width=96, height=64, batch_size=1, color=255),
    "2:7": node("ImageInvert", image=["1", 0]),
    "3": node("SaveImage", filename_prefix="card", images=["2:7", 0]),
}
WORKFLOW = saved_workflow("Карточка")


@pytest.fixture
def write(tmp_path):
    def write(name, content, encoding="utf-8"):
        raw = content if isinstance(content, bytes) else json.dumps(content, ensure_ascii=False).encode(encoding)
        (tmp_path / name).write_bytes(raw)
        return tmp_path / name

    return write


def labels(bundle):
    return [item["label"] for item in bundle.manifest["appMode"]["inputs"]]


async def test_every_way_of_saving_a_graph_packs_as_the_clean_files_do(write):
    prompt, workflow = write("p.json", PROMPT), write("w.json", WORKFLOW)
    clean = (await pack(prompt, workflow)).bundle
    assert (clean.manifest["name"], labels(clean), clean.warnings) == ("Карточка", ["Width", "Color"], [])
    stale = {key: {**value, "is_changed": [float("nan")]} for key, value in PROMPT.items()}
    texts, exif, animated = (
        {"prompt": json.dumps(stale), "workflow": json.dumps(WORKFLOW)},
        Image.Exif(),
        PngImagePlugin.PngInfo(),
    )
    for tag, (name, text) in zip((0x0110, 0x010F), texts.items(), strict=True):
        exif[tag] = f"{name}:{text}"
        animated.add(b"comf", f"{name}\0{text}".encode(), after_idat=True)
    for sources in (
        [workflow, prompt],
        [write("bom.json", PROMPT, "utf-8-sig"), write("wide.json", WORKFLOW, "utf-16")],
        [write("request.json", {"prompt": PROMPT, "client_id": "x"}), workflow],
        [write("out.png", picture(text=texts))],
        [write("named-wrongly.json", picture(kind="WEBP", exif=exif))],
        [write("animated.png", picture(pnginfo=animated))],
        [write("other.png", picture(text={"prompt": json.dumps(builders.prompt())})), prompt, workflow],
    ):
        packed = await pack(*sources)
        assert packed.bundle == clean, sources
        assert packed.thumbnail is None or (
            b"class_type" not in packed.thumbnail and opened(packed.thumbnail).size == (64, 48)
        )


async def test_a_saved_folder_packs_as_itself_and_never_replaces_another(write, tmp_path):
    packed = await pack(write("p.json", PROMPT), write("w.json", WORKFLOW), thumbnail=write("t.png", picture()))
    for _ in range(2):
        packed.save(tmp_path / "app")
    assert (await pack(tmp_path / "app")).bundle == packed.bundle
    assert len(list((tmp_path / "app").iterdir())) == 5
    with pytest.raises(AppError, match="already holds something else"):
        (await pack(tmp_path / "p.json")).save(tmp_path / "app")


async def test_the_id_follows_from_creator_and_name_alone(write, monkeypatch):
    async def id_of(workflow=WORKFLOW, **options):
        return (await pack(write("w.json", workflow), object_info=KNOWN, **options)).bundle.manifest["id"]

    first = await id_of()
    assert await id_of({**saved_workflow("карточка", colour=1), "id": first[::-1]}) == first
    others = {await id_of(name="Other"), await id_of(creator_name="Bob")}
    monkeypatch.setenv("COMFY_APPS_CREATOR_KEY", builders.BOB)
    assert len({first, await id_of(), *others}) == 4
    assert await id_of(app_id=first.upper()) == first
    assert await id_of(name="Café") == await id_of(name="CAFE\u0301")


async def test_whole_numbers_saved_with_a_point_are_the_same_ids(write, tmp_path):
    def with_points(value):
        return json.loads(json.dumps(value), parse_int=float)

    clean = await pack(write("w.json", WORKFLOW), object_info=KNOWN)
    pointed = (await pack(write("w.json", with_points(WORKFLOW)), object_info=KNOWN)).bundle
    assert json.dumps([pointed.manifest, pointed.prompt]) == json.dumps([clean.bundle.manifest, clean.bundle.prompt])
    clean.save(tmp_path / "app")
    write("app/manifest.json", with_points(clean.bundle.manifest))
    assert (await pack(tmp_path / "app")).bundle == clean.bundle


async def test_a_prompt_alone_is_a_hidden_app_with_the_usual_inputs(write):
    prompt = {
        "3": node("KSampler", seed=1, steps=20, cfg=7.5, sampler_name="euler", positive=["6", 0], negative=["5", 0]),
        "4": node("CheckpointLoaderSimple", ckpt_name="a.safetensors"),
        "5": node("CLIPTextEncode", text="blurry") | {"_meta": {"title": "CLIP Text Encode (Prompt)"}},
        "6": node("CLIPTextEncode", text="a cat") | {"_meta": {"title": "Subject"}},
        "7": node("EmptyLatentImage", width=["10", 0], height=512, batch_size=1),
        "8": node("LoadImage", image="in.png"),
        "9": node("SaveVideo", video=["3", 0]),
        "10": node("PrimitiveInt", value=640),
    }
    bundle = (await pack(write("My App.api.json", prompt))).bundle
    assert (bundle.manifest["name"], bundle.manifest["hideWorkflow"]) == ("My App", True)
    form = bundle.manifest["appMode"]
    assert [(item["label"], item["kind"], item["default"]) for item in form["inputs"]] == [
        *(("Image", "image", "in.png"), ("Subject", "text", "a cat"), ("Negative prompt", "text", "blurry")),
        *(("Width", "number", 640), ("Height", "number", 512), ("Seed", "seed", 1), ("Steps", "number", 20)),
        *(("CFG", "number", 7.5), ("Sampler", "text", "euler")),
    ]
    assert [item["label"] for item in form["inputs"] if item.get("advanced")] == ["Steps", "CFG", "Sampler"]
    assert form["outputs"] == [{"nodeId": 9, "kind": "video"}]


def test_a_form_has_choices_and_bounds_but_none_of_the_creators_files():
    prompt = {"1": node("LoadImage", image="in.png"), "2": node("ImageScale", upscale_method="area", width=8)}
    prompt["3"] = node("ModelName", ckpt_name="a.safetensors")
    chosen = [[1, "image"], [2, "upscale_method"], [2, "width"], [3, "ckpt_name"]]
    workflow = {
        "nodes": [{"id": n, "title": "Photo" * (n == 1)} for n in (1, 2, 3)],
        "extra": {"linearData": {"inputs": chosen}},
    }
    form = make_form(prompt, workflow, definitions(["private.png"], ["private.safetensors"]), []).as_json()
    photo, method, width, model = form["inputs"]
    assert (photo["label"], photo["kind"], method["kind"], model["kind"]) == ("Photo", "image", "combo", "model")
    assert ("lanczos" in method["choices"], width["min"], width["max"]) == (True, 1, 16384)
    assert "private" not in json.dumps(form)


async def test_hiding_keeps_what_the_workflow_knew_of_the_models(write):
    model = {"name": "a.safetensors", "url": "https://example.com/a", "directory": "checkpoints"}
    notes = {"type": "MarkdownNote", "title": "README", "widgets_values": ["# Title\nMore"]}
    workflow = write("w.json", {"nodes": [{"id": 1, "properties": {"models": [model]}}, notes]})
    bundle = (
        await pack(write("p.json", {"1": node("Loader", file="a.safetensors")}), workflow, hide_workflow=True)
    ).bundle
    assert (bundle.workflow, bundle.requirements["models"]) == (
        None,
        [model | {"sha256": None, "size": None, "license": None}],
    )
    assert (bundle.manifest["name"], bundle.manifest["description"]) == ("Title", "# Title\nMore")


def with_promoted_width():
    """The image is made inside the subgraph, whose instance sets its width."""
    workflow = saved_workflow()
    [source, instance, _], [subgraph] = workflow["nodes"], workflow["definitions"]["subgraphs"]
    workflow["nodes"].remove(source)
    source["inputs"] = [{"name": "width", "type": "INT", "widget": {"name": "width"}, "link": 8}]
    subgraph["nodes"].append(source)
    subgraph["inputs"] = [{"name": "a width", "type": "INT"}]
    subgraph["links"][0]["origin_id"] = 1
    subgraph["links"].append({"id": 8, "origin_id": -10, "origin_slot": 0, "target_id": 1, "target_slot": 0})
    instance.update(inputs=[], widgets_values=[48])
    return workflow


OTHER_GRAPH = "00000000-0000-4000-8000-00000000abcd"


@pytest.mark.parametrize(
    "entry",
    [[1, "width"], ["1", "width", {"height": 9}], [f"{OTHER_GRAPH}:2:a%20width", "a width"], [2, "a width"]],
    ids=["bare-inner-id", "with-options", "instance-after-save-as", "instance"],
)
@pytest.mark.parametrize("inner_id", ["1", "12"], ids=["as-saved", "renumbered-by-the-frontend"])
def test_every_shape_of_app_mode_finds_a_promoted_widget(entry, inner_id):
    workflow, warnings = with_promoted_width(), []
    prompt = json.loads(json.dumps(convert(workflow, KNOWN, [])).replace('"2:1"', f'"2:{inner_id}"'))
    workflow["extra"]["linearData"] = {"inputs": [entry, [99, "gone"], [3, "upload"]], "outputs": [3, "3", 98]}
    form = make_form(prompt, workflow, KNOWN, warnings).as_json()
    assert [(item["nodeId"], item["widget"], item["default"]) for item in form["inputs"]] == [
        (int(new_ids(prompt, ())[f"2:{inner_id}"]), "width", 48)
    ]
    assert form["outputs"] == [{"nodeId": 3, "kind": "images"}] and len(warnings) == 3


def test_what_exists_only_on_the_canvas_is_converted_away():
    def canvas(number, kind, values=(), mode=0, **links):
        inputs = [{"name": name, "type": "IMAGE", "link": link} for name, link in links.items()]
        return {
            "id": number,
            "type": kind,
            "mode": mode,
            "inputs": inputs,
            "outputs": [{"type": "IMAGE"}],
            "widgets_values": values,
        }

    nodes = [
        canvas(1, "PrimitiveNode", [32, "fixed"]),
        canvas(2, "EmptyImage", [1, 64, 1, 0], width=1),
        canvas(3, "Reroute", any=2),
        canvas(4, "NotInstalled", mode=4, image=3),
        canvas(5, "Slow", [3, 77, "randomize", True], image=4),
        canvas(6, "Dynamic", ["b", 5, "last"], image=5),
        canvas(7, "NotInstalled", mode=2),
        canvas(8, "SaveImage", {"filename_prefix": "named"}, images=7),
    ]
    options = [{"key": "a", "inputs": {}}, {"key": "b", "inputs": {"required": {"size": ["INT"]}}}]
    inputs = {
        "mode": ["COMFY_DYNAMICCOMBO_V3", {"options": options}],
        "end": ["STRING"],
        "new": ["INT", {"default": 9}],
    }
    workflow = json.loads(json.dumps({"nodes": nodes, "links": [[n, n, 0, n + 1, 0, "IMAGE"] for n in range(1, 8)]}))
    prompt = convert(workflow, KNOWN | {"Dynamic": {"input": {"required": inputs}}}, warnings := [])
    assert {key: value["inputs"] for key, value in prompt.items()} == {
        "2": {"width": 32, "height": 64, "batch_size": 1, "color": 0},
        "5": {"steps": 3, "seed": 77, "crash": True, "image": ["2", 0]},
        "6": {"mode": "b", "mode.size": 5, "end": "last", "new": 9, "image": ["5", 0]},
        "8": {"filename_prefix": "named"},
    }
    assert warnings == ['Nothing is linked to the required input "images" of node 8 (SaveImage).']


def containing_itself():
    workflow = copy.deepcopy(WORKFLOW)
    workflow["definitions"]["subgraphs"][0]["nodes"] += [{**workflow["nodes"][1], "id": n} for n in (8, 9)]
    return workflow


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (picture(), "metadata was stripped"),
        (picture(text={"prompt": "a cat"}), "prompt inside .* is not valid JSON"),
        (b'{"nodes": [', "not valid JSON"),
        ({"name": "package"}, "neither a ComfyUI workflow nor an API prompt"),
        ({"nodes": [{"id": 1, "type": "Mystery"}]}, "node types Mystery"),
        ({"nodes": []}, "empty"),
        (containing_itself(), "subgraphs unfold"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_what_cannot_be_packed_gets_its_cause(write, content, cause):
    with pytest.raises(AppError, match=cause):
        await pack(write("file", content), object_info=KNOWN)


async def test_two_apps_files_or_no_comfyui_get_their_cause(write):
    with pytest.raises(AppError, match="each hold a prompt"):
        await pack(write("a.json", PROMPT), write("b.json", PROMPT))
    async with ComfyUI() as absent:
        with pytest.raises(AppError, match="--object-info"):
            await pack(write("w.json", WORKFLOW), comfyui=absent)


@needs_shared
def test_the_official_templates_convert_as_the_frontend_does():
    known, different = read(SHARED / "comfyui-recordings/object_info.json"), []

    def declared(node, name):
        return name.partition(".")[0] in node_specs(known, node)

    for name, prompt, workflow in pairs():
        converted = convert(workflow, known, [])
        if shape(converted, declared) != shape(prompt, declared):
            different.append(name)
        entries = (workflow.get("extra", {}).get("linearData") or {}).get("inputs", [])
        for graph in (prompt, converted) if entries else ():
            form = make_form(graph, workflow, known, warnings := [])
            assert len(form.inputs) + sum("input" in warning for warning in warnings) == len(entries), name
    # There the frontend keeps the unused inner nodes of a bypassed subgraph that is inside another.
    assert different == ["flux1_dev_uso_reference_image_gen"]


@needs_shared
async def test_files_from_the_wild_give_a_bundle_or_name_their_unknown_nodes():
    known, packed = read(SHARED / "comfyui-recordings/object_info.json"), 0
    for path in [*CORPUS.glob("ui/*"), *CORPUS.glob("images/*"), *CORPUS.glob("api/*")]:
        try:
            packed += bool((await pack(path, object_info=known)).bundle.prompt)
        except AppError as error:
            assert path.parent.name == "ui" and "does not know the node types" in str(error)
    assert packed >= 69 + 5 + 15


def test_inputs_that_would_share_a_label_are_named_by_what_they_feed():
    prompt = {str(number): node("LoadImage", image="a.png") for number in (1, 2)}
    prompt["3"], prompt["4"] = node("ImageInvert", image=["1", 0]), node("ImageInvert", image=["2", 0])
    prompt["5"] = node("Animate", first_frame=["3", 0], last_frame=["4", 0])
    prompt["6"], prompt["7"] = node("Noise", seed=1), node("Noise", seed=2)
    labels = [item.label for item in make_form(prompt, None, {}, []).inputs]
    assert labels == ["First frame", "Last frame", "Seed", "Seed 2"]


def test_output_is_utf8_whatever_the_pipes_code_page(write, tmp_path):
    command = [*COMFY_APPS, "pack", write("p.json", PROMPT), write("w.json", WORKFLOW), "--out", tmp_path / "app"]
    done = subprocess.run(command, capture_output=True, check=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "Карточка" in done.stdout.decode()
