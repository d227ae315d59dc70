"""A mask is given, or asked for, alike in every front end. The output shows which pixels it covered."""

import json

import pytest
from PIL import Image

from registry import local
from tests.support.builders import b64, node, opened
from tests.support.front_ends import ALL, CommandLine, Mcp, Python, Refused, Tab
from tests.support.masks import (
    GREEN,
    add_filler,
    add_filler_with_mask_loader,
    encoded,
    filled_quarters,
    filler,
    mask,
    photo,
    turned_photo,
    white_in,
    with_hole,
)
from tests.support.site import wait_until

STROKES_ON_A_LAYER = encoded(white_in("top left", mode="RGBA", background=(255, 255, 255, 0)))
ALL_BLACK = encoded(Image.new("L", (64, 32)))
# The picture and its mask, and the quarter that is filled.
FILLED = {
    "a mask": (photo(), mask("top right"), "top right"),
    "transparency": (with_hole("bottom left"), None, "bottom left"),
    "a mask in place of transparency, which hid a colour": (with_hole("bottom left"), mask("top left"), "top left"),
    "a turned photo, and a smaller mask": (turned_photo(), mask("bottom right", (32, 16)), "bottom right"),
    "strokes on a transparent layer": (photo(), STROKES_ON_A_LAYER, "top left"),
}
REFUSED = {
    '"photo" needs a mask': (photo(), None),
    "or a picture with transparency": (photo(mode="RGBA"), None),
    "has nothing white": (photo(), ALL_BLACK),
    "it is 32 × 64, and the picture is 64 × 32": (photo(), mask("top left", (32, 64))),
    "has a mask and no picture": (None, mask("top left")),
}


def through(front_ends):
    return pytest.mark.parametrize("front", front_ends, indirect=True, ids=lambda front: front.__name__)


@pytest.fixture
def front(request, comfy, tmp_path):
    return request.param(comfy, tmp_path)


def filled(comfy, name):
    return filled_quarters((comfy.base / "output" / name).read_bytes())


def given(front, name, content):
    return {"photo": front.file(name, content)} if content else {}


@through(ALL)
def test_the_masked_pixels_change(front, comfy):
    app = add_filler(comfy)
    for case, (picture, its_mask, quarter) in FILLED.items():
        [name] = front.run(app, given(front, "room.png", picture), given(front, "mask.png", its_mask))
        assert filled(comfy, name) == [quarter], case


@through(ALL)
def test_a_refusal_comes_before_any_upload_or_job(front, comfy):
    app = add_filler(comfy)
    jobs = comfy.http.get("/history").json().keys()
    for cause, (picture, its_mask) in REFUSED.items():
        values, masks = given(front, "room.png", picture), given(front, "mask.png", its_mask)
        inputs = set((comfy.base / "input").iterdir())
        with pytest.raises(Refused, match=cause):
            front.run(app, values, masks)
        assert set((comfy.base / "input").iterdir()) == inputs
    with pytest.raises(Refused, match='"colour" takes no mask: the inputs that do are photo'):
        front.run(app, {}, {"colour": front.file("mask.png", mask("top left"))})
    with pytest.raises(Refused, match="ComfyUI has no such file"):
        front.run(app, given(front, "room.png", photo()), {"photo": "never-uploaded.png"})
    assert comfy.http.get("/history").json().keys() == jobs


@through([Python])
@pytest.mark.parametrize("channel", ["alpha", "green"])
def test_a_mask_loader_gets_the_mask_in_its_channel(front, comfy, channel):
    app = add_filler_with_mask_loader(comfy, channel)
    [name] = front.run(app, {"photo": photo()}, {"area": mask("bottom left")})
    assert filled(comfy, name) == ["bottom left"]
    with pytest.raises(Refused, match='"area" needs a mask'):
        front.run(app, {"photo": photo(), "area": ALL_BLACK})


@through([Python])
def test_bytes_are_checked_as_a_file_is(front, comfy):
    app = add_filler(comfy)
    with pytest.raises(Refused, match='the file for "photo" is not an image'):
        front.run(app, {"photo": b"words"})
    with pytest.raises(Refused, match='"colour" must be'):
        front.run(app, {"colour": photo()})


@through([Python])
def test_a_mask_that_reaches_no_output_is_not_asked_for(front, comfy):
    prompt = filler()
    prompt["4"] = node("SaveImage", images=["1", 0], filename_prefix="plain")
    [name] = front.run(comfy.add("Plain", prompt, [(1, "image", "photo")]), {"photo": photo()})
    assert filled(comfy, name) == []


@through([Python])
@pytest.mark.parametrize("has_hole", [True, False])
def test_a_sample_brings_its_mask_or_takes_one(front, comfy, has_hole):
    (sample := comfy.base / "input/absent.png").write_bytes(with_hole("top left") if has_hole else photo())
    (source := front.folder / f"sampled-{has_hole}.json").write_text(json.dumps(filler()))
    published = front.call(lambda client, comfyui: local.publish(client, source, comfyui=comfyui, with_samples=True))
    sample.unlink()
    front.install(published.id)
    app = comfy.store.get(published.id)

    backdrop = comfy.http.get(f"{Tab.APPS}/{app.id}/backdrop?key=1.image").content
    assert opened(backdrop).getpixel((8, 8)) == pytest.approx(GREEN, abs=3)
    [name] = front.run(app, {}, {"1.image": mask("bottom right")})
    assert filled(comfy, name) == ["bottom right"]
    if has_hole:
        [name] = front.run(app, {})
        assert filled(comfy, name) == ["top left"]
    else:
        with pytest.raises(Refused, match="needs a mask"):
            front.run(app, {})


@through([CommandLine])
def test_a_rerun_keeps_the_mask_or_takes_another(front, comfy):
    app = add_filler(comfy)
    room, first_mask = front.file("room.png", photo()), front.file("mask.png", mask("top right"))
    run_id = front.call("run", app.id, f"--set=photo={room}", f"--mask=photo={first_mask}", "--out", front.folder)[
        "prompt_id"
    ]
    first_mask.unlink()

    def again(*changes):
        [output] = front.call("rerun", run_id, *changes, "--out", front.folder)["outputs"]
        return filled(comfy, output["filename"])

    assert again() == ["top right"]
    assert again(f"--mask=photo={front.file('other.png', mask('top left'))}") == ["top left"]
    with pytest.raises(Refused, match="needs a mask"):
        again(f"--set=photo={room}")


@through([CommandLine])
def test_a_batch_gives_its_mask_to_each_picture(front, comfy):
    app = add_filler(comfy)
    pictures = [front.file("a.png", photo()), front.file("b.jpg", turned_photo())]
    each = f"--each=photo={pictures[0]},{pictures[1]}"
    its_mask = f"--mask=photo={front.file('mask.png', mask('top left'))}"
    runs = front.call("run", app.id, each, its_mask, "--out", front.folder)["runs"]
    assert [filled(comfy, run["files"][0]) for run in runs] == [["top left"]] * 2
    with pytest.raises(Refused, match="needs a mask"):  # once, and not for each item
        front.call("run", app.id, f"--set=photo={pictures[0]}", "--each=colour=1,2", "--out", front.folder)


@through([Tab])
def test_a_batch_of_the_tab_has_the_mask(front, comfy):
    app = add_filler(comfy)
    values, masks = given(front, "room.png", photo()), given(front, "mask.png", mask("bottom left"))
    batch = front.call("POST", f"{front.APPS}/{app.id}/batch", values=values, masks=masks, count=2)["batch"]

    def ended_runs():
        runs = front.call("GET", f"/comfy_apps/runs?batch={batch}")["runs"]
        return all(run["ended_at"] for run in runs) and runs

    assert [filled(comfy, run["outputs"][0]["filename"]) for run in wait_until(ended_runs)] == [["bottom left"]] * 2


@through([Mcp])
def test_an_agent_learns_of_the_mask_and_gives_it_to_a_template_or_a_pipeline(front, comfy):
    add_filler(comfy)
    assert [item.get("mask") for item in front.call("get_template", name="Filler")["inputs"]] == ["needed", None]
    params = given(front, "room.png", photo())
    for tool, quarter in (("run_template", "top left"), ("run_templates", "top right")):
        step = {"params": params, "masks": {"photo": front.call("upload_image", source=b64(mask(quarter)))["name"]}}
        if tool == "run_template":
            result = front.call(tool, name="Filler", **step)
        else:
            result = front.call(tool, pipeline={"steps": [{"id": "fill", "template": "Filler", **step}]})
        [output] = comfy.http.get(f"/comfy_apps/runs/{result['prompt_id']}").json()["outputs"]
        assert filled(comfy, output["filename"]) == [quarter]
