"""A registry could act elsewhere with the key that it is sent, so each has its own."""

import stat

from registry.client import creator_key
from tests.support import builders
from tests.support.builders import ADA, BOB
from tests.support.processes import as_json, comfy_apps, failure
from tests.support.site import bearer

ONE, OTHER = "https://one.example", "https://other.example"


def test_two_registries_get_two_keys_and_one_can_be_taken_along(start, tmp_path):
    first, second = start(), start()
    folder = builders.bundle_folder(tmp_path / "app")
    for site in (first, second):
        comfy_apps("publish", folder, "--registry", site.url)
    for site, statuses in ((first, [200, 403]), (second, [403, 200])):
        key = as_json("key", "show", "--registry", site.url)["key"]
        assert [other.get("/v1/me", headers=bearer(key)).status_code for other in (first, second)] == statuses
    moved = start(database_url=first.settings.database_url, data_dir=first.settings.data_dir)
    comfy_apps("key", "copy", first.url, moved.url)
    assert len(as_json("mine", "--registry", moved.url)["apps"]) == 1
    assert "no key for" in failure("key", "copy", ONE, OTHER)
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.glob("config/comfy-apps/creator-keys/*")} == {0o600}


def test_a_key_is_chosen_by_the_address_however_it_is_spelt():
    assert creator_key(ONE) == creator_key("HTTPS://One.Example:443/")
    assert creator_key("http://localhost:8100") == creator_key("http://127.0.0.1:8100")
    assert len({creator_key(url) for url in (ONE, OTHER, f"{ONE}/staging", f"{ONE}:444", "http://one.example")}) == 5


def test_a_shared_key_file_and_the_variable_work_everywhere(tmp_path, monkeypatch):
    (config := tmp_path / "config/comfy-apps").mkdir(parents=True)
    (config / "creator-key").write_text(ADA + "\n")
    assert creator_key() == creator_key(ONE) == creator_key(OTHER) == ADA
    comfy_apps("key", "import", BOB, "--registry", ONE)
    assert (creator_key(ONE), creator_key(OTHER)) == (BOB, ADA)
    monkeypatch.setenv("COMFY_APPS_CREATOR_KEY", ADA)
    assert creator_key(ONE) == ADA


def test_show_and_import_move_the_only_key_to_another_machine(tmp_path):
    key, unnamed = creator_key(ONE), {"COMFY_APPS_REGISTRY": ""}
    assert as_json("key", "show", env=unnamed)["key"] == key
    elsewhere = {"XDG_CONFIG_HOME": str(tmp_path / "elsewhere")}
    assert "--registry limits" in comfy_apps("key", "import", key, env=elsewhere).stderr
    assert as_json("key", "show", "--registry", ONE, env=elsewhere)["key"] == key
