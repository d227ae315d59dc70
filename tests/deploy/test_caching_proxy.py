"""Visitors behind deploy/nginx.conf, which like many CDNs ignores `Vary` and cookies."""

from contextlib import ExitStack

import httpx
import pytest
from playwright.sync_api import expect

from tests.support import tiers
from tests.support.browser import SIZES, chromium
from tests.support.site import ADMIN, Api, wait_until, with_token

pytestmark = pytest.mark.deploy
PAGE = "/apps/ada/portrait-studio"
PAGES = ["/", "/?q=portrait", PAGE, f"{PAGE}/graph", f"{PAGE}/changes", "/creators/ada", "/nodes/KSampler", "/start"]


@pytest.fixture
def behind_proxy(start):
    with ExitStack() as stack:

        def behind_proxy(**settings):
            site = start(trusted_proxies="127.0.0.1", **settings)
            url, _ = stack.enter_context(tiers.caching_proxy(site.url))
            proxy = Api(url)
            stack.callback(proxy.http.close)
            return site, proxy

        yield behind_proxy


def test_only_what_suits_everyone_is_kept_and_a_takedown_ends_that(behind_proxy):
    site, proxy = behind_proxy()
    app = proxy.publish()
    proxy.publish("Spicy", nsfw=True)
    site.star(app["id"], "a" * 32)

    def get(path, **headers):
        return httpx.get(proxy.url + path, headers=headers, trust_env=False)

    others = [{"accept-language": "ru"}, {"cookie": "language=zh"}, {"cookie": "nsfw=1"}]
    others += [{"cookie": f"star_key={'a' * 32}"}, {"cookie": "session_abcdef=1"}]
    for path in [*PAGES, "/apps/ada/spicy"]:
        for headers in others:  # they come first, so theirs would be the page that is kept
            assert get(path, **headers).headers["cache-control"] == "private, no-cache", (path, headers)
        first, second = get(path), get(path)
        assert (first.headers["x-cache"], second.headers["x-cache"]) == ("MISS", "HIT"), path
        assert '<html lang="en">' in second.text and "set-cookie" not in first.headers
        assert "Unstar" not in second.text and "Spicy" not in second.text
    russian = [get("/?lang=ru"), get("/?lang=ru")][1]
    assert russian.headers["x-cache"] == "HIT" and f'href="{PAGE}?lang=ru"' in russian.text
    for path in ("/stars", "/choices", "/publish", "/dashboard", "/sign-in", "/?personal=1", "/apps/ada/none"):
        assert [get(path).headers["x-cache"] for _ in range(2)] == ["MISS", "MISS"], path
    assert "Spicy" not in get("/?personal=1&nsfw=1").text  # an address gives no consent
    assert get("/metrics").status_code == 404

    assert get(PAGE).headers["cache-control"] == "public, max-age=0, s-maxage=10"
    proxy.ok(f"/v1/admin/apps/{app['id']}/takedown", {"reason": "why"}, headers=ADMIN)
    wait_until(lambda: get(PAGE).status_code == 404 and "Portrait Studio" not in get("/").text)


def test_nothing_of_a_private_registry_is_kept(behind_proxy):
    site, proxy = behind_proxy(access="private")
    token = site.token("reader", "publish")
    proxy.http.headers.update(with_token(token))
    app = proxy.publish()
    for path in [*PAGES, "/?lang=ru", "/feed.xml", "/v1/apps", f"/v1/apps/{app['id']}/bundle"]:
        assert proxy.get(path).status_code == 200
        assert httpx.get(proxy.url + path, trust_env=False).status_code == 401, path


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.mark.parametrize("has_scripts", [True, False])
def test_two_visitors_keep_their_own_choices(behind_proxy, browser, has_scripts):
    site, proxy = behind_proxy()
    app = proxy.publish()
    proxy.publish("Spicy", nsfw=True)
    options = {"base_url": proxy.url, "viewport": SIZES["desktop"], "java_script_enabled": has_scripts}
    with browser.new_context(locale="en", **options) as first, browser.new_context(locale="ru", **options) as second:
        ann, boris = first.new_page(), second.new_page()
        ann.goto("/")
        boris.goto("/", wait_until="commit")
        if not has_scripts:
            boris.click("[popovertarget=languages]")
            boris.click("button[value=ru]")
        boris.wait_for_url("**/?lang=ru")
        boris.fill("[name=q]", "portrait")
        boris.press("[name=q]", "Enter")
        boris.wait_for_url("**/?lang=ru&q=portrait")
        boris.click("text=Portrait Studio")
        boris.wait_for_url(f"**{PAGE}?lang=ru")
        boris.click("#star button")
        expect(boris.locator(".starred")).to_be_visible()
        assert site.app(app["id"])["stars"] == 1

        boris.goto("/apps/ada/spicy?lang=ru&personal=1")
        boris.click("button[value=show]")
        expect(boris.locator("h1")).to_have_text("Spicy")

        for path in ("/apps/ada/spicy", PAGE, "/"):
            ann.goto(path)
            expect(ann.locator("html")).to_have_attribute("lang", "en")
            assert ann.url == proxy.url + path and "Spicy" not in ann.inner_text("body")
            expect(ann.locator(".starred")).to_have_count(0)
        assert first.cookies() == []

        boris.click(".brand")
        expect(boris.locator(".card h2")).to_have_count(2)
        boris.click("text=Portrait Studio")
        expect(boris.locator(".starred")).to_be_visible()
        expect(boris.locator("html")).to_have_attribute("lang", "ru")
        if has_scripts:  # he comes back by somebody else's link
            proxy.get(f"{PAGE}?from=ann")
            boris.goto(f"{PAGE}?from=ann", wait_until="commit")
            boris.wait_for_url(f"**{PAGE}?from=ann&lang=ru&personal=1")
            expect(boris.locator(".starred")).to_be_visible()
