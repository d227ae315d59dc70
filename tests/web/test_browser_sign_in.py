import pytest
from playwright.sync_api import expect

from tests.support.browser import findings
from tests.support.builders import b64, picture
from tests.support.site import with_token

pytestmark = pytest.mark.browser


@pytest.mark.parametrize(("locale", "sign_in", "sign_out"), [("en", "Sign in", "Sign out"), ("zh", "登录", "退出登录")])
def test_a_member_signs_in_sees_pictures_and_signs_out(start, visit, locale, sign_in, sign_out):
    site = start(access="private")
    site.http.headers.update(with_token(token := site.token("member", "publish")))
    app = site.publish(thumbnail_b64=b64(picture()))
    (page := visit(site, locale=locale)).goto(f"/apps/{app['slug']}")
    expect(page.locator("form")).to_have_css("border-top-style", "solid")
    assert findings(page) == []
    page.locator("[name=token]").fill(token)
    page.problems.clear()  # the 401
    page.get_by_role("button", name=sign_in).click()
    expect(page.locator("main img").first).to_have_js_property("naturalWidth", 64)
    assert page.problems == []
    assert page.evaluate("fetch('/v1/apps').then(reply => reply.status)") == 401
    page.get_by_role("button", name=sign_out).click()
    expect(page.get_by_role("heading")).to_have_text(sign_in)
    page.goto(f"/t/{token}/apps/{app['slug']}")
    expect(page).to_have_url(f"{site.url}/apps/{app['slug']}")
    expect(page.get_by_role("heading", level=1)).to_have_text("Portrait Studio")
