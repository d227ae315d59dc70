"""Today's code opens each format that release 5bafb7c wrote, and answers as that release did."""

import asyncio
import hashlib
import json
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from registry.client import creator_key, star_key
from tests.release import observe, released
from tests.support.builders import key, opened
from tests.support.processes import as_json, comfy_apps
from tests.support.site import bearer, with_token

recorded = partial(released.recorded, fixtures=released.FIXTURES_5BAFB7C)
copy_of = partial(released.copy_of, fixtures=released.FIXTURES_5BAFB7C)
USER = recorded("user")
LOCAL = recorded("local")
stand_in = pytest.mark.parametrize("comfy_server", ["stand-in"], indirect=True)


@pytest.fixture
def registry(start, new_database, tmp_path):
    """Today's server on the rows and the blob store that the release left."""
    url = new_database(migrated=False)
    released.load_rows(url, released.FIXTURES_5BAFB7C)
    return start(database_url=url, data_dir=copy_of("data/blobs", tmp_path / "released/blobs").parent)


@pytest.fixture
def config(comfy, registry, tmp_path, monkeypatch):
    """Gives this user the release's apps and config folder, with the registry's new address in place of its old one."""
    folder = copy_of("config", tmp_path / "old-config")
    for path in list(folder.glob("comfy-apps/*/127.0.0.1-*")):
        path.rename(path.with_name(path.name.replace(file_label(USER["registry"]), file_label(registry.url))))
    for state in copy_of("apps", comfy.store.root).glob("*/comfy-apps.json"):
        state.write_bytes(state.read_bytes().replace(USER["registry"].encode(), registry.url.encode()))
    copy_of("workflows", comfy.base / "user/default/workflows")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(folder))
    monkeypatch.setenv("COMFY_APPS_REGISTRY", registry.url)
    return folder / "comfy-apps"


def file_label(url):
    """Return the name under which the release kept a registry's key, token and receipts."""
    return f"127.0.0.1-{urlsplit(url).port}-{hashlib.sha256(url.encode()).hexdigest()[:24]}"


def admin(database_url, data_dir, *arguments):
    return as_json("admin", *arguments, "--data-dir", data_dir, env={"COMFY_APPS_DATABASE_URL": database_url})


def assert_whole(site):
    then = recorded("registry")
    now = observe.registry_answers(site.url, [(answer["path"], answer["token"]) for answer in then])
    assert released.losses(then, now) == []
    assert "We paint the north." in site.get("/creators/north").text
    for scope, token in USER["tokens"].items():
        assert site.get("/v1/access", headers=with_token(token)).json()["scope"] == scope

    assert site.try_publish(key=USER["publish_key"], creator="North").status_code == 403
    assert site.try_publish(id=USER["app_id"], key=USER["recovery_key"], hidden=True).status_code == 403
    assert site.publish(id=USER["app_id"], key=USER["publish_key"], creator="North", hidden=True)["version"] == 3
    assert len(site.ok("/v1/me/recover", {"key": key("new")}, headers=bearer(USER["recovery_key"]))["revoked"]) == 2


def test_the_database_and_its_blob_store_open_whole(registry):
    place = (registry.settings.database_url, registry.settings.data_dir)
    assert admin(*place, "gc")["orphans"] == 0  # which is refused unless owner.json names this database
    assert admin(*place, "verify")["problems"] == []
    assert_whole(registry)


def test_the_backup_restores_whole(start, new_database, tmp_path):
    url = new_database(migrated=False)
    data_dir = tmp_path / "restored"
    assert admin(url, data_dir, "restore", copy_of("backup", tmp_path / "backup"))["lost"] == []
    assert admin(url, data_dir, "verify")["problems"] == []
    assert_whole(start(database_url=url, data_dir=data_dir))


@stand_in
def test_local_apps_read_as_they_did_follow_their_workflows_and_stay_pinned(comfy, config):
    calls = [(answer["tool"], answer["arguments"]) for answer in LOCAL["agent"]]
    now = {
        "apps": observe.stored_apps(comfy.store.root),
        "listed": as_json("list", "--offline")["apps"],
        "tab": observe.tab_answers(comfy.http, comfy.store.get("Card").id),
        "agent": asyncio.run(observe.agent_answers(comfy.store.root, calls)),
    }
    assert released.losses({name: LOCAL[name] for name in now}, now) == []

    workflows = comfy.base / "user/default/workflows"
    (workflows / "Card.json").rename(workflows / "Renamed.json")
    observe.tab_answers(comfy.http, comfy.store.get("Card").id)
    assert comfy.store.get("Card").saved_workflow == "Renamed.json"  # found by the record `follows`

    as_json("update", "--yes")
    assert comfy.store.get(USER["slug"]).version == 1
    as_json("update", USER["slug"], "--yes")
    assert comfy.store.get(USER["slug"]).version == 2


@stand_in
def test_past_runs_are_listed_and_run_again_and_a_batch_goes_on(config, tmp_path):
    assert released.losses(LOCAL["history"], as_json("history")) == []
    assert released.losses(LOCAL["next_run"], as_json("run", "Painter", "--dry")) == []  # its seed counts on

    [card_run] = [run for run in LOCAL["history"]["runs"] if run["app_name"] == "Card"]
    [output] = as_json("rerun", card_run["id"], "--out", tmp_path / "again")["outputs"]
    assert opened(Path(output["path"]).read_bytes()).size == (20, 64)

    rest = as_json(*LOCAL["batch"], "--out", copy_of("batch", tmp_path / "batch"), "--dry")
    assert rest["done_before"] == 2
    assert released.losses(LOCAL["rest_of_batch"], rest) == []


@stand_in
def test_the_config_folder_keeps_its_keys_token_and_receipts(config, registry, tmp_path):
    assert (creator_key(), star_key()) == (USER["creator_key"], USER["star_key"])
    [receipt] = config.glob(f"published/*/{USER['app_id']}.json")
    earlier_sources = json.loads(receipt.read_bytes())["sources"]

    folder = copy_of("sources", tmp_path / "sources") / "negative"
    manifest = json.loads((folder / "manifest.json").read_bytes())
    manifest["appMode"]["inputs"][0]["label"] = "Photo"
    (folder / "manifest.json").write_text(json.dumps(manifest))
    published = as_json("publish", folder)

    assert (published["slug"], published["version"]) == (USER["slug"], 3)
    assert "1.image:label" in registry.bundle(USER["app_id"])["manifest"]["edited"]  # found by the record `packed`
    assert set(json.loads(receipt.read_bytes())["sources"]) > set(earlier_sources)
    comfy_apps("logout")  # which fails unless it finds the token
