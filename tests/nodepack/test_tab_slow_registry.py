"""The tab, with a registry behind a line that is slow or loses replies."""

import uuid

import pytest
from playwright.sync_api import expect

from registry.services.settings import Settings
from tests.support import builders
from tests.support.comfyui import Server, real_comfyui
from tests.support.line import line_to
from tests.support.processes import free_port
from tests.support.site import serving, wait_until
from tests.support.tab import look, open_tab, press, reloaded, settled

pytestmark = pytest.mark.comfyui


@pytest.fixture(scope="module")
def behind_a_line(new_database, tmp_path_factory):
    base = tmp_path_factory.mktemp("slow")
    settings = Settings(database_url=new_database(), data_dir=base / "registry", rate_limits=False, access_log=False)
    with serving(settings) as site, line_to(site.url) as line:
        server = Server(True, base, site, port := free_port())
        with server.http, real_comfyui(base, port, line.url):
            yield server, line


@pytest.fixture
def comfy(behind_a_line):
    yield behind_a_line[0]
    behind_a_line[1].release()
    behind_a_line[0].reset()


@pytest.fixture
def line(behind_a_line):
    return behind_a_line[1]


def test_a_slow_publish_shows_progress_can_be_cancelled_and_makes_one_version(comfy, line, page):
    app = comfy.add_painter(f"Slow {uuid.uuid4().hex[:6]}")
    (tab := open_tab(page)).locator(".card").click()
    press(tab, "Publish")
    tab.get_by_label("What is new").fill("Первая")
    line.held = "POST /v1/apps"
    press(tab, "Publish now")
    wait_until(lambda: line.waiting == 1)
    expect(tab.get_by_role("progressbar", name="Waiting for the registry")).to_be_in_viewport()
    look(page, "publishing")
    press(tab, "Cancel")
    expect(tab.get_by_role("alert")).to_contain_text("was cancelled.The registry does not have it.")
    press(tab, "Publish now", "Settings")
    wait_until(lambda: line.waiting == 2)
    expect(reloaded(page).get_by_role("progressbar")).to_be_visible()
    line.release()
    expect(tab).to_contain_text("version 1.")
    expect(tab.get_by_label("MCP address")).to_be_visible()
    assert [one["changelog"] for one in comfy.site.get(f"/v1/apps/{app.id}/versions").json()["versions"]] == ["Первая"]

    press(tab, "Close", "My apps")
    tab.get_by_label("Licence").fill("MIT")
    line.lost = "*"
    press(tab, "Publish now", "History")
    expect(reloaded(page).get_by_role("alert")).to_contain_text("Cannot reach the registry")
    line.lost = "POST /v1/apps"
    press(tab, "My apps")
    expect(tab.get_by_label("Licence")).to_have_value("MIT")
    press(tab, "Publish now")
    expect(tab).to_contain_text("It is published as version 2.")
    assert comfy.site.app(app.id).items() >= {"version": 2, "license": "MIT"}.items()

    line.mend()
    line.unanswered = "POST /v1/apps"
    press(tab, "Close", "Publish an update")
    tab.get_by_label("What is new").fill("Третья")
    press(tab, "Publish now")
    wait_until(lambda: line.waiting == 1)
    press(tab, "Cancel")
    expect(tab).to_contain_text("is published as version 3.")
    expect(tab).to_contain_text("It was too late to cancel")


def test_slow_thumbnails_leave_comfyui_its_connections_and_the_place_is_kept(comfy, line, page):
    for number in range(75):
        comfy.site.publish(f"Many {number}", thumbnail_b64=builders.b64(builders.picture()))
    line.held = "GET */thumbnail*"
    press(tab := open_tab(page), "Explore")
    wait_until(lambda: line.waiting >= 2)
    assert page.evaluate("fetch('/api/queue').then(reply => reply.status)") == 200
    assert line.waiting == 2  # still held, so that answer did not wait for them
    line.release()
    expect(tab.locator(".card img").first).to_have_js_property("naturalWidth", 64)

    per_page = tab.locator(".card").count()
    for pages in (2, 3):
        press(tab, "More")
        expect(tab.locator(".card").nth(per_page * (pages - 1))).to_be_focused()
    (chosen := tab.locator(".card").nth(2 * per_page + 4)).click()
    press(tab, "Cancel")
    settled(tab)
    expect(chosen).to_be_in_viewport()
    expect(chosen).to_be_focused()


def test_what_the_user_does_while_explore_loads_is_kept(comfy, line, page):
    press(tab := open_tab(page), "Explore")
    expect(tab.locator(".chosen")).to_have_text("Trending")
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)  # so the old drawing stays, however slow the test is
    line.held = "GET /v1/apps[?]*"
    press(tab, "Stars")
    tab.get_by_text("Will it run here?").click()
    line.release()
    expect(tab.locator(".chosen")).to_have_text("Stars")
    expect(credits := tab.get_by_label("No partner credits")).to_be_visible()

    line.held = "GET /v1/apps[?]*"
    press(tab, "New")
    credits.check()
    (words := tab.get_by_label("Search apps")).fill("red")
    page.clock.resume()
    expect(tab).to_contain_text("Loading…")
    line.release()
    expect(tab.locator(".chosen")).to_have_text("New")
    expect(credits).to_be_checked()
    page.keyboard.type(" kite")
    expect(words).to_have_value("red kite")
