"""The installed release and today's code, each as the other's client and server."""

import sys

import pytest

from tests.release import observe, released
from tests.support.builders import opened
from tests.support.processes import as_json, failure, serve
from tests.support.site import ADMIN

pytestmark = pytest.mark.release
PYTHONS = {"release": released.BIN / "python", "today": sys.executable}
# -P keeps the current folder, and so today's code, off the release's path.
COMMANDS = {version: [python, "-P", "-m", "registry.cli"] for version, python in PYTHONS.items()}
# The release against itself shows that what these tests expect is what it does.
PAIRS = [("release", "today"), ("today", "release"), ("release", "release")]
stand_in = pytest.mark.parametrize("comfy_server", ["stand-in"], indirect=True)


@pytest.fixture(params=PAIRS, ids=lambda pair: "{} client, {} server".format(*pair))
def client(request, comfy, new_database, tmp_path, monkeypatch):
    """The client's version. The settings name a server of the other."""
    version, server = request.param
    env = {"COMFY_APPS_DATABASE_URL": new_database(migrated=False)}
    with serve(tmp_path / "log", "--data-dir", tmp_path / "data", program=COMMANDS[server], env=env) as registry:
        monkeypatch.setenv("COMFY_APPS_REGISTRY", registry.url)
        yield version


@stand_in
def test_the_program(client, tmp_path):
    released.run_program(PYTHONS[client], tmp_path)


@stand_in
def test_the_command_line(client, tmp_path):
    def command(*arguments):
        return as_json(*arguments, program=COMMANDS[client])

    source, slug = released.copy_of("sources", tmp_path / "sources") / "card.png", "north/kartochka"
    first = command("publish", source, "--creator", "North", "--tag", "card", "--license", "MIT")
    assert (first["slug"], first["version"], first["warnings"]) == (slug, 1, [])
    assert [app["id"] for app in command("search", "карточка", "--tag", "card")["apps"]] == [first["id"]]
    assert command("install", slug, "--yes")["version"] == 1
    [output] = command("run", slug, "--set", "width=20", "--out", tmp_path / "out")["outputs"]
    assert opened((tmp_path / output["path"]).read_bytes()).size == (20, 64)
    command("star", slug)

    second = command("publish", source, "--description", "Described", "--changelog", "Words")
    assert (second["id"], second["version"]) == (first["id"], 2)
    assert [app["status"] for app in command("update", "--yes")["apps"]] == ["updated"]
    shown = command("show", slug)
    assert (shown["stars"], shown["runs"], shown["license"], shown["has_thumbnail"]) == (1, 1, "MIT", True)
    assert [version["changelog"] for version in shown["versions"]] == ["Words", ""]

    command("yank", f"{slug}@2")
    command("unpublish", slug)
    assert [(app["status"], app["version"]) for app in command("mine")["apps"]] == [("unpublished", 1)]
    assert failure("show", slug, program=COMMANDS[client])
    command("unpublish", slug, "--undo")
    command("key", "revoke", command("key", "add")["id"])
    assert sorted(key["revoked_at"] is None for key in command("key", "list")["keys"]) == [False, True]


def test_today_serves_the_releases_embedded_database(open_folder, tmp_path):
    data = ["--data-dir", open_folder / "data"]
    with serve(tmp_path / "log", *data, "--demo", program=COMMANDS["release"]) as old:
        before = observe.registry_answers(old.url, [("/v1/apps", None), ("/v1/changes", None)])
    with serve(tmp_path / "log", *data) as new:
        after = observe.registry_answers(new.url, [("/v1/apps", None), ("/v1/changes", None)])
    assert len(before[0]["body"]["apps"]) == 5 and released.losses(before, after) == []
    assert as_json("admin", "verify", *data)["problems"] == []
    assert as_json("admin", "gc", *data)["orphans"] == 0


@pytest.mark.parametrize(("mirror", "source"), PAIRS[:2])
def test_each_mirrors_the_other(mirror, source, new_database, tmp_path):
    theirs, ours = ({"COMFY_APPS_DATABASE_URL": new_database(migrated=False)} for _ in range(2))
    with serve(tmp_path / "log", "--data-dir", tmp_path / "a", "--demo", program=COMMANDS[source], env=theirs) as far:
        copied = as_json("admin", "mirror", far.url, "--data-dir", tmp_path / "b", program=COMMANDS[mirror], env=ours)
    assert (copied["versions"], copied["left_out"]) == (5, [])


def test_the_releases_mirror_unlists_an_erased_app(site, new_database, tmp_path):
    env = {"COMFY_APPS_DATABASE_URL": new_database(migrated=False), "COMFY_APPS_DATA_DIR": str(tmp_path / "mirror")}
    app_id = site.publish()["id"]
    assert as_json("admin", "mirror", site.url, program=COMMANDS["release"], env=env)["versions"] == 1
    site.ok(f"/v1/admin/apps/{app_id}/erase", {"reason": "why"}, headers=ADMIN)
    copied = as_json("admin", "mirror", site.url, program=COMMANDS["release"], env=env)
    assert (copied["removals"], copied["left_out"]) == (1, [])
