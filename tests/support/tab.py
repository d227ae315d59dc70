"""Drives the tab in real Chromium, in the real ComfyUI."""

import json
import os
from contextlib import contextmanager

from playwright.sync_api import expect

from .browser import chromium, serious_findings
from .builders import opened
from .comfyui import REAL_CODE

SMALL_SCREEN = {"width": 1280, "height": 720}
expect.set_options(timeout=30_000)


@contextmanager
def comfyui_page(comfy, has_code=True):
    comfy.http.post("/settings", json={"Comfy.TutorialCompleted": True, "Comfy.Locale": "en"})
    with chromium() as browser:
        page, errors = browser.new_page(viewport=SMALL_SCREEN), []
        page.on("pageerror", lambda error: "comfy-apps" in (error.stack or "") and errors.append(error.stack))
        page.on("dialog", lambda dialog: dialog.accept())  # ComfyUI's question before a reload
        load(page, comfy.url)
        if has_code:
            give_code(page)
        try:
            yield page
        finally:
            assert errors == [], errors


def give_code(page):
    """The browser becomes one that was given the code on an earlier day."""
    page.evaluate(
        "kept => localStorage.setItem(`comfy-apps/${app.api.user ?? ''}/code`, kept)", json.dumps({"code": REAL_CODE})
    )


def load(page, url):
    page.goto(url)
    page.wait_for_function("window.app?.extensionManager?.workflow?.activeWorkflow", timeout=120_000)


def tab_button(page):
    """Frontend 1.47 marks it with a class, and 1.62 with a test id."""
    return page.locator('.comfy-apps-tab-button, [data-testid="comfy-apps-tab-button"]')


def open_tab(page):
    tab_button(page).click()
    return settled(page.locator(".comfy-apps.tab"))


def reloaded(page):
    load(page, page.url.partition("#")[0])
    return open_tab(page)


def settled(tab):
    expect(tab.locator(".view")).to_have_attribute("aria-busy", "false")
    return tab


def look(page, name):
    """Checks the view, and keeps a picture of it in the folder that SCREENSHOTS names, if any."""
    view = settled(page.locator(".comfy-apps.tab")).locator(".view")
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/tab-{name}.png")
    findings = serious_findings(page, ".comfy-apps")
    assert findings == [], findings
    assert view.evaluate("view => view.scrollWidth <= view.clientWidth")


def press(scope, *names):
    for name in names:
        scope.get_by_role("button", name=name, exact=True).click()


def answer(page, name="Confirm"):
    page.get_by_role("dialog").get_by_role("button", name=name).click()
    expect(page.get_by_role("dialog")).to_have_count(0)


def run(tab, by=lambda tab: press(tab, "Run")):
    """Waits until the run that it starts has ended, and gives its card."""
    with tab.page.expect_response(lambda reply: reply.url.endswith(("/run", "/again"))) as queued:
        by(tab)
    card = tab.locator(f'.run[data-run="{queued.value.json()["prompt_id"]}"]')
    expect(card.get_by_role("button", name="Run again")).to_be_attached()
    return card


def fetched(image, comfy):
    return opened(comfy.http.get(image.get_attribute("src"), follow_redirects=True).content)


def shown_picture(scope, comfy):
    image = fetched(scope.locator("img"), comfy)
    return image.size, image.convert("RGB").getpixel((0, 0))


def save_workflow(page, name):
    page.evaluate("void app.extensionManager.command.execute('Comfy.SaveWorkflow')")
    if name:
        page.get_by_role("dialog").get_by_role("textbox").fill(name)
        answer(page)
    page.wait_for_function(
        "(open => open.isPersisted && !open.isModified)(app.extensionManager.workflow.activeWorkflow)"
    )


def set_on_canvas(page, node_id, widget, value):
    page.evaluate(
        """([id, name, value]) => {
            app.graph.getNodeById(id).widgets.find(widget => widget.name === name).value = value;
            app.extensionManager.workflow.activeWorkflow.changeTracker.captureCanvasState();
        }""",
        [node_id, widget, value],
    )
