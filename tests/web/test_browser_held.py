"""On a phone, in each language, an owner sees that their app is held."""

import pytest

from tests.support import forms
from tests.support.browser import findings
from tests.support.builders import ADA

pytestmark = pytest.mark.browser

HELD = {"en": "held for review", "ru": "ожидает проверки", "zh": "等待审核"}


def test_the_publish_page_and_the_dashboard_say_that_an_app_is_held(start, visit, tmp_path):
    site = start(hold_new_creators=True)
    with forms.signed_in(site, ADA) as http:
        published = forms.publish(http, forms.output())
        cookies = [{"name": name, "value": value, "url": site.url} for name, value in http.cookies.items()]
    assert "is sent for review, as version 1" in forms.text(published) and 'href="/apps/' not in published.text
    [(app_id,)] = site.sql("SELECT id FROM apps")

    for language, words in HELD.items():
        page = visit(site, locale=language)
        page.context.add_cookies(cookies)
        for path in ("/dashboard", f"/dashboard/apps/{app_id}"):
            page.goto(path)
            assert words in page.locator(".badge.held").inner_text().lower()
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert words in page.locator("p.warning").inner_text()
        assert findings(page) == [] and page.problems == []
        page.screenshot(path=tmp_path / f"held-{language}.png")
