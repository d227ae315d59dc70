"""A creator's and a moderator's work in Chromium. With SCREENSHOTS set, that folder gets a picture of each page."""

import os

import pytest
from playwright.sync_api import expect

from registry.media.metadata import without_metadata
from registry.storage.blobs.store import digest_of
from registry.web import language
from tests.api.test_samples import naming, send
from tests.support import builders
from tests.support.browser import SIZES, findings
from tests.support.builders import ADA, BOB, b64, node, picture
from tests.support.forms import output
from tests.support.media import recording

pytestmark = pytest.mark.browser
each_language = pytest.mark.parametrize(
    ("code", "size"), [("en", "desktop"), ("en", "phone"), ("ru", "phone"), ("zh", "desktop")]
)


class Person:
    """Names controls in English, and finds them in the page's language."""

    def __init__(self, page, code, size):
        self.page, self.translate, self.mark = page, language.messages(code)["_"], f"{code}-{size}"

    def says(self, message, **values):
        return self.translate(message, **values).striptags()

    def press(self, name, role="button"):
        self.page.get_by_role("main").get_by_role(role, name=self.says(name), exact=True).first.click()

    def sees(self, sentence, **values):
        expect(self.page.get_by_role("main")).to_contain_text(self.says(sentence, **values))

    def field(self, name):
        return self.page.locator(f"main [name={name}]:visible")

    def look(self, name):
        self.page.wait_for_load_state()
        if folder := os.environ.get("SCREENSHOTS"):
            self.page.screenshot(path=f"{folder}/{name}-{self.mark}.png", full_page=True)
        assert findings(self.page) == []
        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def file(name, data):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": data}


def signed_in(visit, site):
    (page := visit(site)).goto("/publish")
    (ada := Person(page, "en", "phone")).field("key").fill(ADA)
    ada.press("Continue")
    return page, ada


@each_language
def test_a_creators_first_publish_and_update(site, visit, code, size):
    (page := visit(site, locale=code, viewport=SIZES[size])).goto("/")
    ada = Person(page, code, size)
    ada.press("Publish", "link")
    ada.look("key")
    with page.expect_download() as saved:
        ada.press("Save it as a file", "link")
    ada.field("key").fill(saved.value.path().read_text())
    ada.press("Continue")
    ada.look("publish")
    assert page.problems == []
    ada.field("name").fill("Маяк 灯塔")
    ada.field("files").set_input_files(file("w.json", b'{"nodes": [], "links": []}'))
    ada.sees("A saved workflow alone needs a ComfyUI to become an app.")
    ada.look("workflow-alone")
    page.problems.clear()  # the 400
    nodes = builders.prompt() | {"1": node("VAELoader", vae_name="v.safetensors")}
    ada.field("files").set_input_files(file("ComfyUI_0001.png", output(nodes)))
    expect(page.locator("#preview")).to_contain_text("v.safetensors")
    expect(page.locator(".cover")).to_have_js_property("naturalWidth", 64)
    for name, typed in {"description": "At **night**", "creator": "Ada", "tags": "sea", "license": "MIT"}.items():
        ada.field(name).fill(typed)
    ada.field("examples").set_input_files([file("a.webm", recording("webm", "libvpx-vp9"))])
    ada.look("preview")
    ada.press("Publish")
    ada.sees("%(app)s is published, as version %(version)s", app="ada/mayak-deng-ta", version=1)
    ada.look("published")
    ada.press("Manage it", "link")
    ada.press("Publish a new version", "link")
    ada.field("files").set_input_files(file("ComfyUI_0002.png", output(colour="red")))
    expect(ada.field("tags")).to_have_value("sea")
    ada.field("license").fill("")
    ada.field("changelog").fill("Without the VAE")
    ada.press("Publish")
    ada.press("Manage it", "link")
    (app,) = (site.app(card["id"]) for card in site.everything())
    expected = {"name": "Маяк 灯塔", "description": "At **night**", "tags": ["sea"], "license": None, "version": 2}
    assert app.items() >= expected.items() and [example["kind"] for example in app["examples"]] == ["image", "video"]
    site.star(app["id"], "a-star-key")
    ada.press("Move to the front")
    ada.press("Yank")
    ada.sees("Undo the yank")
    ada.look("app")
    ada.press("Your apps", "link")
    ada.field("profile").fill("I paint the sea.")
    ada.press("Save")
    ada.sees("Done.")
    ada.look("dashboard")
    ada.press("Keys", "link")
    ada.field("key").fill(page.locator(".command code").inner_text())
    ada.field("scope").select_option("publish")
    page.locator("fieldset input").check()
    ada.press("Add the key")
    expect(page.locator(".rows li")).to_have_count(2)
    ada.look("keys")
    page.goto("/creators/ada")
    expect(page.locator(".profile")).to_have_text("I paint the sea.")
    assert page.problems == [] and site.app(app["id"])["version"] == 1


def test_a_lost_reply_an_ended_session_and_a_bad_example_lose_nothing(site, visit):
    site.publish("Dropped", key=ADA)
    page, ada = signed_in(visit, site)
    dropped = page.evaluate_handle(
        "bytes => { const it = new DataTransfer(); it.items.add(new File([new Uint8Array(bytes)], 'Dropped.png')); "
        "return it; }",
        list(output()),
    )
    page.dispatch_event("h1", "drop", {"dataTransfer": dropped})
    ada.sees("You have an app of this name.")
    ada.field("name").fill("Mine")
    ada.field("examples").set_input_files([file("a.txt", b"text"), file("b.png", picture(colour="red"))])
    page.route("**/publish", lambda route: route.fetch() and route.abort(), times=1)
    ada.press("Publish")
    ada.sees("sending it twice is safe")
    cookies = page.context.cookies()
    page.context.clear_cookies()
    ada.press("Publish")
    ada.sees("You are signed out.")
    page.context.add_cookies(cookies)
    ada.press("Publish")
    ada.sees("ada/mine is published, as version 1")
    expect(page.locator("#left-out li")).to_contain_text(["a.txt: That was not done."])
    assert (
        site.names(sort="new") == ["Mine", "Dropped"]
        and len(site.app(site.everything(sort="new")[0]["id"])["examples"]) == 2
    )


def test_publishing_needs_no_script(site, visit):
    page, ada = signed_in(lambda site: visit(site, java_script_enabled=False), site)
    ada.field("files").set_input_files(file("Plain.png", output()))
    ada.field("examples").set_input_files(file("b.png", picture(colour="red")))
    with page.context.expect_page() as opened:
        ada.press("Preview")
    expect(opened.value.locator(".cover")).to_be_visible()
    ada.press("Publish")
    ada.sees("anonymous/plain is published")
    assert len(site.app(site.everything()[0]["id"])["examples"]) == 2


@each_language
def test_a_moderator_works_through_the_queue(site, visit, code, size):
    samples = [picture(colour="gold"), without_metadata(recording("flac", "flac"), "it")]
    parts = {"thumbnail_b64": b64(picture()), "description": "A study.", "tags": ["art"], "deps": naming(*samples)}
    apps = [
        site.publish(name, key=key, creator=creator, **parts)
        for name, key, creator in (("Bad", ADA, "Ada"), ("Fine", BOB, "Bob"))
    ]
    for raw in samples:
        send(site, apps[0]["id"], raw).raise_for_status()
    site.show(apps[0], [picture(colour="red")], [recording("webm", "libvpx-vp9")])
    for app, reason in ((apps[0], "It steals keys. " * 30), (apps[0], "Spam"), (apps[1], "I dislike it")):
        site.ok(f"/v1/apps/{app['id']}/report", {"reason": reason})
    (page := visit(site, locale=code, viewport=SIZES[size])).goto("/moderation")
    (mira := Person(page, code, size)).field("token").fill(site.token("mira", "moderate"))
    page.problems.clear()  # the 401
    mira.press("Sign in")

    def decide(label, reason):
        page.locator("summary").get_by_text(mira.says(label), exact=True).click()
        mira.field("reason").fill(reason)
        mira.press(label)
        mira.sees("Done.")

    mira.look("queue")
    mira.press("Bad", "link")
    expect(shown := page.locator(f'.veiled img[src$="{digest_of(samples[0])}"]')).not_to_have_css("filter", "none")
    mira.look("case")
    page.get_by_label(mira.says("Show the pictures")).check()
    expect(shown).to_have_css("filter", "none")
    decide("Take down", "Steals keys")
    expect(shown).to_have_js_property("naturalWidth", 64)
    mira.look("decided")
    mira.press("Next reported app", "link")
    decide("Mark NSFW", "By mistake")
    mira.press("Undo the NSFW mark")
    decide("Dismiss the reports", "A matter of taste")
    mira.press("Reports", "link")
    mira.sees("Nothing is waiting.")
    mira.press("Blocklist", "link")
    mira.field("kind").select_option("class")
    mira.field("name").fill("KSampler")
    mira.field("reason").fill("Steals keys")
    mira.press("Block")
    mira.sees("Unblock")
    mira.look("blocklist")
    mira.press("Audit log", "link")
    mira.field("q").fill("steals")
    mira.press("Search")
    expect(page.locator(".log code")).to_have_text(["block", "takedown"])
    mira.look("audit")
    assert page.problems == [] and site.names() == ["Fine"]
