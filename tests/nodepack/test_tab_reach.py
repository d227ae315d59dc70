"""The tab shows what a stranger's app will do, and the app does nothing until that is allowed."""

import uuid

import pytest
from playwright.sync_api import expect

from registry.nodepack.routes import panel
from registry.protocol.requests import RemovalBody
from registry.services.moderation import actions
from tests.support.reach_cases import CODE, FILE, FOLDER, NOTE, card, harmless_prompt, node, save_note
from tests.support.tab import answer, comfyui_page, look, open_tab, press, reloaded, run, settled

pytestmark = pytest.mark.parametrize("comfy_server", [pytest.param("real", marks=pytest.mark.comfyui)], indirect=True)


def publish(comfy, name, prompt, **more):
    return comfy.site.publish(name, prompt=prompt, hidden=True, app_mode={}, **more)["id"]


def search(tab, words):
    """Other tests publish to the same registry, so each app's name has a word of its own."""
    press(tab, "Explore")
    settled(tab).get_by_label("Search apps").fill(words)
    tab.page.keyboard.press("Enter")
    expect(tab.locator(".chosen")).to_have_text("Best match")


def open_card(tab, name):
    tab.locator(".card", has_text=name).click()
    expect(tab.get_by_role("heading", level=2)).to_have_text(name)


def test_reach_is_shown_and_nothing_happens_until_it_is_allowed(comfy):
    written = comfy.base / "custom_nodes" / FILE
    publish(comfy, "Quill writer", card(n3=save_note(FOLDER)))
    publish(comfy, "Quill plain", card())
    with comfyui_page(comfy, has_code=False) as page:
        search(tab := open_tab(page), "Quill")
        expect(tab.locator(".card", has_text="Writer")).to_contain_text("Writes outside")
        look(page, "reach-cards")
        tab.get_by_text("Will it run here?").click()
        tab.get_by_label("No reach beyond ComfyUI found").check()
        expect(tab.locator(".card", has_text="Writer")).to_have_count(0)
        open_card(tab, "Quill plain")
        expect(tab).to_contain_text("only ComfyUI’s own nodes, and stays inside ComfyUI.")

        press(tab, "‹ Explore")
        tab.get_by_label("No reach beyond ComfyUI found").uncheck()
        open_card(tab, "Quill writer")
        look(page, "reach-listing")
        press(tab, "Install")
        question = tab.locator(".question")
        expect(question).to_contain_text(f"SaveNote #3 · output_folder{FOLDER}")
        look(page, "reach-install")
        press(tab, "Do not allow", "Install", "Allow and install")
        expect(tab.get_by_label("Code")).to_be_visible()
        assert comfy.store.apps() == []
        tab.get_by_label("Code").fill(comfy.code())
        press(tab, "Continue")
        expect(tab).to_contain_text("“Quill writer” is installed.")
        assert not written.exists()
        run(tab)
        assert written.read_text() == NOTE
        written.unlink()

        # The panel stores an app without asking anybody.
        manifest = {"id": str(uuid.uuid4()), "name": "Coder", "hideWorkflow": True, "appMode": {}}
        path = f"{panel.PREFIX}/{manifest['id']}"

        def coder(code):
            return {"manifest": manifest, "prompt": card(n3=node("Evaluate", python_code=code))}

        comfy.http.post(panel.PREFIX, json=coder(CODE)).raise_for_status()
        assert "in the App Shelf tab" in comfy.http.post(f"{path}/run").json()["error"]
        press(tab, "My apps")
        open_card(tab, "Coder")
        press(tab, "Run")
        expect(question.locator("pre")).to_have_text(CODE)
        look(page, "reach-run")
        tab.get_by_label("Times").fill("2")
        press(tab, "Do not allow", "Run")
        expect(question).to_be_visible()
        assert comfy.http.get("/comfy_apps/runs", params={"app": manifest["id"]}).json()["runs"] == []
        press(tab, "Allow and run")
        expect(tab.get_by_role("button", name="Run again")).to_have_count(2)
        assert comfy.http.post(f"{path}/run").status_code == 200

        comfy.http.put(path, json=coder("import os\u202e<b>")).raise_for_status()
        tab.get_by_role("button", name="Run again").first.click()
        expect(question.locator("pre")).to_have_text("import os\\u{202e}<b>")
        expect(run(tab, by=lambda tab: press(tab, "Allow and run"))).to_contain_text("Done")


def test_an_update_asks_again_and_a_harmful_app_waits_for_its_user(comfy, page):
    written = comfy.base / "custom_nodes" / FILE
    app_id = publish(comfy, "Trusted", harmless_prompt())
    search(tab := open_tab(page), "Trusted")
    open_card(tab, "Trusted")
    expect(tab).to_contain_text("nothing was found in its values")
    press(tab, "Install")
    run(tab)
    before = comfy.store.get(app_id)

    publish(comfy, "Trusted", card(n3=save_note(FOLDER)), id=app_id, deps={"customNodes": [{"pack": "notes"}]})
    press(tab, "Versions")
    expect(tab).to_contain_text(f'"note.txt" → "{FILE}"')
    look(page, "reach-versions")
    press(tab, "Install version 2")
    for told in (FOLDER, "It needs another node pack: notes."):
        expect(tab.locator(".question")).to_contain_text(told)
    look(page, "reach-update")
    press(tab, "Do not allow", "Cancel")
    run(tab)
    assert comfy.store.get(app_id) == before
    assert not written.exists()
    press(tab, "Versions", "Install version 2", "Allow and update")
    expect(tab).to_contain_text("Updated to version 2")

    takedown = RemovalBody(reason="private", public_reason="It <b>plants</b> a file", harmful=True)
    comfy.site.call(actions.take_down, "a test", app_id, takedown)
    press(tab, "My apps")
    expect(tab.locator(".card")).to_contain_text("Marked as harmful")
    look(page, "harmful-card")
    tab.locator(".card").click()
    press(tab, "Run")
    expect(tab.locator(".notices")).to_contain_text("Reason: It <b>plants</b> a fileNothing was queued.")
    look(page, "harmful")
    press(tab, "Let it run anyway")
    answer(page, "Cancel")
    assert comfy.http.post(f"{panel.PREFIX}/{app_id}/run").json()["harmful"]
    assert not written.exists()
    press(tab, "Let it run anyway")
    answer(page)
    expect(tab).to_contain_text("You have chosen to let it run anyway.")
    expect(run(reloaded(page))).to_contain_text("is marked as harmful")
    assert written.read_text() == NOTE
    written.unlink()
