"""The Apps tab in real Chromium, in the real ComfyUI."""

import json
import os
import uuid

import pytest
from playwright.sync_api import expect

from registry.local.store.folder import read_app
from tests.support import builders
from tests.support.browser import SIZES, chromium, serious_findings
from tests.support.builders import node, opened, picture
from tests.support.canvas import graph, on_canvas
from tests.support.comfyui import painter, saved_workflow
from tests.support.processes import comfy_apps

pytestmark = pytest.mark.parametrize("comfy_server", [pytest.param("real", marks=pytest.mark.comfyui)], indirect=True)
expect.set_options(timeout=30_000)


@pytest.fixture
def page(comfy):
    comfy.http.post("/settings", json={"Comfy.TutorialCompleted": True})
    with chromium() as browser:
        page, errors = browser.new_page(viewport=SIZES["desktop"]), []
        page.on("pageerror", lambda error: "comfy-apps" in (error.stack or "") and errors.append(error))
        page.goto(comfy.url)
        page.wait_for_function("window.app?.extensionManager?.workflow?.activeWorkflow", timeout=120_000)
        yield page
        assert errors == []


def open_tab(page):
    page.locator(".comfy-apps-tab-button").click()
    return page.locator(".comfy-apps.tab")


def look(page, name):
    """Checks the view, and keeps a picture of it in the folder that SCREENSHOTS names, if any."""
    expect(page.locator(".comfy-apps .view")).to_have_attribute("aria-busy", "false")
    assert serious_findings(page, ".comfy-apps") == []
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/tab-{name}.png")


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def run_and_fetch(tab, comfy):
    press(tab, "Run")
    image = opened(comfy.http.get(tab.locator(".result img").get_attribute("src")).content)
    return image.size, image.convert("RGB").getpixel((0, 0))


def test_create_run_publish_delete_find_install_and_run_again(comfy, page):
    name = f"<b>Card</b> {uuid.uuid4().hex[:6]}"
    page.evaluate("workflow => app.loadGraphData(workflow)", saved_workflow())
    tab = open_tab(page)
    look(page, "empty")
    press(tab, "Create from the open workflow")
    expect(tab.locator("fieldset :checked")).to_have_count(2)
    tab.get_by_label("Name", exact=True).fill(name)
    tab.get_by_label("Thumbnail").set_input_files({"name": "t.png", "mimeType": "image/png", "buffer": picture()})
    tab.get_by_text("3 more").click()
    tab.get_by_label("height").check()
    expect(tab).to_contain_text("no protection")
    look(page, "create")
    press(tab, "Create app")

    expect(tab.get_by_role("heading", level=2)).to_have_text(name)
    tab.get_by_label("height").fill("48")
    assert run_and_fetch(tab, comfy) == ((96, 48), (255, 255, 0))
    look(page, "run")
    press(tab, "Publish")
    tab.get_by_label("Your name").fill("Ada")
    look(page, "publish")
    press(tab, "Publish now")
    expect(tab).to_contain_text("version 1")
    press(tab, "Delete")
    page.get_by_role("dialog").get_by_role("button", name="Confirm").click()
    expect(tab).to_contain_text("No apps yet")

    press(tab, "Explore")
    for sort in ("New", "Stars", "Trending"):
        press(tab, sort)
        expect(tab.locator(".chosen")).to_have_text(sort)
    look(page, "explore")
    tab.get_by_role("searchbox").fill(name)
    page.keyboard.press("Enter")
    expect(tab.locator(".chosen")).to_have_text("Best match")
    tab.locator(".card").click()
    expect(tab).to_contain_text("Install this app?")
    assert comfy.store.apps() == []
    press(tab, "Install")
    tab.get_by_label("color").fill("0")
    assert run_and_fetch(tab, comfy) == ((96, 64), (255, 255, 255))
    assert comfy.site.app(comfy.store.get(name).id)["runs"] == 1


def test_every_kind_of_input_progress_and_the_other_views(comfy, page):
    nodes = painter() | {
        "4": node("LoadImage", image="absent.png"),
        "5": node("ImageScale", image=["4", 0], upscale_method="area", width=8, height=8, crop="disabled"),
        "6": node("SaveImage", images=["5", 0], filename_prefix="scaled"),
        "7": node("ModelName", ckpt_name="xl\\a.safetensors"),
        "8": node("StringConcatenate", string_a=["7", 0], string_b="x", delimiter=" "),
        "9": node("PreviewAny", source=["8", 0]),
    }
    kinds = [(8, "string_b", "text"), (2, "steps", "number"), (5, "upscale_method", "combo"), (2, "crash", "toggle")]
    kinds += [(4, "image", "image"), (7, "ckpt_name", "model"), (2, "seed", "seed"), (1, "color", "color")]
    form = {
        "inputs": [{"nodeId": n, "widget": widget, "label": f"A {kind}", "kind": kind} for n, widget, kind in kinds]
    }
    app = comfy.store.add(builders.bundle("Все виды 输入", nodes=nodes, appMode=form))
    tab = open_tab(page)
    tab.locator(".card").click()
    tab.get_by_label("A text").fill("猫")
    tab.get_by_label("A combo").select_option("lanczos")
    tab.get_by_label("A color").fill("#0000ff")
    tab.get_by_label("A new seed").check()
    tab.get_by_label("Upload for A image").set_input_files(
        {"name": "我.png", "mimeType": "image/png", "buffer": picture()}
    )
    tab.get_by_label("A number").fill("900")
    press(tab, "Run")
    expect(tab.locator(".result")).to_contain_text("of 900")
    look(page, "progress")
    press(tab, "Cancel")
    expect(tab.get_by_role("alert")).to_contain_text("interrupted")
    tab.get_by_label("A toggle").check()
    press(tab, "Run")
    expect(tab.get_by_role("alert")).to_contain_text("on purpose")
    tab.get_by_label("A toggle").uncheck()
    tab.get_by_label("A number").fill("0")
    press(tab, "Run")
    expect(tab.locator(".result pre")).to_have_text("xl/a.safetensors 猫")
    images = [opened(comfy.http.get(image.get_attribute("src")).content) for image in tab.locator(".result img").all()]
    assert {image.convert("RGB").getpixel((0, 0)) for image in images} == {(0, 0, 255), (0, 128, 128)}

    press(tab, "Disable for agents")
    press(tab, "Hide workflow")
    expect(page.get_by_role("dialog")).to_contain_text("no protection")
    page.get_by_role("dialog").get_by_role("button", name="Confirm").click()
    expect(tab).to_contain_text("The workflow is hidden")
    assert comfy.store.get(app.id).disabled and not (app.path / "workflow.json").exists()

    (folder := comfy.base / "user/default/workflows").mkdir(parents=True, exist_ok=True)
    for file, title in (("card.json", "Colour card"), ("sketch.json", None)):
        (folder / file).write_text(json.dumps(saved_workflow(title)))
    press(tab, "My apps")
    for action, report in (("Extract all", "created"), ("Refresh all", "refreshed")):
        press(tab, action)
        expect(tab.get_by_role("status")).to_contain_text(report)
    look(page, "my-apps")

    deps = {"models": [{"name": "b.safetensors", "directory": "vae", "url": "https://example.com/b"}]}
    deps["customNodes"] = [{"pack": "comfyui-kjnodes", "version": "1.1.0"}]
    comfy.site.publish(
        "Needy", prompt={"1": node("Mystery", model="xl/a.safetensors")}, deps=deps, description="Needs a lot."
    )
    press(tab, "Explore")
    tab.locator(".card", has_text="Needy").click()
    expect(tab.locator(".list span")).to_have_text(["missing", "here", "missing", "missing"])
    look(page, "install")
    press(tab, "Settings")
    expect(tab.get_by_label("MCP address")).to_have_value(f"{comfy.url}/app-mcp")
    expect(tab.get_by_label("Registry")).to_have_value(comfy.site.url)
    look(page, "settings")
    page.evaluate("app.extensionManager.command.execute('Comfy.ShowSettingsDialog')")
    page.get_by_role("dialog").get_by_text("Apps", exact=True).first.click()
    expect(page.get_by_role("dialog")).to_contain_text("MCP is running")
    look(page, "settings-dialog")


def test_the_form_shows_the_seed_and_choice_of_each_run_and_a_typed_seed_stays(comfy, page, tmp_path):
    workflow = graph(
        on_canvas(1, "EmptyImage", [8, 8, 1, 0]),
        on_canvas(2, "Slow", [0, 7, "randomize", False], image=1),
        on_canvas(3, "SaveImage", ["seeded"], images=2),
        on_canvas(4, "Words", ["a {kite|kite}"]),
    )
    (source := tmp_path / "Kite.json").write_text(json.dumps(workflow))
    comfy_apps("pack", source, "--out", tmp_path / "app")
    comfy.store.add(read_app(tmp_path / "app").bundle())
    tab = open_tab(page)
    tab.locator(".card").click()
    seed, fresh = tab.get_by_label("seed", exact=True), tab.get_by_label("A new seed")
    expect(tab.get_by_role("textbox", name="text")).to_have_value("a {kite|kite}")
    expect(fresh).to_be_checked()
    press(tab, "Run")
    expect(tab.locator(".result")).to_contain_text("text was a kite")
    expect(seed).not_to_have_value("7")
    seed.fill("7")
    expect(fresh).not_to_be_checked()
    with page.expect_response("**/run") as queued:
        press(tab, "Run")
    assert queued.value.json()["values"]["2.seed"] == 7
