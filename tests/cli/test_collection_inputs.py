"""`publish-all --inputs` makes a collection's apps run untouched."""

import json

import pytest

from tests.support.builders import node, picture
from tests.support.processes import as_json, comfy_apps


def two_pictures(first, second):
    prompt = {"1": node("LoadImage", image=first), "2": node("SaveImage", images=["1", 0], filename_prefix="first")}
    return prompt | {"3": node("LoadImage", image=second), "4": node("SaveImage", images=["3", 0], filename_prefix="b")}


@pytest.fixture
def inputs(tmp_path):
    (folder := tmp_path / "apps/input").mkdir(parents=True)
    return folder


def samples_of(comfy, outcome):
    return sorted(sample["value"] for sample in comfy.site.bundle(outcome["id"])["manifest"]["deps"].get("samples", []))


def test_the_named_files_go_along_and_stay_and_no_other_does(comfy, inputs, tmp_path):
    prompt = two_pictures("cat.png", "clipspace/dog.png [input]")
    (inputs.parent / "pets.json").write_text(json.dumps(prompt))
    for name in ("cat.png", "dog.png", "private.png"):
        (inputs / name).write_bytes(picture(text={"prompt": json.dumps(prompt), "name": name}))

    [first] = as_json("publish-all", inputs.parent, "--inputs", inputs)["apps"]
    assert samples_of(comfy, first) == ["cat.png", "clipspace/dog.png [input]"]
    [again] = as_json("publish-all", inputs.parent, "--inputs", inputs)["apps"]
    inputs.rename(tmp_path / "elsewhere")
    [without] = as_json("publish-all", inputs.parent)["apps"]
    assert (again["state"], without["state"]) == ("unchanged", "unchanged")

    comfy_apps("install", first["id"], "--yes")
    assert len(as_json("run", first["id"], "--out", tmp_path / "out")["outputs"]) == 2


def test_a_file_off_the_form_goes_along_too(comfy, inputs):
    (app := inputs.parent / "pets").mkdir()
    (app / "prompt.json").write_text(json.dumps(two_pictures("cat.png", "dog.png")))
    form = {"inputs": [{"nodeId": 1, "widget": "image", "kind": "image"}], "outputs": []}
    (app / "manifest.json").write_text(json.dumps({"name": "Pets", "appMode": form, "hideWorkflow": True}))
    for name in ("cat.png", "dog.png"):
        (inputs / name).write_bytes(picture())
    [outcome] = as_json("publish-all", inputs.parent, "--inputs", inputs)["apps"]
    assert samples_of(comfy, outcome) == ["cat.png", "dog.png"]


@pytest.mark.parametrize("comfy_server", ["stand-in"], indirect=True)
def test_no_name_and_no_link_leads_out_of_the_folder(comfy, inputs, tmp_path):
    (tmp_path / "private.png").write_bytes(picture())
    (inputs / "link.png").symlink_to(tmp_path / "private.png")
    (inputs.parent / "thief.json").write_text(json.dumps(two_pictures("../../private.png", "link.png")))
    [outcome] = as_json("publish-all", inputs.parent, "--inputs", inputs)["apps"]
    assert samples_of(comfy, outcome) == []
    assert sum("does not go along" in warning for warning in outcome["warnings"]) == 2
