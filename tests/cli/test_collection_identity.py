"""Which file of a collection is which app: through a clone, another key, a rename and a second project."""

import json
import shutil

import pytest

from registry.client import creator_key
from registry.local.packing.ids import id_of_path
from tests.support.builders import BOB, node, picture
from tests.support.processes import as_json, comfy_apps, failure
from tests.support.site import bearer

RECORD = "comfy-apps.collection.json"


def card(colour):
    return {
        "1": node("EmptyImage", width=8, height=8, batch_size=1, color=colour),
        "2": node("SaveImage", images=["1", 0], filename_prefix="card"),
    }


def project(folder, **colours):
    folder.mkdir(exist_ok=True)
    for name, colour in colours.items():
        (folder / f"{name}.png").write_bytes(picture(text={"prompt": json.dumps(card(colour))}))
    return folder


def published(folder, *options, **more):
    done = json.loads(comfy_apps("publish-all", folder, *options, "--json", **more).stdout)
    return {app["path"]: (app["state"], app["id"] or app["reason"]) for app in done["apps"]}


def colours(site):
    return sorted(site.bundle(app["id"])["prompt"]["1"]["inputs"]["color"] for app in site.page()["apps"])


@pytest.fixture
def in_ci(site, tmp_path):
    """Another machine, with another key of the same creator."""

    def environment():
        site.ok("/v1/me/keys", {"key": BOB, "scope": "publish"}, headers=bearer(creator_key(site.url)))
        return {"COMFY_APPS_CREATOR_KEY": BOB, "XDG_CONFIG_HOME": str(tmp_path / "ci-config")}

    return environment


@pytest.fixture(autouse=True)
def own_registry(site, own_home, monkeypatch):
    monkeypatch.setenv("COMFY_APPS_REGISTRY", site.url)


def test_two_projects_with_a_file_of_one_name_are_two_apps(site, tmp_path):
    first, second = project(tmp_path / "a", main=1), project(tmp_path / "b", main=2)
    assert [published(folder)["main"][0] for folder in (first, second, first)] == [
        "published",
        "published",
        "unchanged",
    ]
    assert published(project(second, main=3))["main"][0] == "updated"
    assert colours(site) == [1, 3]


def test_two_projects_with_packed_folders_of_one_name_ask(site, tmp_path):
    for name, colour in (("a", 1), ("b", 2)):
        comfy_apps(
            "pack", project(tmp_path / f"{name}-files", main=colour) / "main.png", "--out", tmp_path / name / "main"
        )
    published(tmp_path / "a")
    assert "--id 'main=new'" in published(tmp_path / "b", ok=False)["main"][1]
    assert published(tmp_path / "b", "--id", "main=new")["main"][0] == "published"
    assert (published(tmp_path / "b")["main"][0], colours(site)) == ("unchanged", [1, 2])


@pytest.mark.parametrize("with_record", [True, False])
def test_a_clone_with_another_key_changes_nothing_and_then_updates(site, tmp_path, in_ci, with_record):
    first = published(project(tmp_path / "a", cat=1, dog=2))
    clone, env = shutil.copytree(tmp_path / "a", tmp_path / "clone"), in_ci()
    if not with_record:
        (clone / RECORD).unlink()
    assert published(clone, env=env) == {path: ("unchanged", app_id) for path, (_, app_id) in first.items()}
    assert published(project(clone, dog=3), env=env)["dog"] == ("updated", first["dog"][1])
    assert ((clone / RECORD).read_text(), colours(site)) == ((tmp_path / "a" / RECORD).read_text(), [1, 3])


def test_a_renamed_file_keeps_its_app_and_one_that_also_changed_asks(site, tmp_path):
    app_id = published(folder := project(tmp_path / "a", cat=1))["cat"][1]
    (folder / "cat.png").rename(folder / "кот.png")
    assert published(folder) == {"кот": ("unchanged", app_id)}
    (folder / "кот.png").unlink()
    state, reason = published(project(folder, lion=2), ok=False)["lion"]
    assert (state, f"--id 'lion={app_id}'" in reason, colours(site)) == ("failed", True, [1])
    assert published(folder, "--id", f"lion={app_id}") == {"lion": ("updated", app_id)}
    assert {path: app["id"] for path, app in json.loads((folder / RECORD).read_text())["apps"].items()} == {
        "lion": app_id
    }
    assert "is no app of" in failure("publish-all", folder, "--id", "tiger=new")


def test_a_collection_that_was_published_without_a_record_keeps_its_apps(site, tmp_path):
    folder = project(tmp_path / "a", cat=1, dog=2)
    ids = {name: id_of_path(creator_key(site.url), name) for name in ("cat", "dog")}
    for name, app_id in ids.items():
        as_json("publish", folder / f"{name}.png", "--id", app_id, "--example", folder / f"{name}.png")
    assert "--id 'dog=new'" in published(project(tmp_path / "other", dog=9), ok=False)["dog"][1]
    assert published(project(folder, dog=3)) == {"cat": ("unchanged", ids["cat"]), "dog": ("updated", ids["dog"])}
    assert colours(site) == [1, 3]


def test_a_new_preview_replaces_the_old_one_and_no_example_added_by_hand(site, tmp_path, in_ci):
    def shown(colour, **more):
        (folder / "cat.png").write_bytes(picture((colour, 8)))
        published(folder, **more)
        return [example["width"] for example in site.app(app_id)["examples"]]

    (folder := project(tmp_path / "a")).joinpath("cat.json").write_text(json.dumps(card(1)))
    app_id = published(folder)["cat"][1]
    (tmp_path / "own.png").write_bytes(picture((99, 8)))
    comfy_apps("examples", app_id, "--add", tmp_path / "own.png")
    assert [shown(10), shown(11), shown(12, env=in_ci()), shown(12)] == [[10, 99], [11, 99], [12, 11, 99], [12, 99]]


def test_a_folder_is_published_under_the_name_that_it_was_packed_with(tmp_path):
    comfy_apps("pack", project(tmp_path / "a", cat=1) / "cat.png", "--creator", "North", "--out", tmp_path / "app")
    assert as_json("publish", tmp_path / "app")["slug"] == "north/cat"


def test_a_damaged_record_stops_everything(site, tmp_path):
    published(folder := project(tmp_path / "a", cat=1))
    for text in ("<<<<<<< HEAD\n{}", '{"format": 1, "apps": {"cat": {"id": "7"}}}', '{"format": 2, "apps": {}}'):
        (folder / RECORD).write_text(text)
        assert RECORD in failure("publish-all", project(folder, cat=2))
    assert colours(site) == [1]
