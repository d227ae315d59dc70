"""A picture is masked and run in the tab, with a mouse and with a finger."""

import pytest
from playwright.sync_api import expect

from tests.support.masks import add_filler, filled_quarters, turned_photo, with_hole
from tests.support.tab import SMALL_SCREEN, look, open_tab, press, reloaded, run

pytestmark = pytest.mark.parametrize("comfy_server", [pytest.param("real", marks=pytest.mark.comfyui)], indirect=True)

LARGE = (2400, 1800)  # more than the painter's sheet
# Strokes through the middles of the quarters, in shares of the sheet.
TOP_LEFT = [(0.15, 0.25), (0.35, 0.25)]
TOP_RIGHT = [(0.65, 0.25), (0.85, 0.25)]
BOTTOM_LEFT = [(0.15, 0.75), (0.35, 0.75)]
BOTTOM_RIGHT = [(0.65, 0.75), (0.85, 0.75)]


def on_screen(painter, stroke):
    box = painter.locator("canvas").bounding_box()
    return [(box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in stroke]


def drag(painter, stroke):
    start, end = on_screen(painter, stroke)
    mouse = painter.page.mouse
    mouse.move(*start)
    mouse.down()
    mouse.move(*end)
    mouse.up()


def swipe(devtools, painter, stroke):
    (x, y), (end_x, _) = on_screen(painter, stroke)
    devtools.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [{"x": x, "y": y}]})
    for step in range(1, 5):
        point = {"x": x + (end_x - x) * step / 4, "y": y}
        devtools.send("Input.dispatchTouchEvent", {"type": "touchMove", "touchPoints": [point]})
    devtools.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def choose(tab, name, content):
    tab.get_by_label("Upload for photo").set_input_files({"name": name, "mimeType": "image/png", "buffer": content})
    expect(tab.locator('[data-field="1.image"] select')).to_have_value(name)


def open_painter(tab, label):
    press(tab, label)
    painter = tab.get_by_role("dialog", name="Mask for photo")
    expect(painter).to_be_visible()
    return painter


def output_of(card, comfy):
    return comfy.http.get(card.locator("img").get_attribute("src"), follow_redirects=True).content


def test_a_mask_is_painted_kept_and_run(comfy, page):
    add_filler(comfy)
    (tab := open_tab(page)).locator(".card").click()
    press(tab, "Paint the mask")
    expect(tab).to_contain_text("Choose a file for “photo”.")
    choose(tab, "phone.jpg", turned_photo(LARGE))
    press(tab, "Run")
    expect(tab).to_contain_text("“photo” needs a mask: paint over what should change.")
    expect(tab.get_by_role("button", name="Paint the mask")).to_be_focused()

    page.evaluate("""() => {
        app.graph.add(LiteGraph.createNode("EmptyImage"));
        const tracker = app.extensionManager.workflow.activeWorkflow.changeTracker;
        (tracker.captureCanvasState ?? tracker.checkState).call(tracker);
    }""")
    nodes_on_canvas = page.evaluate("app.graph.nodes.length")
    painter = open_painter(tab, "Paint the mask")
    press(painter, "Use the mask")
    expect(painter).to_contain_text("Nothing is painted yet.")
    for stroke in (TOP_LEFT, TOP_RIGHT, BOTTOM_LEFT):
        drag(painter, stroke)
    press(painter, "Undo")
    drag(painter, BOTTOM_RIGHT)
    page.keyboard.press("Control+z")
    look(page, "painter")
    press(painter, "Eraser")
    painter.get_by_label("Brush size").fill("20")
    drag(painter, [(x, y + 0.08) for x, y in TOP_LEFT])  # only the larger brush reaches the stroke from there
    page.route("**/upload/image", lambda route: route.abort(), times=1)
    press(painter, "Use the mask")
    expect(painter).to_contain_text("ComfyUI did not take the file")
    press(painter, "Use the mask")
    assert filled_quarters(output_of(run(tab), comfy), LARGE) == ["top right"]
    assert page.evaluate("app.graph.nodes.length") == nodes_on_canvas
    tab.get_by_role("button", name="Edit the mask").scroll_into_view_if_needed()
    look(page, "masked")

    tab = reloaded(page)
    expect(tab.get_by_role("button", name="Edit the mask")).to_be_visible()
    choose(tab, "holed.png", with_hole("bottom left"))  # the mask was the other picture's
    card = run(tab, lambda tab: press(tab, "Run again"))
    assert filled_quarters(output_of(card, comfy), LARGE) == ["top right"]

    painter = open_painter(tab, "Paint the mask")
    page.set_viewport_size({"width": 390, "height": 700})
    devtools = page.context.new_cdp_session(page)
    devtools.send("Emulation.setTouchEmulationEnabled", {"enabled": True})
    painter.get_by_label("Brush size").fill("15")
    swipe(devtools, painter, TOP_LEFT)
    look(page, "painter-on-a-phone")
    press(painter, "Use the mask")
    page.set_viewport_size(SMALL_SCREEN)
    assert filled_quarters(output_of(run(tab), comfy)) == ["top left", "bottom left"]
    painter = open_painter(tab, "Edit the mask")
    press(painter, "Clear")
    swipe(devtools, painter, BOTTOM_RIGHT)
    press(painter, "Use the mask")
    assert filled_quarters(output_of(run(tab), comfy)) == ["bottom right"]
