"""The whole way from a picture that ComfyUI made to a run, on pictures that the tests make themselves."""

import uuid

import pytest

from tests.support.builders import node, opened, picture
from tests.support.comfyui import saved_workflow
from tests.support.processes import as_json, comfy_apps
from tests.support.site import wait_until


def card(prefix):
    prompt = {
        "1": node("EmptyImage", width=96, height=64, batch_size=1, color=255),
        "2:7": node("ImageInvert", image=["1", 0]),
        "3": node("SaveImage", images=["2:7", 0], filename_prefix=prefix),
    }
    return prompt, saved_workflow(prefix)


def captioned_photo(prefix):
    prompt = {
        "1": node("LoadImage", image="start.png"),
        "2": node("ImageScale", image=["1", 0], upscale_method="nearest-exact", width=32, height=32, crop="disabled"),
        "3": node("SaveImage", images=["2", 0], filename_prefix=prefix),
        "4": node("StringConcatenate", string_a="你好", string_b="cat", delimiter=" "),
        "5": node("PreviewAny", source=["4", 0]),
    }
    nodes = [{"id": int(number), "type": entry["class_type"]} for number, entry in prompt.items()]
    app_mode = {"inputs": [[1, "image"], [4, "string_b"]], "outputs": [3, 5]}
    return prompt, {"nodes": nodes, "links": [], "extra": {"linearData": app_mode}}


def made_by(comfy, prompt, workflow):
    (comfy.base / "input/start.png").write_bytes(picture(colour="red"))
    request = {"prompt": prompt, "extra_data": {"extra_pnginfo": {"workflow": workflow}}}
    job = comfy.http.post("/prompt", json=request).raise_for_status().json()["prompt_id"]
    [saved] = wait_until(lambda: comfy.http.get(f"/history/{job}").json())[job]["outputs"]["3"]["images"]
    return comfy.base / "output" / saved["filename"]


@pytest.mark.parametrize(
    ("graphs", "settings", "image", "texts"),
    [
        (card, ["color=16711680", "width=20"], ((20, 64), (0, 255, 255)), []),
        (captioned_photo, ["image={photo}", "string_b=кот"], ((32, 32), (0, 128, 128)), ["你好 кот"]),
    ],
)
def test_an_output_publishes_installs_and_runs(comfy, tmp_path, graphs, settings, image, texts):
    (photo := tmp_path / "photo.png").write_bytes(picture())
    published = as_json("publish", made_by(comfy, *graphs(uuid.uuid4().hex)))
    comfy_apps("install", published["slug"], "--yes")
    assert published["warnings"] == [] and b"class_type" not in comfy.store.get(published["id"]).thumbnail()
    given = [part for setting in settings for part in ("--set", setting.format(photo=photo))]
    comfy_apps("run", published["slug"], *given, "--out", tmp_path / "out")
    made = [opened(path.read_bytes()) for path in tmp_path.glob("out/*.png")]
    assert [(output.size, output.getpixel((0, 0))) for output in made] == [image]
    assert [path.read_text(encoding="utf-8") for path in tmp_path.glob("out/*.txt")] == texts
