"""A first day with the tab."""

import json
import re
import uuid

import pytest
from playwright.sync_api import expect

from registry.local.store.folder import read_app
from tests.support import builders
from tests.support.builders import node, picture
from tests.support.canvas import graph, on_canvas
from tests.support.comfyui import painter, saved_workflow
from tests.support.processes import comfy_apps
from tests.support.tab import answer, fetched, look, open_tab, press, run, shown_picture

pytestmark = pytest.mark.parametrize("comfy_server", [pytest.param("real", marks=pytest.mark.comfyui)], indirect=True)


def test_create_run_publish_delete_find_install_and_run_again(comfy, page):
    name = f"<b>Card</b> {uuid.uuid4().hex[:6]}"
    page.evaluate("workflow => app.loadGraphData(workflow)", saved_workflow())
    tab = open_tab(page)
    look(page, "empty")
    press(tab, "Create from the open workflow")
    expect(tab.locator("fieldset :checked")).to_have_count(2)
    tab.get_by_label("Name", exact=True).fill(name)
    tab.get_by_label("Picture").set_input_files({"name": "t.png", "mimeType": "image/png", "buffer": picture()})
    tab.get_by_text("More: 3").click()
    tab.get_by_label("height").check()
    expect(tab).to_contain_text("no protection")
    look(page, "create")
    press(tab, "Create app")

    expect(tab.get_by_role("heading", level=2)).to_have_text(name)
    tab.get_by_label("height").fill("48")
    assert shown_picture(run(tab), comfy) == ((96, 48), (255, 255, 0))
    look(page, "run")
    press(tab, "Publish")
    tab.get_by_label("Your name").fill("Ada")
    look(page, "publish")
    press(tab, "Publish now")
    expect(tab).to_contain_text("version 1")
    link = tab.get_by_role("link", name="Open its page").get_attribute("href")
    expect(tab).to_contain_text("It is published as version 1.")
    press(tab, "Close")
    for height in ("32", "40"):
        tab.get_by_label("height").fill(height)
        press(run(tab), "Publish as an example")
        expect(tab).to_contain_text("It is now an example")
    press(tab, "Examples")
    press(tab, "Move to the front")
    expect(tab.locator(".example img").first).to_have_js_property("naturalHeight", 40)
    look(page, "examples")
    tab.get_by_role("button", name="Remove").first.click()
    answer(page)
    expect(tab.locator(".example")).to_have_count(1)
    published = comfy.site.app(comfy.store.get(name).manifest["published"]["registryId"])
    assert ([example["height"] for example in published["examples"]], published["version"]) == ([32], 1)
    press(tab, "‹ Back")
    press(tab, "Delete")
    answer(page)
    expect(tab).to_contain_text("No apps yet")

    press(tab, "Explore")
    for sort in ("New", "Stars", "Trending"):
        press(tab, sort)
        expect(tab.locator(".chosen")).to_have_text(sort)
    tab.get_by_label("Task").select_option("text-to-image")
    tab.get_by_text("Will it run here?").click()
    tab.get_by_label("Ready on this ComfyUI").check()
    expect(tab.locator(".card", has_text=name)).to_be_visible()
    look(page, "explore")
    tab.get_by_label("Search apps").fill(name)
    expect(tab.locator("datalist option")).to_have_attribute("value", name)
    page.keyboard.press("Enter")
    expect(tab.locator(".chosen")).to_have_text("Best match")
    tab.locator(".card").first.click()
    press(tab, "Cancel")
    for pasted, told in (
        (link.replace("/apps/", "/other/apps/"), "not on the import allowlist"),
        (link, "Install this app?"),
    ):
        tab.get_by_label("Search apps").fill(pasted)
        page.keyboard.press("Enter")
        expect(tab).to_contain_text(told)
    assert comfy.store.apps() == []
    expect(tab.locator(".example img")).to_have_js_property("naturalHeight", 32)
    expect(tab.get_by_role("button", name="Text to image")).to_be_visible()
    press(tab, "Star ☆ 0")
    expect(tab.get_by_role("button", name="Star", pressed=True)).to_have_text("Star ★ 1")
    look(page, "listing")
    press(tab, "Install")
    tab.get_by_label("color").fill("0")
    assert shown_picture(run(tab), comfy) == ((96, 64), (255, 255, 255))
    assert comfy.site.app(comfy.store.get(name).id).items() >= {"runs": 1, "stars": 1}.items()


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
    expect(tab.locator(".result")).to_contain_text("Cancelled")
    tab.get_by_label("A toggle").check()
    press(tab, "Run")
    expect(tab.get_by_role("alert")).to_contain_text("on purpose")
    tab.get_by_label("A toggle").uncheck()
    tab.get_by_label("A number").fill("0")
    expect(run(tab).locator("pre")).to_have_text("xl/a.safetensors 猫")
    images = [fetched(image, comfy) for image in tab.locator(".result img").all()]
    assert {image.convert("RGB").getpixel((0, 0)) for image in images} == {(0, 0, 255), (0, 128, 128)}

    press(tab, "Disable for agents")
    press(tab, "Hide workflow")
    expect(page.get_by_role("dialog")).to_contain_text("no protection")
    answer(page)
    expect(tab).to_contain_text("The workflow is hidden")
    assert comfy.store.get(app.id).disabled and not (app.path / "workflow.json").exists()

    (folder := comfy.base / "user/default/workflows").mkdir(parents=True, exist_ok=True)
    for file, title in (("card.json", "Colour card"), ("sketch.json", None)):
        (folder / file).write_text(json.dumps(saved_workflow(title)))
    press(tab, "My apps")
    for action, report in (("Extract all", "created"), ("Refresh all", "unchanged")):
        press(tab, action)
        expect(tab.get_by_role("status")).to_contain_text(report)
    look(page, "my-apps")

    deps = {"models": [{"name": "b.safetensors", "directory": "vae", "url": "https://example.com/b"}]}
    deps["customNodes"] = [{"pack": "comfyui-kjnodes", "version": "1.1.0"}]
    comfy.site.publish(
        "Needy", prompt={"1": node("Mystery", model="xl/a.safetensors")}, deps=deps, description="Needs a lot."
    )
    press(tab, "Explore", "New")  # the apps that other tests have run can fill the first page of Trending
    tab.locator(".card", has_text="Needy").click()
    expect(tab.locator(".list span")).to_have_text(["missing", "here", "missing", "missing"])
    look(page, "install")
    press(tab, "Settings")
    expect(tab.get_by_label("MCP address")).to_have_value(f"{comfy.url}/app-mcp")
    expect(tab.get_by_label("Registry")).to_have_value(comfy.site.url)
    look(page, "settings")
    page.evaluate("app.extensionManager.command.execute('Comfy.ShowSettingsDialog')")
    page.get_by_role("dialog").get_by_text("App Shelf", exact=True).first.click()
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
    seed, fresh = tab.get_by_label("Seed", exact=True), tab.get_by_label("A new seed")
    expect(tab.get_by_role("textbox", name="text")).to_have_value("a {kite|kite}")
    expect(fresh).to_be_checked()
    run(tab).get_by_text("Values used").click()
    expect(tab.locator(".result dd", has_text="a kite")).to_be_visible()
    expect(seed).not_to_have_value("7")
    seed.fill("7")
    expect(fresh).not_to_be_checked()
    with page.expect_response("**/run") as queued:
        press(tab, "Run")
    assert queued.value.json()["values"]["2.seed"] == 7


def test_a_partner_node_gets_the_pages_login_and_rare_settings_are_folded_away(comfy, page):
    nodes = {"1": node("Partner", text="x"), "2": node("PreviewAny", source=["1", 0])}
    form = {"inputs": [{"nodeId": 1, "widget": "text", "label": "Rare", "advanced": True}]}
    comfy.store.add(builders.bundle("Paid", nodes=nodes, appMode=form))
    tab = open_tab(page)
    tab.locator(".card").click()
    expect(tab).to_contain_text("spends credits")
    expect(tab.get_by_label("Rare")).to_be_hidden()
    tab.get_by_text("Advanced").click()
    tab.get_by_label("Rare").fill(text := uuid.uuid4().hex)
    press(tab, "Run")
    expect(tab.get_by_role("alert")).to_contain_text("sign in on ComfyUI's page")
    # Signing in would contact Comfy, so the frontend's own store is told the token. The canvas then sends it too.
    page.evaluate("""() => {
        const auth = document.getElementById("vue-app").__vue_app__.config.globalProperties.$pinia._s.get("auth");
        auth.getAuthToken = async () => "other-token";
        auth[auth.getWorkspaceAuthToken ? "getWorkspaceAuthToken" : "getAuthToken"] = async () => "mine-token";
    }""")
    with page.expect_request("**/api/prompt") as from_canvas:
        page.evaluate("app.queuePrompt(0)")
    assert from_canvas.value.post_data_json["extra_data"]["auth_token_comfy_org"] == "mine-token"
    press(tab, "Run")
    expect(tab.locator(".result pre")).to_have_text(f"{text} paid by mine")
    tab.get_by_label("Times").fill("3")
    for reply, runs in (("Cancel", 1), ("Confirm", 3)):
        press(tab, "Run")
        expect(page.get_by_role("dialog")).to_contain_text("Runs in this batch: 3")
        answer(page, reply)
        expect(tab.locator(".result pre")).to_have_count(runs)


def test_an_update_is_marked_asked_about_and_can_be_undone(comfy, page):
    name = f"Later {uuid.uuid4().hex[:6]}"
    app_id = comfy.site.publish(name, prompt=painter(), app_mode={})["id"]
    comfy_apps("install", app_id, "--yes", "--apps-dir", comfy.store.root, "--registry", comfy.site.url)
    needy = painter() | {"8": node("VAELoader", vae_name="absent.safetensors")}
    comfy.site.publish(name, id=app_id, prompt=needy, app_mode={}, changelog="<b>Sharper</b>")
    tab = open_tab(page)
    tab.locator(".card", has_text="Version 2 is out").click()
    press(tab, "See the versions")
    for told in ("Version 2: <b>Sharper</b>", "Modeladdedvae/absent.safetensors"):
        expect(tab).to_contain_text(told)
    look(page, "update")
    assert comfy.store.get(app_id).version == 1
    press(tab, "Install version 2")
    expect(tab).to_contain_text("Updated to version 2")
    press(tab, "Versions", "Version 1", "Install version 1")
    expect(tab).to_contain_text("version 1 · pinned")
    assert (comfy.store.get(app_id).version, comfy.store.get(app_id).pinned) == (1, True)
    expect(tab.get_by_role("button", name=re.compile("Publish|Edit|Hide"))).to_have_count(0)
    press(tab, "Open on the canvas")
    page.wait_for_function("app.graph.nodes.map(node => node.type).join() === 'CLIPTextEncode'")
    assert page.evaluate("app.graph.serialize().extra.comfy_apps_based_on") == {"id": app_id, "version": 1}


def test_an_app_that_lacks_many_models_keeps_its_way_to_them_in_view(comfy, page):
    names = [f"wan2.2_i2v_high_noise_14B_fp8_scaled_part_{number}.safetensors" for number in range(8)]
    models = [{"name": name, "directory": "diffusion_models"} for name in names]
    comfy.store.add(builders.bundle(deps={"models": models}))
    (tab := open_tab(page)).locator(".card").click()
    expect(tab).to_contain_text(f"This ComfyUI lacks {names[0]}, {names[1]} and 6 more.")
    expect(tab.get_by_role("button", name="Set up")).to_be_in_viewport()
    press(tab, "Set up")
    expect(tab.locator(".list li > b")).to_have_text(names)


def test_the_question_calls_only_a_model_that_is_here_here_and_a_star_shows_in_the_list(comfy, page):
    names = {"xl/a.safetensors": "here", "absent.safetensors": "missing", "idle.safetensors": "not needed"}
    nodes = {str(number): node("ModelName", ckpt_name=name) for number, name in enumerate(names, 1)}
    nodes |= {"8": node("PreviewAny", source=["1", 0]), "9": node("PreviewAny", source=["2", 0])}
    comfy.site.publish(name := f"models{uuid.uuid4().hex[:8]}", prompt=nodes, appMode={"inputs": []})
    press(tab := open_tab(page), "Explore")
    tab.get_by_label("Search apps").fill(name)
    page.keyboard.press("Enter")
    expect(tab.locator(".chosen")).to_have_text("Best match")
    tab.locator(".card").click()
    for model, mark in names.items():
        expect(tab.locator(".list li", has_text=model).locator("span")).to_have_text(mark)
    press(tab, "Star ☆ 0")
    expect(tab.get_by_role("button", name="Star ★ 1")).to_be_visible()
    press(tab, "Cancel")
    expect(tab.locator(".card")).to_contain_text("★ 1")


def test_a_long_refusal_is_shown_from_its_start(comfy, page):
    nodes = {str(number): node(f"A node of a pack that is not here {number}") for number in range(100, 140)}
    comfy.store.add(builders.bundle(nodes=nodes))
    (tab := open_tab(page)).locator(".card").click()
    press(tab, "Run")
    expect(tab.locator(".notices")).to_contain_text("nothing was queued")
    expect(tab.locator(".notices").get_by_label("Close")).to_be_in_viewport()
