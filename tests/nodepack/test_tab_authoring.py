"""A second day with the tab: an app and its workflow change."""

import json
import uuid

import pytest
from playwright.sync_api import expect

from tests.support.builders import node, picture
from tests.support.comfyui import saved_workflow
from tests.support.tab import answer, look, open_tab, press, reloaded, run, save_workflow, set_on_canvas, shown_picture

pytestmark = pytest.mark.parametrize("comfy_server", [pytest.param("real", marks=pytest.mark.comfyui)], indirect=True)


def created(page, name, title=None):
    page.evaluate("workflow => app.loadGraphData(workflow)", saved_workflow(title))
    save_workflow(page, "card")
    press(tab := open_tab(page), "Create from the open workflow")
    tab.get_by_label("Name", exact=True).fill(name)
    return tab


def colour_of(bundle):
    return bundle["prompt"]["1"]["inputs"]["color"]


def test_the_canvas_gets_into_create_refresh_and_publish_and_choices_stay(comfy, page):
    tab = created(page, name := f"Own {uuid.uuid4().hex[:6]}", "Title")
    tab.get_by_label("width").uncheck()
    set_on_canvas(page, 1, "color", 1)
    press(tab, "Create app")
    expect(tab.get_by_label("color")).to_have_value("1")
    expect(tab).to_contain_text("It follows card.json. That has not changed.")
    save_workflow(page, None)

    set_on_canvas(page, 1, "color", 2)
    expect(tab).to_contain_text("That has changed.")
    look(page, "changed")
    press(tab, "Bring up to date")
    expect(tab.get_by_label("color")).to_have_value("2")
    expect(tab.get_by_label("width")).to_have_count(0)
    press(tab, "Publish", "Publish now")
    expect(tab).to_contain_text("It is published as version 1.")
    press(tab, "Close", "Publish an update")
    set_on_canvas(page, 1, "color", 3)
    expect(tab.get_by_label("Bring the app up to date first")).to_be_visible()
    look(page, "publish-update")
    press(tab, "Publish now")
    expect(tab).to_contain_text("It is published as version 2.")
    assert colour_of(comfy.site.bundle(app_id := comfy.store.get(name).id)) == 3

    set_on_canvas(page, 1, "color", 4)
    page.evaluate("app.extensionManager.command.execute('Comfy.NewBlankWorkflow')")
    expect(tab).to_contain_text("open with changes that are not saved")
    press(tab, "Close", "Bring up to date")
    expect(tab.get_by_role("alert")).to_contain_text("Save it")
    press(tab, "Open on the canvas")
    expect(tab).to_contain_text("That has changed.")
    save_workflow(page, None)
    page.evaluate(
        "(store => store.renameWorkflow(store.activeWorkflow, 'workflows/新.json'))(app.extensionManager.workflow)"
    )
    press(tab, "My apps", "Extract all")
    expect(tab.get_by_role("status")).to_contain_text("may be the workflow of")
    press(tab, "Refresh all")
    expect(tab.get_by_role("status")).to_contain_text("open the app to choose")
    press(tab, "Create from the open workflow")
    look(page, "create-again")
    press(tab, f"Bring “{name}” up to date")
    expect(tab).to_contain_text("It follows 新.json. That has not changed.")
    expect(tab).to_contain_text("It has changed since version 2 was published.")
    expect(tab.get_by_label("color")).to_have_value("4")
    assert [app.id for app in comfy.store.apps()] == [app_id]


def test_hiding_offers_to_publish_and_an_old_name_overwrites_nothing_unasked(comfy, page):
    press(tab := created(page, name := f"Once {uuid.uuid4().hex[:6]}"), "Create app", "Publish", "Publish now")
    expect(tab).to_contain_text("It is published as version 1.")
    first = comfy.store.get(name).id
    press(tab, "Close", "Hide workflow")
    answer(page)
    expect(tab).to_contain_text("The registry still gives out its workflow.")
    look(page, "hidden")
    press(tab, "Publish it hidden", "Publish now")
    expect(tab).to_contain_text("It is published as version 2.")
    assert "workflow" not in comfy.site.bundle(first)
    press(tab, "Close", "My apps", "Create from the open workflow")
    tab.get_by_label("Name", exact=True).fill(name)
    press(tab, "Create a second app")
    expect(tab.get_by_role("alert")).to_contain_text("already have an app called")
    comfy.store.remove(first)
    press(tab, "Create a second app", "Publish")
    expect(tab).to_contain_text("Is this its next version?")
    look(page, "namesake")
    press(tab, "Publish a new app", "Publish now")
    expect(tab).to_contain_text("It is published as version 1.")
    assert comfy.site.app(first).items() >= {"version": 2, "hide_workflow": True}.items()


def test_the_editor_previews_each_change_and_keeps_it_through_a_reload(comfy, page):
    press(tab := created(page, "Card"), "Create app", "Edit the form")
    preview = tab.get_by_role("region", name="Preview")
    tab.get_by_label("Name", exact=True).fill("Открытка")
    tab.get_by_label("Another input").select_option("1.height")
    press(tab, "Add")
    height = tab.locator(".input-editor[open]")
    for label, typed in {"Label": "Tall", "Help text": "In pixels", "Default": "24", "Minimum": "30"}.items():
        height.get_by_label(label).fill(typed)
    press(height, "Move up", "Move up")
    expect(preview.locator(".field").first).to_have_text("TallIn pixels")
    expect(preview.get_by_label("Tall")).to_have_value("24")
    look(page, "editor")
    press(reloaded(page), "Save")
    expect(tab.get_by_role("alert")).to_contain_text("“Tall” must be at least 30")
    tab.locator(".input-editor summary").first.click()
    height.get_by_label("Minimum").fill("16")
    press(tab, "Save")
    expect(tab.get_by_role("heading", level=2)).to_have_text("Открытка")
    assert shown_picture(run(tab), comfy)[0] == (96, 24)
    saved = json.loads((comfy.store.get("Открытка").path / "manifest.json").read_text())["appMode"]["inputs"][0]
    assert saved.items() >= {"label": "Tall", "help": "In pixels", "default": 24, "min": 16}.items()


def change_canvas(page, script):
    page.evaluate(
        f"() => {{ {script}; app.extensionManager.workflow.activeWorkflow.changeTracker.captureCanvasState() }}"
    )


def test_another_workflow_of_the_same_template_is_asked_about_and_can_be_undone(comfy, page):
    press(tab := created(page, "Mine", "Title"), "Create app")
    expect(tab).to_contain_text("It follows card.json.")
    folder = comfy.base / "user/default/workflows"
    other = json.loads((folder / "card.json").read_text())
    next(saved for saved in other["nodes"] if saved["id"] == 1)["widgets_values"][3] = 77
    (folder / "other.json").write_text(json.dumps(other))
    (folder / "card.json").unlink()
    page.evaluate("app.extensionManager.command.execute('Comfy.NewBlankWorkflow')")
    for action, told in (("Refresh all", "open the app to choose"), ("Extract all", "may be the workflow of")):
        press(tab, "My apps", action)
        expect(tab.get_by_role("status")).to_contain_text(told)
    tab.locator(".card").click()
    expect(tab.get_by_label("color")).to_have_value("255")
    expect(tab).to_contain_text("Is one of these its workflow now?")
    look(page, "lookalike")
    for action, colour in (("Follow other.json", "77"), ("Undo the last update", "255")):
        press(tab, action)
        answer(page)
        expect(tab.get_by_label("color")).to_have_value(colour)


def test_edits_are_shown_while_they_override_and_come_back_after_a_bypass(comfy, page):
    press(tab := created(page, "Card"), "Create app", "Edit the form")
    tab.locator(".input-editor summary").first.click()
    for label, typed in {"Label": "Wide", "Default": "24"}.items():
        tab.locator(".input-editor[open]").get_by_label(label).fill(typed)
    press(tab, "Save")
    set_on_canvas(page, 1, "width", 48)
    press(tab, "Bring up to date")
    expect(tab).to_contain_text("“Wide” starts at “24”, as you set it. The workflow has “48”.")
    look(page, "override")
    for mode, fields in ((4, 0), (0, 1)):
        change_canvas(page, f"app.graph.getNodeById(1).mode = {mode}")
        press(tab, "Bring up to date")
        expect(tab).to_contain_text("That has not changed.")
        expect(tab.get_by_label("Wide")).to_have_count(fields)
    expect(tab.get_by_label("Wide")).to_have_value("24")
    press(tab, "Use the workflow’s value")
    expect(tab.get_by_label("Wide")).to_have_value("48")

    change_canvas(
        page,
        "const saver = LiteGraph.createNode('SaveImage'); app.graph.add(saver);"
        "app.graph.getNodeById(1).connect(0, saver, 0)",
    )
    press(tab, "Bring up to date")
    expect(tab).to_contain_text("That has not changed.")
    expect(run(tab).locator("img")).to_have_count(2)
    change_canvas(page, "app.graph.findNodesByType('SaveImage').forEach(saver => saver.mode = 4)")
    press(tab, "My apps", "Create from the open workflow")
    expect(tab.get_by_role("alert")).to_contain_text("has no output")


def test_an_update_takes_the_unsaved_canvas_and_keeps_links_tasks_and_samples_until_told(comfy, page):
    (comfy.base / "input/mine.png").write_bytes(picture())
    prompt = {
        "1": node("EmptyImage", width=8, height=8, batch_size=1, color=1),
        "3": node("LoadImage", image="mine.png"),
    }
    prompt |= {
        "2": node("SaveImage", images=["1", 0], filename_prefix="a"),
        "4": node("ModelName", ckpt_name="xl/a.safetensors"),
    }
    page.evaluate(
        "async prompt => { await app.refreshComboInNodes(); await app.loadApiJson(prompt, 'api.json') }", prompt
    )
    press(tab := open_tab(page), "Create from the open workflow")
    tab.get_by_label("Name", exact=True).fill(name := f"Api {uuid.uuid4().hex[:6]}")
    press(tab, "Create app", "Publish")
    links = [f"https://huggingface.co/a/b/resolve/main/{file}.safetensors" for file in ("a", "more")]
    tab.get_by_label("Link to xl/a.safetensors").fill(links[0])
    tab.get_by_text("Add a model that no input names").click()
    tab.get_by_label("Folder and file").fill("loras/more.safetensors")
    tab.get_by_label("Its link").fill(links[1])
    tab.get_by_text("Tasks: Found by the registry").click()
    tab.get_by_label("Upscale", exact=True).check()
    (samples := tab.get_by_label("Let anyone have the input files")).check()
    press(tab, "Publish now")
    expect(tab).to_contain_text("It is published as version 1.")
    app_id = comfy.store.get(name).id
    [sample] = comfy.site.bundle(app_id)["manifest"]["deps"]["samples"]

    def published():
        bundle = comfy.site.bundle(app_id)
        is_public = comfy.site.get(f"/v1/apps/{app_id}/samples/{sample['sha256']}").is_success
        urls = [model.get("url") for model in bundle["manifest"]["deps"]["models"]]
        return colour_of(bundle), urls, comfy.site.app(app_id)["tasks"], is_public

    set_on_canvas(page, 1, "color", 2)
    press(tab, "Close", "Publish an update")
    expect(samples).to_be_checked()
    look(page, "publish-kept")
    press(tab, "Publish now")
    expect(tab).to_contain_text("It is published as version 2.")
    assert published() == (2, links, ["upscale"], True)
    press(tab, "Close", "Publish an update")
    samples.uncheck()
    tab.get_by_label("Link to loras/more.safetensors").fill("")
    press(tab, "Publish now")
    expect(tab).to_contain_text("It is published as version 3.")
    assert published() == (2, links[:1], ["upscale"], False)

    set_on_canvas(page, 1, "color", 3)
    page.wait_for_timeout(1500)  # ComfyUI keeps its draft of the canvas a moment later
    press(reloaded(page), "Publish an update")
    expect(tab.get_by_role("button", name="Follow this canvas")).to_be_visible()
