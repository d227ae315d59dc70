"""The page of a paired device, in Chromium with a phone's screen, against the real `comfy-apps share`."""

import json
import os
import re
import uuid
from contextlib import contextmanager

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support import masks
from tests.support.browser import SIZES, chromium, findings
from tests.support.builders import node, opened
from tests.support.processes import COMFY_APPS, comfy_apps, running
from tests.support.site import wait_until

pytestmark = [pytest.mark.comfyui, pytest.mark.parametrize("comfy_server", ["real"], indirect=True)]

# Loopback counts as secure. A home network does not, so its pages lack these.
AS_ON_PLAIN_HTTP = """
delete Navigator.prototype.share; delete Navigator.prototype.canShare;
delete Navigator.prototype.clipboard; delete Crypto.prototype.randomUUID;
"""
WITH_A_SHARE_SHEET = "navigator.share = async ({ files }) => { window.shared = [files[0].name, files[0].size] }"
PATIENCE = 30_000


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def phone(browser):
    contexts = []
    errors = []

    def open_link(link, script=AS_ON_PLAIN_HTTP, **options):
        context = browser.new_context(viewport=SIZES["phone"], is_mobile=True, has_touch=True, **options)
        contexts.append(context)
        context.add_init_script(script)
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(link)
        return page

    yield open_link
    for context in contexts:
        context.close()
    assert errors == []


@contextmanager
def sharing(folder, *apps):
    """Gives the command's first line, which has the links."""
    log = folder / "share.log"
    with running([*COMFY_APPS, "share", *apps, "--json", "--host", "127.0.0.1", "--port", "0"], log) as process:
        wait_until(lambda: "}\n" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        yield json.loads(next(line for line in log.read_text().splitlines() if line.startswith("{")))


def tap(scope, name):
    scope.get_by_role("button", name=name, exact=True).tap()


def pair(page, name):
    page.get_by_label("The name that the owner will see").fill(name)
    tap(page, "Pair this device")
    expect(page.locator(".card").first).to_be_visible()
    assert "pair=" not in page.url
    return page


def choose(page, source, content, name="photo.jpg", kind="image/jpeg"):
    with page.expect_file_chooser() as chooser:
        tap(page, source)
    chooser.value.set_files({"name": name, "mimeType": kind, "buffer": content})


def look(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/phone-{name}.png")
    assert findings(page) == []
    assert page.locator(".view").evaluate("view => view.scrollWidth <= view.clientWidth")


def saved(page):
    with page.expect_download() as download:
        page.get_by_role("link", name="Save", exact=True).first.tap(timeout=PATIENCE)
    return download.value.path().read_bytes()


def status(page, path, method="GET"):
    return page.evaluate("async ([path, method]) => (await fetch(path, { method })).status", [path, method])


def add_slow_inverter(comfy):
    prompt = {
        "1": node("LoadImage", image="absent.png"),
        "2": node("Slow", image=["1", 0], steps=0, seed=0, crash=False),
        "3": node("ImageInvert", image=["2", 0]),
        "4": node("SaveImage", images=["3", 0], filename_prefix=f"negative-{uuid.uuid4().hex[:8]}"),
    }
    return comfy.add("Negative", prompt, [(1, "image", "photo"), (2, "steps", "steps")])


def test_the_owner_and_two_guests_run_a_photo_through_a_lost_connection(comfy, phone, tmp_path):
    app = add_slow_inverter(comfy)
    comfy.add_joiner("Not shared")
    with sharing(tmp_path, app.id) as links:
        owner = phone(links["owner_url"], WITH_A_SHARE_SHEET)
        expect(owner.get_by_text("This connection is not encrypted")).to_be_visible()
        look(owner, "pairing")
        pair(owner, "Mine")
        ann = pair(phone(links["url"], color_scheme="dark"), "Ann")
        bob = pair(phone(links["url"]), "Bob")
        expect(owner.locator("nav button")).to_have_text(["Apps", "Explore", "History"])
        expect(ann.locator("nav button")).to_have_text(["Apps", "History"])
        expect(ann.locator(".card b")).to_have_text(["Negative"])
        look(ann, "apps")
        tap(owner, "Explore")
        expect(owner.get_by_role("searchbox").or_(owner.get_by_role("combobox")).first).to_be_visible()
        expect(owner.get_by_role("alert")).to_have_count(0)
        look(owner, "explore")
        tap(owner, "Apps")

        colours = {owner: (255, 0, 0), ann: (0, 255, 0), bob: (0, 0, 255)}
        for page, colour in colours.items():
            page.locator(".card").tap()
            source = "Take a photo" if page is ann else "From the gallery"
            choose(page, source, masks.encoded(Image.new("RGB", (96, 64), colour), "JPEG"))
            expect(page.locator("img.preview")).to_have_js_property("naturalWidth", 96)
        expect(ann.locator("option:checked")).to_have_text("Your file 1")
        look(ann, "form")

        # The owner's first run holds the queue until it is cancelled, so the others are cut off while they wait.
        owner.get_by_role("spinbutton", name="steps").fill("3000")
        tap(owner, "Run")
        expect(owner.locator(".run")).to_contain_text(re.compile(r"\d+ of 3000"), timeout=PATIENCE)
        look(owner, "running")
        tap(ann, "Run")
        expect(ann.locator(".run")).to_contain_text("Place in the queue: 1")

        def lose_the_answer(route):
            route.fetch()
            route.abort()

        bob.route("**/run", lose_the_answer, times=1)
        tap(bob, "Run")
        expect(bob.locator(".run")).to_contain_text("Place in the queue: 2")
        owner.get_by_role("spinbutton", name="steps").fill("1")
        tap(owner, "Run")
        expect(owner.locator(".run").first).to_contain_text("Place in the queue: 3")
        bob.reload()
        expect(bob.locator(".run")).to_contain_text("Place in the queue: 2")
        assert len(comfy.jobs("pending")) == 3

        for page in colours:
            page.context.set_offline(True)
            expect(page.get_by_text("The computer does not answer. Still trying.")).to_be_visible()
        look(bob, "offline")
        comfy.http.post("/interrupt", json={})
        wait_until(lambda: not comfy.jobs("pending") and not comfy.jobs())
        for page, colour in colours.items():
            page.route("**/outputs/*", lambda _: None)
            page.context.set_offline(False)
            place = page.get_by_role("link", name="Save", exact=True).bounding_box()
            page.unroute("**/outputs/*")  # the picture arrives late, and must not move Save from under a finger
            expect(page.locator(".run img")).to_have_js_property("naturalWidth", 96)
            assert page.get_by_role("link", name="Save", exact=True).bounding_box() == place
            pixel = opened(saved(page)).convert("RGB").getpixel((48, 32))
            assert [round(value / 255) for value in pixel] == [1 - value // 255 for value in colour]
        look(ann, "output")
        expect(ann.get_by_role("button", name="Share")).to_have_count(0)
        tap(owner, "Share")
        wait_until(lambda: owner.evaluate("window.shared"))
        assert owner.evaluate("window.shared[1]") == len(saved(owner))

        for one, other in ((ann, bob), (bob, ann)):
            run = f"comfy_apps/runs/{one.locator('.run').get_attribute('data-run')}"
            upload = one.locator("img.preview").get_attribute("src")
            for path in (run, f"{run}/outputs/0", upload):
                assert (status(one, path), status(other, path)) == (200, 404), path
        first_run = bob.locator(".run").get_attribute("data-run")
        tap(bob, "Run again")
        expect(bob.locator(".run").first).not_to_have_attribute("data-run", first_run)
        tap(bob, "History")
        expect(bob.locator(".run .done")).to_have_count(2, timeout=PATIENCE)
        expect(bob.locator(".run img").first).to_have_js_property("naturalWidth", 96)
        look(bob, "history")
        bob.go_back()
        expect(bob.get_by_role("heading", name="Negative")).to_be_visible()

        output = ann.locator(".run img").get_attribute("src")
        comfy_apps(
            "share", "--revoke", ann.evaluate("async () => (await (await fetch('comfy_apps/device')).json()).id")
        )
        assert status(ann, output) == 401
        ann.evaluate("document.dispatchEvent(new Event('visibilitychange'))")  # as when it is unlocked
        expect(ann.get_by_text("the owner has removed it")).to_be_visible()
        expect(ann.locator(".run, nav")).to_have_count(0)
        look(ann, "revoked")
        assert status(bob, "comfy_apps/apps") == 200

        late = phone(links["owner_url"])
        tap(late, "Pair this device")
        expect(late.get_by_role("alert")).to_contain_text("This link has expired or was used already.")
        assert "pair=" not in late.url


def test_a_guest_masks_a_turned_photo_and_is_told_of_a_heic_or_large_one(comfy, phone, tmp_path):
    with sharing(tmp_path, masks.add_filler(comfy).id) as links:
        page = pair(phone(links["url"]), "Ann")
        page.locator(".card").tap()
        choose(page, "From the gallery", b"\0\0\0\x18ftypheic", "IMG_1.HEIC", "image/heic")
        expect(page.get_by_role("alert")).to_contain_text("cannot read HEIC photos")

        choose(page, "Take a photo", masks.turned_photo())
        tap(page, "Paint the mask")
        page.get_by_label("Brush size").fill("20")
        canvas = page.locator(".painter canvas")
        box = canvas.bounding_box()
        canvas.tap(position={"x": box["width"] * 3 / 4, "y": box["height"] / 4})
        look(page, "painter")
        tap(page, "Use the mask")
        expect(page.locator(".masked img").last).to_have_js_property("naturalWidth", masks.SIZE[0])
        tap(page, "Run")
        assert masks.filled_quarters(saved(page)) == ["top right"]

        limit = page.evaluate("async () => (await (await fetch('comfy_apps/device')).json()).limits.upload_bytes")
        large = tmp_path / "large.jpg"
        large.write_bytes(masks.turned_photo((6000, 3000)) + bytes(limit))
        page.get_by_label("Upload for photo").set_input_files(large)
        expect(page.get_by_text("The photo was made smaller, to 5792 × 2896.")).to_be_visible(timeout=PATIENCE)
        expect(page.locator("img.preview")).to_have_js_property("naturalWidth", 5792, timeout=PATIENCE)

        for locale, label in (("ru-RU", "Подключить устройство"), ("zh-CN", "配对此设备")):
            other = phone(links["url"], locale=locale)
            tap(other, label)
            other.locator(".card").tap()
            expect(other.locator(".field").first).to_be_visible()
            look(other, locale)
