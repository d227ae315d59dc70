"""Today's client opens the apps and the config folder that the release wrote, and runs a program written for it."""

import asyncio

import pytest

from registry.client import creator_key, star_key
from registry.local import AppStore, pack
from tests.release import observe, released
from tests.support.builders import opened
from tests.support.processes import as_json


def old_apps(folder, registry_url):
    """A copy whose apps name a registry of this test, since the one that they came from is gone."""
    released.copy_of("apps", folder)
    for state in folder.glob("*/comfy-apps.json"):
        text = state.read_text(encoding="utf-8")
        state.write_text(text.replace(released.recorded("local")["installed_from"], registry_url), encoding="utf-8")
    return folder


def test_apps_and_remembered_runs_read_as_they_did(site, tmp_path):
    then, folder = released.recorded("local"), old_apps(tmp_path / "apps", site.url)
    now = observe.stored_apps(folder)
    assert now.keys() == then["apps"].keys() and released.losses(then["apps"], now) == []
    for app_id, app in then["apps"].items():
        assert all(now[app_id]["bundle"][graph] == app["bundle"][graph] for graph in ("prompt", "workflow"))
    calls = [(answer["tool"], answer["arguments"]) for answer in then["agent"]]
    assert released.losses(then["agent"], asyncio.run(observe.agent_answers(folder, calls))) == []


def test_a_packed_folder_packs_as_it_did(tmp_path):
    packed = asyncio.run(pack(released.copy_of("sources/packed", tmp_path / "packed")))
    assert released.losses(released.recorded("local")["packed"], observe.bundle_parts(packed.bundle)) == []
    assert opened(packed.thumbnail).size == (64, 48)


def test_installed_apps_update(upgraded, tmp_path):
    folder = old_apps(tmp_path / "apps", upgraded.url)
    results = as_json("update", "--yes", "--apps-dir", folder, "--registry", upgraded.url)["apps"]
    assert {app["slug"]: (app["status"], app["version"]) for app in results} == {
        "ada/portrait-studio": ("updated", 2),
        "ada/secret-sauce": ("current", 2),
        "boris/tu-xiang-fang-da": ("current", 1),
        "studiya-sever/kartochka": ("current", 1),
    }
    assert len(AppStore(folder).apps()) == len(released.recorded("local")["apps"])


@pytest.mark.parametrize("name", ["Карточка", "Saved Card"])
def test_old_apps_run(comfy, upgraded, tmp_path, name):
    folder = old_apps(tmp_path / "apps", upgraded.url)
    options = ["--apps-dir", folder, "--registry", upgraded.url, "--out", tmp_path / "out"]
    as_json("run", name, "--set", "width=20", *options)
    [image] = [opened(path.read_bytes()) for path in tmp_path.glob("out/*.png")]
    assert (image.size, image.getpixel((0, 0))) == ((20, 64), (255, 255, 0))


def test_the_config_folder_keeps_its_keys_and_name(old_user, upgraded, tmp_path):
    assert (creator_key(), star_key()) == (old_user["creator_key"], old_user["star_key"])
    assert {app["id"] for app in as_json("mine")["apps"]} == {app["id"] for app in old_user["published"].values()}
    source = released.copy_of("sources", tmp_path / "sources") / "greeter.json"
    assert as_json("publish", source, "--name", "Another")["slug"] == "studiya-sever/another"


@pytest.mark.parametrize("source", ["card.png", "greeter.json", "packed"])
def test_publishing_the_same_source_updates_the_same_app(old_user, tmp_path, source):
    sources, first = released.copy_of("sources", tmp_path / "sources"), old_user["published"][source]
    second = as_json("publish", sources / source, "--description", "Now described")
    assert (second["id"], second["slug"], second["version"]) == (first["id"], first["slug"], 2)


def test_a_program_written_for_the_release(comfy, site, tmp_path, monkeypatch):
    monkeypatch.setenv("COMFY_APPS_REGISTRY", site.url)
    released.run_program(tmp_path)
