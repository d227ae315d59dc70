import pytest
from playwright.sync_api import expect

from tests.support.browser import serious_findings
from tests.support.builders import node, prompt

pytestmark = pytest.mark.browser


def test_a_visitor_finds_what_an_update_reaches_and_filters_such_apps_out(shared_site, visit):
    path = "../custom_nodes/" + "long" * 40 + ".py"
    shared_site.publish("Plain")
    app = shared_site.publish("Writer")
    shared_site.publish("Writer", id=app["id"], prompt=prompt() | {"1": node("SaveTextFile", path=path)})
    page = visit(shared_site)

    def expect_the_path():
        expect(page.locator(".findings")).to_contain_text(path)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth") and serious_findings(page) == []

    page.goto("/")
    page.locator(".card", has_text="Writes files").get_by_role("link").click()
    expect_the_path()
    page.get_by_role("link", name="What changed").click()
    expect(page.get_by_role("heading", name="What changed in version 2")).to_be_visible()
    expect_the_path()

    page.goto("/")
    page.locator("[popovertarget=filters]").first.click()
    page.get_by_label("Nothing found outside ComfyUI").check()
    page.get_by_role("button", name="Apply").click()
    expect(page.locator(".card h2")).to_have_text(["Plain"])
    assert page.problems == []
