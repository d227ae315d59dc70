"""A catalogue with pictures, in Chromium, in each language."""

import io
import random

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support.browser import SIZES, findings
from tests.support.builders import picture
from tests.support.media import recording

pytestmark = pytest.mark.browser

PAGE = "/apps/ada/showcase"
MOST_STILL, MOST_CLIP = 20_000, 50_000  # bytes, for a real app's


def animation(seed):
    first, second = (Image.frombytes("L", (32, 32), random.Random(seed + n).randbytes(1_024)) for n in (0, 0.5))
    first.save(saved := io.BytesIO(), "GIF", save_all=True, append_images=[second], duration=300, loop=0)
    return saved.getvalue()


@pytest.fixture(scope="module")
def site(shared_site):
    site = shared_site
    for number in range(24):
        site.show(
            site.publish(f"Clip {number}", tasks=["image-to-video"], description="It moves."), [animation(number)]
        )
    site.publish("Plain", tasks=["text-to-music"])
    site.publish("Spicy", nsfw=True)
    nodes = [{"id": n, "type": f"Step{n}", "pos": [400 * n, 300 * n], "widgets_values": ["euler"]} for n in range(9)]
    deps = {"models": [{"name": "ae.safetensors", "url": "https://e.example/ae", "size": 2_500_000_000}]}
    deps["customNodes"] = [{"pack": "some-pack"}]
    translations = {"ru": {"name": "Витрина", "description": "Всё сразу."}, "zh": {"name": "展示"}}
    facts = {"deps": deps, "translations": translations, "workflow": {"nodes": nodes}, "tasks": ["image-to-video"]}
    app = site.publish("Showcase", description="All at once.", **facts)
    pair = [picture(colour="red"), picture(colour="blue")]
    site.show(app, pair, [recording("webm", "libvpx-vp9")], [recording("ogg", "libopus")], [animation(99)])
    site.star(app["id"], "my-own-key")
    return site


@pytest.mark.parametrize(("code", "scheme"), [("en", "light"), ("ru", "dark"), ("zh", "light")])
def test_every_page_is_accessible_and_fits_a_phone(visit, site, code, scheme):
    page = visit(site, locale=code, color_scheme=scheme, reduced_motion="reduce")
    page.context.add_cookies([{"name": "star_key", "value": "my-own-key", "url": site.url}])
    paths = ["/", PAGE, f"{PAGE}/graph", "/start", "/stars", "/models/ae.safetensors", "/packs/some-pack"]
    for path in (*paths, "/apps/ada/spicy", "/nothing"):
        assert page.problems == []
        page.goto(path)
        assert page.locator("html").get_attribute("lang") == code
        assert findings(page) == [], path
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), path


@pytest.mark.parametrize("size", SIZES)
def test_cards_move_only_in_view_and_the_first_screen_is_under_500_kb(visit, site, size):
    page, replies = visit(site, viewport=SIZES[size]), []
    page.on("response", lambda reply: replies.append(reply))
    page.goto("/?task=image-to-video&sort=new")
    page.wait_for_function("() => document.querySelector('.card video')?.currentTime > 0")
    page.wait_for_load_state("networkidle")
    # The made-up pictures are tiny, so each counts as a large real one.
    counted = {"still": MOST_STILL, "clip": MOST_CLIP}
    sizes = {
        reply.url: counted.get(reply.url.rpartition("/")[2]) or int(reply.headers["content-length"])
        for reply in replies
    }
    assert 3 * (MOST_STILL + MOST_CLIP) < sum(sizes.values()) < 500_000
    first, last = page.locator(".card").nth(1), page.locator(".card").last
    last.scroll_into_view_if_needed()
    expect(last.locator("video")).to_have_js_property("paused", False)
    expect(last.locator("img")).to_have_js_property("naturalWidth", 32)
    expect(first.locator("video")).to_have_count(0)
    page.emulate_media(reduced_motion="reduce")
    expect(page.locator("video")).to_have_count(0)


def test_a_pair_has_a_slider_recordings_play_and_the_page_can_be_shared(visit, site):
    page = visit(site, permissions=["clipboard-read", "clipboard-write"])
    page.goto(f"{PAGE}?from=feed")
    pair, slider = page.locator(".pair"), page.get_by_role("slider", name="Compare before and after")
    for key, colour in (("End", 0), ("Home", 2)):
        slider.press(key)
        seen = Image.open(io.BytesIO(pair.screenshot()))
        assert seen.getpixel((seen.width // 2, seen.height // 2))[colour] > 200
    for number, tag in ((2, "video"), (3, "audio")):
        page.get_by_role("link", name=f"Example {number}").click()
        expect(player := page.locator(f".slide {tag}")).to_be_in_viewport(ratio=0.9)
        assert player.evaluate("player => player.play().then(() => player.duration)") > 0
    expect(page.locator(".slide video")).to_have_js_property("paused", True)
    page.get_by_role("button", name="Share").click()
    expect(page.get_by_role("button", name="Link copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == site.url + PAGE
    assert page.problems == []


def test_without_javascript_a_pair_stands_side_by_side_and_the_graph_can_be_read(visit, site):
    page = visit(site, java_script_enabled=False)
    page.goto(PAGE)
    before, after = (page.get_by_alt_text(f"Example 1: {side}").bounding_box() for side in ("Before", "After"))
    assert before["y"] == after["y"] and before["x"] + before["width"] <= after["x"] < 200
    page.get_by_role("link", name="Example 3").click()
    expect(page.locator("audio")).to_be_in_viewport()
    page.get_by_role("link", name="Read the graph").click()
    expect(page.locator(".nodes li")).to_have_text([f"Step{n}euler" for n in range(9)])
    assert page.locator("#pan img").bounding_box()["width"] > 8 * 400  # at the size that it was drawn
    assert page.get_by_alt_text("The whole graph").bounding_box()["width"] < SIZES["phone"]["width"]
    expect(page.get_by_role("button", name="Zoom in")).to_be_hidden()


def shown_part(page):
    """The graph's scale, and the numbers of the nodes whose middle is in the pane."""
    pan, image = (page.locator(name).bounding_box() for name in ("#pan", "#pan img"))
    scale = image["width"] / int(page.locator("#pan img").get_attribute("width"))
    middles = page.locator("[data-x]").evaluate_all("nodes => nodes.map(({dataset}) => [+dataset.x, +dataset.y])")
    return round(scale, 2), [
        number
        for number, (x, y) in enumerate(middles)
        if 0 < image["x"] + x * scale - pan["x"] < pan["width"]
        and 0 < image["y"] + y * scale - pan["y"] < pan["height"]
    ]


def test_a_phone_opens_the_graph_with_a_map_and_a_readable_part(visit, site):
    page = visit(site, has_touch=True)
    page.goto(f"{PAGE}/graph")
    for part in ("#map", "#frame", "#pan"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    assert shown_part(page) == (0.7, [0])
    page.locator("#map").tap()
    assert shown_part(page) == (0.7, [4])
    frame, whole = (page.locator(name).bounding_box() for name in ("#frame", "#map"))
    assert frame["x"] < whole["x"] + whole["width"] / 2 < frame["x"] + frame["width"]
    zoom_out = page.get_by_role("button", name="Zoom out")
    for _ in range(8):
        zoom_out.tap(force=True)
    expect(zoom_out).to_be_disabled()
    assert shown_part(page)[1] == list(range(9))
    page.get_by_role("link", name="Step7").tap()
    assert shown_part(page) == (0.7, [7])
    expect(page.locator("#pan")).to_be_in_viewport(ratio=0.99)
    assert page.problems == []
