"""Credit goes through a real ComfyUI: its canvas, its saved workflows and its outputs."""

import json
import subprocess
import sys
import uuid

import pytest
from playwright.sync_api import expect

from tests.support.comfyui import saved_workflow
from tests.support.site import ADMIN
from tests.support.tab import look, open_tab, press, save_workflow

pytestmark = pytest.mark.parametrize("comfy_server", [pytest.param("real", marks=pytest.mark.comfyui)], indirect=True)


def command(*arguments):
    """Playwright has an event loop running in this process, so a command gets its own."""
    line = [sys.executable, "-m", "registry.cli", *map(str, arguments)]
    result = subprocess.run(line, capture_output=True, text=True, stdin=subprocess.DEVNULL, check=False)
    assert result.returncode == 0, result.stderr
    return result


def test_what_is_made_of_an_installed_app_credits_it(comfy, page, tmp_path):
    creator = f"maker{uuid.uuid4().hex[:6]}"
    source = tmp_path / "Original.json"
    source.write_text(json.dumps(saved_workflow()))
    original = json.loads(command("publish", source, "--creator", creator, "--license", "MIT", "--json").stdout)
    credit = {"id": original["id"], "slug": original["slug"], "version": 1}
    comfy.site.ok(f"/v1/admin/creators/{creator}/vouch", headers=ADMIN)
    command("install", original["id"], "--yes")

    command("run", original["id"], "--out", tmp_path / "out")
    [picture] = (tmp_path / "out").rglob("*.png")
    published = command("publish", picture, "--name", "Of a picture", "--json")
    assert f"It is based on {original['slug']}@1, whose licence is: MIT" in published.stderr
    shown = command("show", json.loads(published.stdout)["id"]).stdout
    assert f"Based on {original['slug']}@1" in shown and f"from the verified creator {creator}" in shown

    tab = open_tab(page)
    tab.locator(".card").click()
    press(tab, "Open on the canvas")
    page.wait_for_function("app.extensionManager.workflow.activeWorkflow.activeState?.extra?.comfy_apps_based_on")
    save_workflow(page, "remix")
    press(tab, "My apps", "Create from the open workflow")
    tab.get_by_label("Name", exact=True).fill("Of the canvas")
    press(tab, "Create app", "Publish")
    expect(tab).to_contain_text(f"Based on {original['slug']}, version 1")
    expect(tab).to_contain_text("Its licence: MIT")
    look(page, "publish-credit")
    press(tab, "Publish now")
    expect(tab).to_contain_text("It is published as version 1.")
    assert comfy.site.app(comfy.store.get("Of the canvas").id)["based_on"] == credit

    press(tab, "Explore", "New")  # the apps that other tests have run can fill the first page of Trending
    expect(tab.locator(".card", has_text=creator).first).to_contain_text("Verified creator")
    tab.locator(".card", has_text="Of the canvas").click()
    press(tab, f"Based on {original['slug']}, version 1")
    expect(tab.get_by_role("heading", name="Original")).to_be_visible()
