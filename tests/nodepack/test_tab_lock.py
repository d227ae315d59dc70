"""A lock file goes out of the tab and comes back in, and agents can read it."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.builders import b64
from tests.support.front_ends import Mcp
from tests.support.processes import comfy_apps
from tests.support.reach_cases import FOLDER, card, save_note
from tests.support.tab import comfyui_page, look, open_tab, press, reloaded


def install_two(comfy):
    prompts = {"Locked plain": card(), "Locked writer": card(n3=save_note(FOLDER))}
    ids = [comfy.site.publish(name, prompt=prompt, hidden=True, app_mode={})["id"] for name, prompt in prompts.items()]
    for app_id in ids:
        comfy_apps("install", app_id, "--yes", "--allow-reach")
    return ids


@pytest.mark.comfyui
@pytest.mark.parametrize("comfy_server", ["real"], indirect=True)
def test_a_lock_file_is_exported_and_imported(comfy, tmp_path):
    plain, writer = install_two(comfy)
    comfy.add_painter("Never published")
    comfy_apps("lock", "--file", by_command := tmp_path / "by-command.json")
    with comfyui_page(comfy) as page:
        press(tab := open_tab(page), "Lock file")
        with page.expect_download() as download:
            press(tab, "Export")
        exported = Path(download.value.path()).read_bytes()
        assert (download.value.suggested_filename, exported) == ("comfy-apps.lock.json", by_command.read_bytes())
        expect(tab).to_contain_text("“Never published” is left out.")

        comfy.reset()
        comfy.site.publish("Locked plain", id=plain, prompt=card() | {"9": card()["1"]}, hidden=True, app_mode={})
        as_windows_saves = {"name": "team.json", "mimeType": "", "buffer": exported.decode().encode("utf-16")}
        tab.get_by_label("Import a lock file").set_input_files(as_windows_saves)
        expect(tab.locator(".view .list > li > span")).to_have_text(["missing", "missing"])
        look(page, "lock")
        press(tab, "Bring what is missing")
        expect(tab.locator(".view .list > li > span")).to_have_text(["here", "missing"])
        assert [(app.id, app.version) for app in comfy.store.apps()] == [(plain, 1)]

        tab = reloaded(page)
        tab.get_by_label("to do this?").check()
        press(tab, "Bring what is missing")
        expect(tab).to_contain_text("This machine matches the lock file.")
        assert {app.id for app in comfy.store.apps()} == {plain, writer}


@pytest.mark.parametrize("comfy_server", ["stand-in"], indirect=True)
def test_the_routes_grant_no_consent_and_agents_see_only_their_apps(comfy, tmp_path):
    plain, writer = install_two(comfy)
    body = {"lock_b64": b64(comfy.http.get("/comfy_apps/lock").json()["text"].encode()), "apps": [plain, writer]}
    for method, path in (("GET", "lock"), ("POST", "sync/plan"), ("POST", "sync"), ("GET", "sync/progress")):
        assert comfy.http.request(method, f"/comfy_apps/{path}", json=body, auth=None).json()["needs_code"]
    assert comfy.http.post("/comfy_apps/sync", json=body | {"items": ["not-planned"]}).status_code == 409
    assert comfy.http.post("/comfy_apps/sync/plan", json={"lock_b64": b64(b"[]")}).status_code == 400

    comfy.store.set_disabled(writer, True)
    seen = Mcp(comfy, tmp_path).call("get_lock")
    assert [app["id"] for app in seen["lock"]["apps"]] == [plain] and "writer" not in json.dumps(seen)
