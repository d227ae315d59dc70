"""A second day with the tab: runs, their history, and batches."""

import re

import pytest
from playwright.sync_api import expect

from tests.support import builders
from tests.support.builders import node, picture
from tests.support.comfyui import painter
from tests.support.processes import comfy_apps
from tests.support.tab import answer, look, open_tab, press, reloaded, run, settled, shown_picture, tab_button

pytestmark = pytest.mark.parametrize("comfy_server", [pytest.param("real", marks=pytest.mark.comfyui)], indirect=True)

_FIRST_PIXEL = """image => {
    const context = new OffscreenCanvas(1, 1).getContext("2d");
    context.drawImage(image, 0, 0);
    return [...context.getImageData(0, 0, 1, 1).data].slice(0, 3);
}"""


def test_a_run_and_the_typed_values_outlast_settings_a_reload_and_lost_polls(comfy, page):
    comfy.add_painter()
    (tab := open_tab(page)).locator(".card").click()
    tab.get_by_label("prefix").fill("мой")
    tab.get_by_label("steps").fill("9000")
    press(tab, "Run")
    expect(tab.locator(".result")).to_contain_text("of 9000")
    for leave in (lambda: press(tab, "Settings", "My apps"), lambda: reloaded(page)):
        leave()
        expect(tab.locator(".result")).to_contain_text("of 9000")
        expect(tab.get_by_label("prefix")).to_have_value("мой")
    page.route("**/comfy_apps/runs?*", lambda route: route.abort())
    expect(tab).to_contain_text("Still trying")
    comfy.http.post("/interrupt", json={})
    page.unroute("**/comfy_apps/runs?*")
    expect(tab.locator(".result")).to_contain_text("Cancelled")
    expect(tab).not_to_contain_text("Still trying")
    press(tab, "Reset to the defaults")
    expect(tab.get_by_label("prefix")).to_have_value("painted")

    for colour, expected in (("255", [0, 0, 255]), ("65280", [0, 255, 0])):
        for made in (comfy.base / "output").glob("painted_*"):
            made.unlink()
        tab.get_by_label("colour").fill(colour)
        expect(image := run(tab).get_by_role("img", name="painted_00001_.png")).to_have_js_property("naturalWidth", 8)
        assert image.evaluate(_FIRST_PIXEL) == expected
        expect(image).to_be_in_viewport()


def test_the_history_has_the_command_lines_runs_repeats_them_and_sends_an_output_on(comfy, page, tmp_path):
    comfy.add_inverter()
    comfy_apps("run", comfy.add_painter().id, "--set=colour=255", "--out", tmp_path)
    press(tab := open_tab(page), "History")
    again = run(tab, lambda tab: press(tab, "Run again"))
    assert shown_picture(again, comfy)[1] == (0, 0, 255)
    again.get_by_text("Values used").click()
    look(page, "history")
    press(again, "Send to an app")
    look(page, "send")
    press(tab, "Inverter: picture")
    assert shown_picture(run(tab), comfy)[1] == (255, 255, 0)
    press(tab, "Its runs", "Delete the run")
    answer(page)
    expect(tab).to_contain_text("No runs yet")
    tab.get_by_label("App", exact=True).select_option("")
    expect(tab.locator(".run")).to_have_count(2)


def test_several_files_or_a_count_make_a_batch(comfy, page):
    comfy.add_inverter()
    comfy.add_painter()
    (tab := open_tab(page)).locator(".card", has_text="Inverter").click()
    files = {"red.png": picture((8, 8), "red"), "bad.png": b"no picture", "синий.png": picture((8, 8), "blue")}
    tab.get_by_label("Upload for picture").set_input_files(
        [{"name": name, "mimeType": "image/png", "buffer": data} for name, data in files.items()]
    )
    expect(tab).to_contain_text("A run for each of these files")
    press(reloaded(page), "Run")
    expect(tab).to_contain_text("Batch: 2 of 3 done")
    expect(tab.locator(".run", has_text="Failed")).to_contain_text("bad")
    assert shown_picture(tab.locator(".run", has_text="синий"), comfy)[1] == (255, 255, 0)
    look(page, "batch")

    press(tab, "My apps")
    tab.locator(".card", has_text="Painter").click()
    tab.get_by_label("steps").fill("9000")
    tab.get_by_label("Times").fill("4")
    press(tab, "Run", "Cancel the batch")
    expect(tab.locator(".run", has_text="Cancelled")).to_have_count(4)
    assert comfy.jobs("pending") == []


def test_a_long_form_works_by_keyboard_and_its_answers_are_in_view(comfy, page):
    nodes = painter() | {str(number): node("Words", text=f"word {number}") for number in range(10, 40)}
    inputs = [{"nodeId": number, "widget": "text", "label": f"Word {number}"} for number in range(10, 40)]
    inputs[0] |= {"required": True, "help": "<i>What</i> to draw"}
    about = (
        "# Big\n\n**Bold** <lora:a:1> [site](https://example.com/) [bad](javascript:x) ![pic](https://example.com/a)"
    )
    comfy.store.add(builders.bundle("Long", nodes=nodes, appMode={"inputs": inputs}, description=about))
    (tab := open_tab(page)).locator(".card").focus()
    page.keyboard.press("Enter")
    expect(tab.locator(".description")).to_have_text("Big Bold <lora:a:1> site bad pic", use_inner_text=True)
    expect(tab.locator(".description strong")).to_have_text(["Big", "Bold"])
    expect(tab.locator(".description :is(a, img)")).to_have_text(["site"])
    expect(tab.get_by_role("button", name="Run", exact=True)).to_be_in_viewport()
    expect(first := tab.get_by_label("Word 10")).to_have_accessible_description("<i>What</i> to draw")
    for key in ("Tab", "Tab", "Tab", "Tab", "Tab", "Control+Enter"):
        page.keyboard.press(key)
    expect(tab.get_by_role("alert")).to_have_text("“Word 10” is required.✕")
    expect(first).to_be_focused()
    page.keyboard.type("new wave")  # each of these letters is a shortcut of ComfyUI's
    expect(run(tab, lambda _: page.keyboard.press("Control+Enter"))).to_be_in_viewport()
    assert comfy.jobs() == comfy.jobs("pending") == []
    page.route("**/outputs/*", lambda _: None)
    tab.get_by_role("button", name="Disable for agents").focus()
    page.keyboard.press("Space")
    expect(tab.get_by_text("Agents can no longer see")).to_be_in_viewport()
    expect(toggle := tab.get_by_role("button", name="Enable for agents")).to_be_focused()
    for _ in range(2):
        tab_button(page).click()
    page.unroute("**/outputs/*")  # the run's picture arrives late
    expect(tab.locator(".run img")).not_to_have_js_property("naturalWidth", 0)
    expect(toggle).to_be_in_viewport()
    press(tab, "‹ My apps")
    expect(settled(tab).locator(".card")).to_be_focused()


def test_the_tab_has_its_own_name_and_follows_comfyuis_language(comfy, page):
    translations = {"ru": {"name": "Художник", "description": "Рисует"}}
    comfy.store.add(builders.bundle("Painter", nodes=painter(), appMode={}, translations=translations))
    expect(tab_button(page)).to_have_accessible_name(re.compile("App Shelf"))
    (tab := open_tab(page)).locator(".card").click()
    for language, name, label in (("ru", "Художник", "Запустить"), ("zh", "Painter", "运行"), ("fr", "Painter", "Run")):
        page.evaluate("language => app.extensionManager.setting.set('Comfy.Locale', language)", language)
        expect(tab.get_by_role("button", name=label, exact=True)).to_be_visible()
        expect(tab.get_by_role("heading", level=2)).to_have_text(name)
        look(page, language)
