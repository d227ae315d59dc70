"""`run --each`, on the stand-in and on the real ComfyUI."""

import json
import signal
import subprocess

import pytest

from registry.bundle.errors import InvalidApp
from registry.bundle.public import checked
from registry.local import ComfyUI, run
from registry.local.runs import batch_inputs, output_files
from tests.support import builders
from tests.support.builders import node, opened, picture
from tests.support.comfyui import painter
from tests.support.processes import COMFY_APPS, as_json, comfy_apps, failure
from tests.support.site import wait_until


def add(comfy, nodes):
    return comfy.store.add(builders.bundle(nodes=nodes, appMode={})).id


def started(command):
    """A hang-up reaches it, even if the tests run under nohup."""
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    try:
        return subprocess.Popen([*COMFY_APPS, *command], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    finally:
        signal.signal(signal.SIGHUP, before)


@pytest.mark.parametrize(
    ("key", "text", "values"),
    [
        ("1.width", "3..1", ["3", "2", "1"]),
        ("3.filename_prefix", "1..2", ["1..2"]),
        ("3.filename_prefix", 'a cat, "red, round"\nкот', ["a cat", "red, round", "кот"]),
    ],
)
def test_values(key, text, values):
    app = checked(builders.bundle(nodes=painter(), appMode={}))
    assert [item.values[key] for item in batch_inputs.items_from_text(app, {key: text}, {})] == values
    for varied in ({"1.width": f"1..{10**19}"}, {"1.width": "1..1000", "1.height": "1..1000"}):
        with pytest.raises(InvalidApp, match="at most 100,000 runs"):
            batch_inputs.items_from_text(app, varied, {})


def test_a_folder_times_a_range_with_a_bad_file_that_is_then_mended(comfy, tmp_path):
    scale = node("ImageScale", image=["1", 0], upscale_method="area", width=8, height=8, crop="disabled")
    app = add(comfy, {"1": node("LoadImage", image="a.png"), "2": scale, "3": painter()["3"]})
    (photos := tmp_path / "photos").mkdir()
    for name, data in {"bad.png": b"?", "кот.JPG": picture(kind="JPEG"), "._кот.JPG": b"", "notes.txt": b""}.items():
        (photos / name).write_bytes(data)
    command = ["run", app, "--each", f"1.image={photos}", "--each", "2.width=4..5", "--out", out := tmp_path / "out"]
    told = comfy_apps(*command, ok=False).stderr
    assert "bad_2.width=4: failed" in told and "2 of 4 runs failed" in told
    (photos / "bad.png").write_bytes(picture())
    assert as_json(*command)["done_before"] == 2
    assert {path.name: opened(path.read_bytes()).width for path in out.iterdir()} == {
        f"{name}_2.width={width}.png": width for name in ("bad", "кот") for width in (4, 5)
    }
    assert "gives no image" in failure("run", app, "--each", f"1.image={photos}/*.gif")
    assert "given twice" in failure(*command, "--set", "2.width=3")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda stop: stop.name)
def test_stopping_cancels_only_its_own_jobs_and_the_batch_goes_on_later(comfy, tmp_path, stop):
    command = ["run", add(comfy, painter()), "--each", "2.steps=0,9000,1", "--out", str(tmp_path / "out")]
    batch = started(command)
    with batch:
        assert b"[1/3]" in batch.stdout.readline()
        other = comfy.http.post("/prompt", json={"prompt": painter()}).json()["prompt_id"]
        batch.send_signal(stop)
    assert batch.returncode == 130
    ended = wait_until(lambda: comfy.http.get(f"/history/{other}").json())
    assert ended[other]["status"]["status_str"] == "success"
    assert comfy.http.get("/queue").json()["queue_pending"] == []
    assert [run["name"] for run in json.loads(comfy_apps(*command, "--dry").stdout)["runs"]] == [
        "2.steps=9000",
        "2.steps=1",
    ]


@pytest.mark.parametrize("history", ["kept", "lost"])
def test_jobs_that_outlive_a_killed_batch_are_not_run_again(comfy, tmp_path, history):
    out, earlier_jobs = tmp_path / "out", comfy.http.get("/history").json().keys()
    command = ["run", add(comfy, painter()), "--each", "2.steps=10,11,1,2", "--out", str(out)]
    with started(command) as batch:
        wait_until(lambda: len(comfy.jobs("pending")) == 3)
        batch.kill()
    comfy.http.post("/queue", json={"delete": comfy.jobs("pending")[-1:]})
    if history == "lost":
        (comfy.store.root / ".comfy-apps-history.sqlite").unlink(missing_ok=True)
    assert as_json(*command)["ok"]
    assert sorted(path.name for path in out.iterdir()) == [f"2.steps={steps}.png" for steps in (1, 10, 11, 2)]
    assert len(comfy.http.get("/history").json().keys() - earlier_jobs) == 4
    assert [run["state"] for run in as_json("history")["runs"]].count("done") == 4


def test_a_batch_that_spends_credits_asks_with_its_count(comfy, tmp_path):
    nodes = painter()
    nodes["2"]["_meta"] = {"partner": True}
    command = ["run", add(comfy, nodes), "--each", "1.width=1..3", "--out", tmp_path]
    assert "3 runs, each of which spends credits" in failure(*command)
    assert len(as_json(*command, "--yes")["runs"]) == 3


@pytest.mark.anyio
@pytest.mark.parametrize(("kept_bytes", "requests"), [(2**20, 1), (10, 2)])
async def test_a_small_output_is_fetched_once_for_the_history_and_the_folder(
    comfy, tmp_path, monkeypatch, kept_bytes, requests
):
    monkeypatch.setattr(output_files, "_KEPT_BYTES", kept_bytes)
    asked = []

    async def note(request):
        asked.append(f"{request.method} {request.url.path}")

    async with ComfyUI() as comfyui:
        comfyui._http.event_hooks["request"].append(note)
        result = await run(comfy.add_painter(), comfyui=comfyui, out=tmp_path, store=comfy.store)
    assert asked.count("GET /view") == requests
    assert result.files[0].read_bytes() == (comfy.base / "output" / result.outputs[0].filename).read_bytes()
