import asyncio
import json
import signal
import subprocess
import uuid
from dataclasses import replace

import pytest

from registry.client import AppError, RegistryClient
from registry.local import AppStore, ComfyUI, ComfyUIError, install, pack, publish, run
from tests.support import builders
from tests.support.builders import node, opened, picture
from tests.support.comfyui import painter, saved_workflow
from tests.support.mock_server import add_worker_app, mock_server
from tests.support.processes import COMFY_APPS, as_json, comfy_apps, failure
from tests.support.shared import CORPUS, needs_shared
from tests.support.site import wait_until

pytestmark = pytest.mark.anyio


async def ran(app, values=None, url=None, **options):
    async with ComfyUI(url) as comfyui:
        return await run(app, values, comfyui=comfyui, **options)


def pixels(path):
    image = opened(path.read_bytes()).convert("RGB")
    [(_, colour)] = image.getcolors()
    return image.size, colour


async def test_values_go_in_by_label_or_key_and_outputs_are_saved(comfy, tmp_path):
    app, steps = comfy.add_painter(), []
    values = {"Colour": "#00ff00", "size_2": "3", "2.steps": 4.0, "seed": 2**64 - 1, "prefix": "图/像"}
    result = await ran(app, values, out=tmp_path, progress=lambda *step: steps.append(step))
    assert [pixels(path) for path in result.files] == [((8, 3), (0, 255, 0))]
    assert result.prompt["2"]["inputs"] == {"image": ["1", 0], "steps": 4, "seed": 2**64 - 1, "crash": False}
    assert any(step[0] == "Running Slow" and step[2] == 4 for step in steps)
    seeds = {(await ran(app, {"seed": "random"}, dry=True)).values["2.seed"] for _ in range(3)}
    assert len(seeds) == 3


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"steps": 20.9}, "a whole number"),
        ({"steps": "1,000"}, "a whole number"),
        ({"steps": True}, "a whole number"),
        ({"steps": "nan"}, "a whole number"),
        ({"steps": 10_001}, "at most 10000"),
        ({"seed": -1}, "at least 0"),
        ({"crash": "perhaps"}, "true or false"),
        ({"prefix": ["1", 0]}, "text"),
        ({"2.image": "x"}, "linked"),
        ({"9.steps": 1}, "no input .* colour"),
        ({"2.nothing": 1}, "no input"),
        ({"steps": 1, "2.steps": 2}, "already given"),
    ],
    ids=str,
)
async def test_a_wrong_value_is_refused(comfy, values, cause):
    with pytest.raises(AppError, match=cause):
        await ran(comfy.add_painter(), values)


async def test_a_dry_run_needs_no_comfyui_and_splits_a_key_at_its_first_dot(tmp_path):
    form = {"inputs": [{"nodeId": 12, "widget": "mode", "kind": "combo", "choices": ["a", "b"]}]}
    nodes = {"12": node("Stack", mode="a", **{"lora_1.model": "a.pt"})}
    app = AppStore(tmp_path).add(builders.bundle(nodes=nodes, appMode=form))
    result = await ran(app, {"12.lora_1.model": "b.pt"}, dry=True)
    assert (result.prompt["12"]["inputs"], result.prompt_id) == ({"mode": "a", "lora_1.model": "b.pt"}, None)
    with pytest.raises(AppError, match="one of a, b"):
        await ran(app, {"mode": "c"}, dry=True)
    with pytest.raises(ComfyUIError, match="cannot reach ComfyUI"):
        await ran(app)


async def test_an_input_file_is_uploaded_and_used_under_the_name_it_got(comfy, tmp_path):
    app, photo = comfy.add_inverter(), tmp_path / "фото.png"
    for colour, inverse in (("red", (0, 255, 255)), ("blue", (255, 255, 0))):
        photo.write_bytes(picture(colour=colour))
        assert pixels((await ran(app, {"picture": photo}, out=tmp_path)).files[0]) == ((64, 48), inverse)
    photo.write_text("not a picture")
    with pytest.raises(AppError, match="not an image"):
        await ran(app, {"picture": photo})


async def test_models_are_matched_across_slashes_and_what_is_missing_stops_the_run(comfy):
    nodes = {"1": node("ModelName", ckpt_name="xl\\a.safetensors"), "2": node("PreviewAny", source=["1", 0])}
    nodes["3"] = node("ModelName", ckpt_name="unused.safetensors")
    assert [output.text for output in (await ran(comfy.add("Model", nodes))).outputs] == ["xl/a.safetensors"]
    nodes |= {"1": node("ModelName", ckpt_name="b.safetensors"), "4": node("Mystery")}
    lacking = comfy.store.add(builders.bundle(nodes=nodes, deps={"customNodes": [{"pack": "a-pack"}]}))
    with pytest.raises(ComfyUIError, match=r"b.safetensors \(checkpoints\); node packs a-pack; node classes Mystery"):
        await ran(lacking)


async def test_partial_validation_a_crash_and_an_interrupt_name_node_and_cause(comfy):
    broken = {"8": node("LoadImage", image="absent.png"), "9": node("SaveImage", images=["8", 0], filename_prefix="x")}
    with pytest.raises(ComfyUIError, match=r"node 8 \(LoadImage\).*Invalid image file"):
        await ran(comfy.add("Half", painter() | broken))
    app = comfy.add_painter()
    with pytest.raises(ComfyUIError, match=r"node 2 \(Slow\) failed: it broke on purpose"):
        await ran(app, {"crash": "yes"})

    def interrupt(_stage, step, _steps):
        if step:
            comfy.http.post("/interrupt", json={})

    with pytest.raises(ComfyUIError, match=r"interrupted at node 2 \(Slow\)"):
        await ran(app, {"steps": 600}, progress=interrupt)


@pytest.mark.parametrize("kept", ["hidden, as packed", "shown, as a panel stores it"])
async def test_a_failure_inside_a_subgraph_names_the_node_as_the_canvas_does(comfy, tmp_path, kept):
    nodes = {"7:1": node("LoadImage", image="absent.png"), "7:2": {**painter()["2"], "_meta": {"title": "Wait"}}}
    nodes["7:2"]["inputs"]["image"], nodes["3"] = ["7:1", 0], node("SaveImage", images=["7:2", 0], filename_prefix="x")
    inner = [{"id": 1, "type": "LoadImage", "title": "Photo"}, {"id": 2, "type": "Slow", "title": "Wait"}]
    workflow = {"nodes": [{"id": 7, "type": "sub"}], "definitions": {"subgraphs": [{"id": "sub", "nodes": inner}]}}
    form = {"inputs": [{"nodeId": "7:1", "widget": "image", "label": "Photo"}, {"nodeId": "7:2", "widget": "crash"}]}
    bundle = builders.bundle(nodes=nodes, workflow=workflow, appMode=form)
    if kept.startswith("hidden"):
        nodes["7:1"]["_meta"] = {"title": "Photo"}
        folder = builders.bundle_folder(
            tmp_path / "app", replace(bundle, prompt=nodes, manifest=bundle.manifest | {"appMode": form})
        )
        bundle = (await pack(folder, hide_workflow=True)).bundle
    app = comfy.store.add(bundle)
    with pytest.raises(
        ComfyUIError, match=r'"Photo", node 7:1 \(LoadImage\), give a file for the field "Photo": .*Invalid image'
    ):
        await ran(app)
    (photo := tmp_path / "photo.png").write_bytes(picture())
    with pytest.raises(ComfyUIError, match=r'"Wait", node 7:2 \(Slow\) failed'):
        await ran(app, {"Photo": photo, "crash": True})


async def test_an_app_that_the_scanner_would_refuse_today_still_installs_and_runs(comfy):
    nodes = painter()
    nodes["1"]["inputs"]["api_keys"] = builders.key("published long ago")
    with mock_server() as registry:
        add_worker_app(registry, app_id := str(uuid.uuid4()), nodes)
        async with RegistryClient(registry.url) as client:
            app = await install(client, comfy.store, app_id)
            assert (await ran(app, report=False)).outputs
            with pytest.raises(AppError, match="looks like a credential"):
                await publish(client, app.path, description="New")


async def test_comfyui_names_the_values_of_a_node_that_does_not_run(comfy, tmp_path):
    workflow, key = saved_workflow(f"Card {uuid.uuid4()}"), builders.key("mine")[:32]
    workflow["nodes"].append({"id": 9, "type": "Account", "mode": 4, "widgets_values": ["ada", key]})
    (source := tmp_path / "card.json").write_text(json.dumps(workflow))
    async with RegistryClient() as client, ComfyUI() as comfyui:
        (await pack(source, comfyui=comfyui)).save(tmp_path / "app")
        for given in (source, tmp_path / "app"):
            with pytest.raises(AppError, match=r'in Account, node 9, field "widgets_values.api_key"'):
                await publish(client, given, comfyui=comfyui)
        [warning] = (await publish(client, tmp_path / "app")).warnings
    assert "node 9 (Account) does not run" in warning and key not in warning


async def test_ctrl_c_cancels_its_own_job_and_no_other(comfy, tmp_path):
    app = comfy.add_painter()
    command = [*COMFY_APPS, "run", app.id, "--set", "steps=900", "--out", tmp_path]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as first:
        running = wait_until(comfy.jobs)
        second = asyncio.create_task(ran(app))
        await asyncio.to_thread(wait_until, lambda: comfy.jobs("pending"))
        second.cancel()
        await asyncio.wait([second])
        assert (comfy.jobs(), comfy.jobs("pending")) == (running, [])
        first.send_signal(signal.SIGINT)
        assert (first.wait(30), first.stderr.read().splitlines()[-1]) == (130, "Error: interrupted")
    assert "execution_interrupted" in json.dumps(wait_until(lambda: comfy.http.get(f"/history/{running[0]}").json()))


async def test_a_cached_run_whose_file_is_gone_is_made_again(comfy, tmp_path):
    app = comfy.add_painter()
    [output] = (await ran(app)).outputs
    (comfy.base / "output" / output.filename).unlink()
    assert pixels((await ran(app, out=tmp_path)).files[0]) == ((8, 6), (255, 0, 0))


async def test_any_reported_name_is_saved_inside_the_folder_and_over_nothing(tmp_path):
    names = [
        "../../up.png",
        "/etc/abs.png",
        "C:\\x\\..\\win.png",
        "..",
        "con.txt",
        "a\x00\x1b.mp4",
        "猫" * 300 + ".flac",
    ]
    files = [{"filename": name, "subfolder": "../..", "type": "output"} for name in [*names, "kept.png"]]
    history = {"job": {"outputs": {"../9": {"images": files, "animated": [True], "text": ["words"]}}, "status": {}}}
    (out := tmp_path / "a/b/out").mkdir(parents=True)
    (out / "kept.png").write_text("mine")
    app = AppStore(tmp_path / "apps").add(builders.bundle(nodes={"1": node("A")}))
    routes = {"/object_info/A": {"A": {}}, "/prompt": {"prompt_id": "job"}, "/history/job": history, "/view": b"data"}
    with mock_server(routes) as server:
        result = await ran(app, url=server.url, out=out)
    assert {path for path in (tmp_path / "a").rglob("*") if path.is_file()} == {*result.files, out / "kept.png"}
    assert {path.parent for path in result.files} == {out} and (out / "kept.png").read_text() == "mine"
    assert [output.kind for output in result.outputs][5:] == ["video", "audio", "image", "text"]


async def test_a_finished_run_is_reported_unless_that_is_off_or_fails(comfy, monkeypatch):
    app_id = comfy.site.publish(prompt=painter())["id"]
    async with RegistryClient() as client:
        app = await install(client, comfy.store, app_id)
    await ran(app, report=False)
    with pytest.raises(ComfyUIError):
        await ran(app, {"2.crash": True})
    with monkeypatch.context() as patch:
        patch.setenv("COMFY_APPS_REPORT_RUNS", "off")
        await ran(app)
    with mock_server() as unhelpful:
        assert (await ran(replace(app, registry=unhelpful.url))).outputs and unhelpful.seen
    assert comfy.site.app(app_id)["runs"] == 0
    await ran(app)
    assert comfy.site.app(app_id)["runs"] == 1


def test_a_folders_run_is_reported_only_to_an_allowed_registry(comfy, tmp_path):
    folder = builders.bundle_folder(tmp_path / "app", builders.bundle(nodes=painter()))
    with mock_server() as named:
        (folder / "comfy-apps.json").write_text(json.dumps({"format": 1, "registry": named.url}))
        comfy_apps("run", folder, "--out", tmp_path / "out")
        assert named.seen == []
        comfy_apps("run", folder, "--out", tmp_path / "out", env={"COMFYUI_MCP_REGISTRY_URLS": named.url})
        assert len(named.seen) == 1


def test_from_a_saved_workflow_to_its_pixels_on_the_command_line(comfy, tmp_path):
    (source := tmp_path / "card.json").write_text(json.dumps(saved_workflow("Card")))
    first = as_json("publish", source, "--creator", "Ада", "--tag", "flat", "--nsfw")
    assert as_json("publish", source, "--changelog", "Again").items() >= {"slug": first["slug"], "version": 2}.items()
    assert comfy.site.app(first["id"]).items() >= {"tags": ["flat"], "nsfw": True, "creator": "Ада"}.items()
    assert "has the nodes and the models that the app names" in comfy_apps("install", first["slug"], "--yes").stdout
    assert as_json("run", "card", "--set", "width=5", "--dry")["1"]["inputs"]["width"] == 5
    [output] = as_json("run", first["slug"], "--set", "width=5", "--out", tmp_path / "out")["outputs"]
    assert pixels(tmp_path / output["path"]) == ((5, 64), (255, 255, 0))
    assert "at most 16384" in failure("run", "card", "--set", "width=99999", "--out", tmp_path / "out")
    needy = comfy.site.publish(
        prompt={"1": node("ModelName", ckpt_name="b.pt"), "2": node("Mystery", a="xl\\a.safetensors", b=["1", 0])}
    )
    missing = as_json("show", needy["id"])["missing"]
    assert ([model["name"] for model in missing["models"]], missing["node_classes"]) == (["b.pt"], ["Mystery"])


@needs_shared
@pytest.mark.parametrize(
    ("name", "settings", "image", "texts"),
    [
        ("app_basic", ["color=16711680"], ((96, 64), (0, 255, 255)), []),
        ("app_subgraph", ["width=20"], ((20, 64), (255, 0, 255)), []),
        ("app_load_text", ["image={photo}", "string_b=кот"], ((32, 32), (0, 128, 128)), ["你好 кот"]),
    ],
)
def test_from_a_comfyui_image_to_its_outputs(comfy, tmp_path, name, settings, image, texts):
    (photo := tmp_path / "photo.png").write_bytes(picture())
    published = as_json("publish", CORPUS / f"runnable/{name}.png")
    comfy_apps("install", published["slug"], "--yes")
    assert published["warnings"] == [] and b"class_type" not in comfy.store.get(published["id"]).thumbnail()
    given = [part for setting in settings for part in ("--set", setting.format(photo=photo))]
    comfy_apps("run", published["slug"], *given, "--out", tmp_path / "out")
    assert [pixels(path) for path in tmp_path.glob("out/*.png")] == [image]
    assert [path.read_text() for path in tmp_path.glob("out/*.txt")] == texts
