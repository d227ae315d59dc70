"""The tab, where an ordinary second step could give things away, hide them or leave the user stuck."""

import base64
import json
import re
import uuid

import pytest
from playwright.sync_api import expect

from tests.support import builders
from tests.support.builders import node, picture
from tests.support.comfyui import painter
from tests.support.tab import comfyui_page, fetched, look, open_tab, press, reloaded, run, settled, shown_picture

pytestmark = pytest.mark.parametrize("comfy_server", [pytest.param("real", marks=pytest.mark.comfyui)], indirect=True)


def unique(name):
    return f"{name} {uuid.uuid4().hex[:6]}"


def edit_form(comfy, app, inputs):
    comfy.http.post(f"/comfy_apps/apps/{app.id}/form", json={"inputs": inputs}).raise_for_status()


def open_app(tab, name):
    press(tab, "My apps")
    settled(tab).locator(".card", has_text=name).click()
    expect(tab.get_by_role("heading", level=2)).to_have_text(name)


def paste(tab, link):
    settled(tab).get_by_label("Search apps").fill(link)
    tab.page.keyboard.press("Enter")


def publish_painter(comfy, name, width, **more):
    prompt = painter()
    prompt["1"]["inputs"]["width"] = width
    form = {"inputs": [{"nodeId": 1, "widget": "width", "label": "Width", "kind": "number"}]}
    return comfy.site.publish(name, prompt=prompt, hidden=True, app_mode=form, **more)


def drop(target, *names):
    """The events bubble, as those of a real drop do."""
    transfer = target.page.evaluate_handle(
        """([names, content]) => {
            const transfer = new DataTransfer();
            const bytes = Uint8Array.from(atob(content), letter => letter.charCodeAt(0));
            for (const name of names) transfer.items.add(new File([bytes], name, {type: "image/png"}));
            return transfer;
        }""",
        [names, base64.b64encode(picture((8, 8), "red")).decode()],
    )
    for event in ("dragover", "drop"):
        target.dispatch_event(event, {"dataTransfer": transfer})


def test_publishing_asks_each_browser_once_for_the_code_on_the_console(comfy):
    name = comfy.add_painter(unique("Mine")).name
    with comfyui_page(comfy, has_code=False) as page:
        open_app(tab := open_tab(page), name)
        run(tab)
        press(tab, "Publish")
        expect(tab).to_contain_text("It is also in the file")
        tab.get_by_label("Code").fill("не тот")
        press(tab, "Continue")
        expect(tab.get_by_role("alert")).to_have_text("That is not the code.")
        look(page, "code")

        line = re.findall(r".*Your code.*", (comfy.base / "log").read_text())[-1]
        for served_log in ("/internal/logs", "/internal/logs/raw"):
            assert line.split()[-1] not in comfy.http.get(served_log).raise_for_status().text
        tab.get_by_label("Code").fill(line)
        press(tab, "Continue")
        expect(tab.get_by_label("Your name")).to_be_visible()
        press(reloaded(page), "Publish now")
        expect(tab).to_contain_text("version 1.")

        # An action that meets the question goes on once it is answered.
        page.evaluate("Object.keys(localStorage).filter(k => k.endsWith('/code')).map(k => localStorage.removeItem(k))")
        press(reloaded(page), "Publish as an example")
        expect(tab.get_by_label("Code")).to_be_focused()
        look(page, "code-notice")
        page.keyboard.type(line.split()[-1].upper() + "\n")
        expect(tab).to_contain_text("It is now an example")


def test_a_link_leads_to_its_version_under_any_name_of_this_machine(comfy, page):
    app = publish_painter(comfy, name := unique("Linked"), 10)
    for width in (20, 30):
        publish_painter(comfy, name, width, id=app["id"], description=f"It is {width} wide")
    link = f"{comfy.site.url}/apps/{app['slug']}"
    press(tab := open_tab(page), "Explore")
    paste(tab, f"{link}@2")
    expect(tab).to_contain_text("It is 20 wide")
    press(tab, "Install")
    expect(tab.get_by_label("Width")).to_have_value("20")
    installed = comfy.store.get(app["id"])
    assert (installed.version, installed.pinned) == (2, True)

    press(tab, "Explore", "‹ Explore")
    paste(tab, f"{link}@9")
    expect(tab.get_by_role("alert")).to_contain_text("has no version 9")
    press(tab, "‹ Back")
    paste(tab, f"{link}@1".replace("127.0.0.1", "localhost"))
    press(tab, "Switch to version 1", "Install version 1")
    expect(tab.get_by_label("Width")).to_have_value("10")


def test_explore_marks_an_nsfw_app_and_asks_before_it_shows_it(comfy, page):
    app = publish_painter(comfy, name := unique("Adult"), 8, nsfw=True, thumbnail_b64=builders.b64(picture()))
    press(tab := open_tab(page), "Explore")
    paste(tab, f"{comfy.site.url}/apps/{app['slug']}")
    expect(tab).to_contain_text("for adults only (NSFW)")
    expect(tab).not_to_contain_text(name)
    expect(tab.locator("img")).to_have_count(0)
    press(tab, "Show the app")
    expect(tab.locator("img")).to_have_js_property("naturalWidth", 64)
    expect(tab).to_contain_text("for adults only (NSFW)")
    look(page, "nsfw")


def test_a_typed_value_never_hides_a_new_default(comfy, page):
    app = comfy.add_painter()
    open_app(tab := open_tab(page), "Painter")
    tab.get_by_label("prefix").fill("typed")
    tab.get_by_label("colour").fill("255")
    tab.get_by_label("size", exact=True).fill("12")
    tab.get_by_label("A new seed").check()
    tab.get_by_label("A new seed").uncheck()
    new_defaults = {"3.filename_prefix": "newer", "1.color": 255, "2.seed": 77}
    edit_form(comfy, app, {key: {"default": value} for key, value in new_defaults.items()})
    expect(reloaded(page).get_by_label("prefix")).to_have_value("newer")
    expect(tab.get_by_label("seed", exact=True)).to_have_value("77")
    expect(tab.get_by_label("size", exact=True)).to_have_value("12")
    expect(tab.locator(".field .note p")).to_have_text(["This is the new default. You had given: typed"])
    look(page, "new-default")
    expect(run(tab)).to_contain_text("newer_")

    edit_form(comfy, app, {"1.color": {"default": 65280}})
    expect(reloaded(page).get_by_label("colour")).to_have_value("65280")
    press(tab, "Use my value")
    expect(tab.get_by_label("prefix")).to_have_value("typed")
    expect(tab.locator(".field .note")).to_have_count(0)

    # Another's update does not take away what the user chose.
    theirs = publish_painter(comfy, name := unique("Theirs"), 10)
    comfy.http.post(f"/comfy_apps/explore/{theirs['id']}/install").raise_for_status()
    open_app(tab, name)
    tab.get_by_label("Width").fill("15")
    publish_painter(comfy, name, 20, id=theirs["id"])
    press(tab, "Versions", "Install version 2")
    expect(tab).to_contain_text("The default is now: 20")
    expect(tab.get_by_label("Width")).to_have_value("15")
    press(tab, "Use the default")
    expect(tab.get_by_label("Width")).to_have_value("20")


def test_a_dropped_file_goes_to_its_box_and_not_to_the_canvas(comfy, page):
    comfy.add_inverter()
    open_app(tab := open_tab(page), "Inverter")
    canvas = "[app.extensionManager.workflow.activeWorkflow.path, app.graph.nodes.length]"
    before = page.evaluate(canvas)
    drop(tab.get_by_label("Upload for picture"), "dropped.png")
    expect(tab.get_by_role("combobox")).to_have_value("dropped.png")
    assert shown_picture(run(tab), comfy)[1] == (0, 255, 255)
    drop(tab.locator(".field .preview"), "one.png", "two.png")
    expect(tab).to_contain_text("each of these files: one.png, two.png")
    drop(tab.get_by_role("heading", level=2), "beside.png")
    press(tab, "Edit the form")
    drop(tab.get_by_label("Picture", exact=True), "cover.png")
    expect(tab.locator("img[src^='data:']")).to_be_visible()
    assert page.evaluate(canvas) == before


def test_a_batch_can_be_cancelled_after_further_runs(comfy, page):
    comfy.add_painter()
    open_app(tab := open_tab(page), "Painter")
    tab.get_by_label("steps").fill("9000")
    for times, shown in (("3", 3), ("21", 24), ("1", 25)):
        tab.get_by_label("Times").fill(times)
        press(tab, "Run")
        expect(tab.locator(".run")).to_have_count(shown)
    look(page, "batches")
    first = reloaded(page).locator(".stack > .stack:has(> b)", has_text="0 of 3 done")
    press(first, "Cancel the batch")
    expect(tab.locator(".run", has_text="Cancelled")).to_have_count(3)
    press(tab, "History")
    expect(tab.get_by_label("App", exact=True)).to_be_visible()
    tab.get_by_role("button", name="Cancel the batch").first.click()
    expect(tab.locator(".run", has_text="Cancelled")).to_have_count(19)
    assert len(comfy.jobs("pending")) <= 1  # the single run, unless it has started


def test_a_required_seed_goes_up_and_a_trigger_token_is_kept(comfy, page):
    prompt = painter() | {"4": node("Words", text="sks")}
    app = comfy.add("Seeded", prompt, [(2, "seed", "seed"), (4, "text", "Trigger token")])
    edit_form(comfy, app, {"2.seed": {"default": 500, "required": True, "seed_behavior": "increment"}})
    open_app(tab := open_tab(page), "Seeded")
    tab.get_by_label("Trigger token").fill("ohwx woman")
    for seed in ("500", "501"):
        expect(run(tab).locator("dd")).to_have_text([seed, "ohwx woman"])
    expect(reloaded(page).get_by_label("Trigger token")).to_have_value("ohwx woman")


def test_a_refusal_names_the_field_in_the_users_language(comfy, page):
    comfy.add_painter()
    comfy.add_inverter()
    open_app(tab := open_tab(page), "Inverter")
    press(tab, "Run")
    expect(tab.get_by_role("alert")).to_have_text("Choose a file for “picture”.✕")
    open_app(tab, "Painter")
    press(tab, "Edit the form")
    tab.locator("summary", has_text="colour").click()
    tab.get_by_label("Step").first.fill("0")
    page.evaluate("app.extensionManager.setting.set('Comfy.Locale', 'ru')")
    expect(tab).to_have_attribute("lang", "ru")
    settled(tab).locator(".actions .primary").click()
    expect(tab.get_by_role("alert")).to_have_text("Шаг поля «colour» должен быть больше 0.✕")
    tab.get_by_role("button", name="‹").click()
    for language, start, typed, refusal in (
        ("ru", "Запустить", "0", "В поле «size» нужно указать число не меньше 1."),
        ("zh", "运行", "1.5", "“size”必须是整数。"),
        ("en", "Run", "99999", "“size” must be at most 16384."),
    ):
        page.evaluate("language => app.extensionManager.setting.set('Comfy.Locale', language)", language)
        expect(tab.get_by_role("button", name=start, exact=True)).to_be_visible()
        settled(tab).get_by_label("size", exact=True).fill(typed)
        press(tab, start)
        expect(tab.get_by_role("alert")).to_have_text(f"{refusal}✕")
        expect(tab.get_by_label("size", exact=True)).to_be_focused()
        expect(tab.get_by_label("size", exact=True)).to_be_in_viewport()
        look(page, f"refusal-{language}")


def test_run_again_has_that_runs_values_and_says_when_the_graph_is_another(comfy, page):
    app = comfy.add_painter()
    edit_form(comfy, app, {"2.seed": {"default": 41}})
    open_app(tab := open_tab(page), "Painter")
    tab.get_by_label("size", exact=True).fill("11")
    run(tab)
    swapped = {"1.width": {"label": "tall"}, "1.height": {"label": "size"}}
    edit_form(comfy, app, swapped | {"2.seed": {"seed_behavior": "randomize"}, "3.filename_prefix": {"required": True}})
    again = run(reloaded(page), lambda tab: press(tab, "Run again"))
    assert shown_picture(again, comfy)[0] == (11, 6)
    expect(again.locator("dt:text-is('seed') + dd")).to_have_text("41")
    expect(again.locator(".note")).to_have_count(0)

    prompt = json.loads((app.path / "prompt.json").read_text())
    prompt["4"] = node("ImageInvert", image=["2", 0])
    prompt["3"]["inputs"]["images"] = ["4", 0]
    (app.path / "prompt.json").write_text(json.dumps(prompt))
    expect(run(tab, lambda tab: press(tab, "Run again"))).to_contain_text("workflow has changed since that run")


def test_a_run_shows_only_its_own_file_and_without_its_credential(comfy, page):
    prompt = painter() | {"4": node("Words", text="")}
    prompt["3"]["inputs"]["filename_prefix"] = uuid.uuid4().hex
    comfy.add("Keyed", prompt, [(1, "color", "colour"), (4, "text", "API key")])
    comfy.add_inverter()
    open_app(tab := open_tab(page), "Keyed")
    tab.get_by_label("API key").fill("open-sesame")
    assert "open-sesame" not in page.evaluate("JSON.stringify(localStorage)")
    first = run(tab)
    expect(first).to_contain_text("hold this run’s credential")
    expect(first.locator("img")).to_have_js_property("naturalWidth", 8)
    assert "open-sesame" not in fetched(first.locator("img"), comfy).info["prompt"]

    (comfy.base / "output" / first.locator("figcaption").inner_text()).unlink()
    tab.get_by_label("colour").fill("255")
    assert shown_picture(run(tab), comfy)[1] == (0, 0, 255)
    press(reloaded(page), "History")
    expect(tab.locator(".run")).to_have_count(2)
    first.scroll_into_view_if_needed()
    expect(first).to_contain_text("ComfyUI no longer has this file")
    press(first, "Send to an app")
    press(tab, "Inverter: picture")
    expect(tab.get_by_role("alert")).to_contain_text("is now another run’s")


def test_an_error_screen_has_a_way_back_also_after_a_reload(comfy, page):
    comfy.add_painter()
    open_app(tab := open_tab(page), "Painter")
    page.route("**/comfy_apps/apps/*/form", lambda route: route.abort())
    press(tab, "Edit the form")
    expect(tab.get_by_role("alert")).to_have_text("ComfyUI does not answer.")
    look(page, "error")
    press(tab, "‹ Back", "Edit the form")
    expect(tab.get_by_role("alert")).to_be_visible()
    press(reloaded(page), "‹ Back")
    expect(tab.locator(".card")).to_be_visible()
