import pytest
from playwright.sync_api import expect

from tests.support.browser import serious_findings
from tests.support.builders import BOB
from tests.support.site import ADMIN_TOKEN

pytestmark = pytest.mark.browser


def test_a_moderator_verifies_and_features_on_a_phone(site, visit, tmp_path):
    app = site.publish(creator="Comfy Org")
    remix = site.publish("Remix", key=BOB, creator="C0mfy Org", based_on={"id": app["id"], "version": 1})
    page = visit(site)
    page.goto("/moderation")
    page.locator("[name=token]").fill(ADMIN_TOKEN)
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="Names")).to_be_visible()
    page.goto(f"/moderation/apps/{app['id']}")
    page.get_by_role("button", name="Feature", exact=True).click()
    page.get_by_role("button", name="Verify the creator").click()
    expect(page.get_by_text("It looks like Comfy Org.")).to_be_visible()

    paths = {"names": "/moderation/names", "original": f"/apps/{app['slug']}", "remix": f"/apps/{remix['slug']}"}
    for language in ("ru", "zh", "en"):
        page.set_extra_http_headers({"accept-language": language})
        for name, path in paths.items():
            page.goto(path)
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
            page.screenshot(path=tmp_path / f"{name}-{language}.png")
            assert language != "en" or serious_findings(page) == []

    page.goto("/creators/comfy-org")
    expect(page.locator(".card").get_by_role("img", name="Verified creator")).to_be_visible()
    expect(page.locator(".card .featured")).to_be_visible()
    page.goto("/moderation/names")
    page.get_by_role("button", name="Allow the name").click()
    expect(page.get_by_text("No name waits for a decision.")).to_be_visible()
