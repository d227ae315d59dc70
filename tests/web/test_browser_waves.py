import pytest
from playwright.sync_api import expect

from tests.api.test_clearances import publish
from tests.support.browser import serious_findings

pytestmark = pytest.mark.browser


def test_a_moderator_clears_a_wave_on_a_phone_and_undoes_it(site, visit, tmp_path):
    ids = [publish(site, name, "school", description="https://pills.example") for name in ("pupil", "spam1", "spam2")]
    held = publish(site, "newcomer", "home")
    site.sql("UPDATE apps SET held = true, status = 'held' WHERE id = $1", held)
    page = visit(site)
    page.goto("/apps/spam1/spam1")
    page.get_by_text("Report this app").click()
    page.get_by_label("Kind of problem").select_option("malware")
    page.get_by_label("What is wrong with it?").fill("It steals keys")
    page.get_by_label("How to reach you").fill("me@example.org")
    page.locator("#report").screenshot(path=tmp_path / "report.png")
    page.get_by_role("button", name="Send report").click()
    page.request.post("/sign-in", form={"token": site.token("mira", "moderate")})

    page.goto("/moderation/waves")
    page.get_by_role("link", name="From one address").click()
    wave = page.url
    page.get_by_label("pupil").uncheck()
    page.get_by_label("Reason", exact=True).fill("Spam")
    page.get_by_label("Also ban their creators").check()
    page.get_by_role("button", name="Take down the ticked apps").click()
    expect(page.get_by_text("Takedowns: 2. Bans: 2.")).to_be_visible()
    assert "pupil" in site.names() and "spam1" not in site.names()
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_text("undone")).to_be_visible()
    assert {"spam1", "spam2"} <= set(site.names())

    paths = ["/moderation/waves", wave, "/moderation/held", f"/moderation/apps/{ids[1]}", "/moderation/audit"]
    for language in ("ru", "zh", "en"):
        page.request.post("/choices", form={"language": language})
        for number, path in enumerate(paths):
            page.goto(path)
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
            if language == "ru":  # whose words are the longest
                assert serious_findings(page) == []
            page.screenshot(path=tmp_path / f"{language}-{number}.png")

    page.goto("/moderation/held")
    page.get_by_role("link", name="newcomer").click()
    page.get_by_role("button", name="Approve").click()
    expect(page.locator(".badge.live").first).to_be_visible()
    assert page.problems == []
