import json

import pytest
from playwright.sync_api import expect

from registry.services.operations.demo import add_demo_apps
from tests.support import builders
from tests.support.browser import SIZES, serious_findings
from tests.support.mock_server import mock_server
from tests.support.site import ADMIN

pytestmark = pytest.mark.browser


@pytest.fixture
def site(site):
    for n in range(50):
        site.publish(
            ("Видео из фото ", "图像放大器", "Unbroken" * 14)[n % 3] + str(n), description="Описание 说明 " * 30
        )
    site.publish("Spicy", nsfw=True)
    site.call(add_demo_apps)
    return site


def search_star_and_report(page, site, check):
    page.get_by_label("Search apps").fill("upscael")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Results for “upscale”")
    check()
    page.get_by_role("link", name="Quick Upscale").click()
    for button, stars in (("Star · 0", 1), ("Unstar · 1", 0), ("Star · 0", 1)):
        page.get_by_role("button", name=button).click()
        expect(page.locator("#star")).to_contain_text(f"· {stars}")
        assert site.page(q="quick upscale")["apps"][0]["stars"] == stars
    page.get_by_text("Report this app").click()
    page.get_by_label("What is wrong with it?").fill("Сломано")
    check()
    page.get_by_role("button", name="Send report").click()
    expect(page.get_by_role("status")).to_contain_text("Thank you")
    assert site.get("/v1/admin/reports", headers=ADMIN).json()["reports"][0]["reasons"] == ["Сломано"]


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("size", SIZES)
def test_browse_search_open_star_and_report(visit, site, size, scheme):
    permissions = ["clipboard-read", "clipboard-write"]
    page = visit(site, viewport=SIZES[size], color_scheme=scheme, permissions=permissions)

    def check():
        page.wait_for_load_state()
        assert serious_findings(page) == []
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    page.goto("/")
    check()
    page.get_by_role("link", name="More apps").click()
    expect(page.locator(".card")).to_have_count(48)
    page.locator(".card a").nth(41).scroll_into_view_if_needed()
    page.locator(".card a").nth(41).click()
    page.wait_for_url("**/apps/**")
    check()
    page.go_back()
    expect(page.locator(".card a").nth(41)).to_be_in_viewport()

    page.get_by_role("button", name="Filters").click()
    page.get_by_label("Tag").fill("effect")
    check()
    page.get_by_role("button", name="Apply").click()
    expect(page.locator(".card h2")).to_have_text(["Soft Focus", "Negative"])
    page.get_by_role("link", name="remove this filter").click()

    search_star_and_report(page, site, check)
    page.get_by_role("button", name="Copy").click()
    command = f"comfy-apps install examples/quick-upscale --registry {site.url}"
    assert page.evaluate("navigator.clipboard.readText()") == command
    with page.expect_download() as download:
        page.get_by_role("link", name="Download workflow").click()
    assert len(json.loads(download.value.path().read_text())["nodes"]) == 3

    for path in ("/creators/examples", "/docs", "/?q=zzzz", "/apps/ada/spicy"):
        page.goto(path)
        check()
    page.get_by_role("button", name="Show it").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Spicy")
    assert page.problems == []
    assert page.goto("/nothing").status == 404
    check()


def test_it_all_works_without_javascript(visit, site):
    page = visit(site, java_script_enabled=False, has_touch=True)
    page.goto("/")
    for close in (lambda: page.keyboard.press("Escape"), lambda: page.touchscreen.tap(100, 735)):
        page.get_by_role("button", name="Filters").click()
        expect(page.get_by_label("Tag")).to_be_visible()
        close()
        expect(page.get_by_label("Tag")).to_be_hidden()
    assert page.url == f"{site.url}/"  # a card lies under that tap
    first = page.locator(".card h2").all_inner_texts()
    page.get_by_role("link", name="More apps").click()
    page.wait_for_url("**cursor=**")
    assert len({*first, *page.locator(".card h2").all_inner_texts()}) == 48
    search_star_and_report(page, site, lambda: None)
    page.get_by_role("button", name="English").click()
    page.get_by_role("button", name="Русский").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Quick Upscale")
    page.get_by_role("link", name="Мои звёзды").click()
    expect(page.locator(".card h2")).to_have_text(["Quick Upscale"])


def test_more_apps_survives_new_stars_a_lost_network_and_a_takedown(visit, site):
    page, listed = visit(site), site.everything(sort="stars")
    cards, more = page.locator(".card a"), page.get_by_role("link", name="More apps")
    site.star(listed[0]["id"], "a-fan")
    page.goto("/?sort=stars")
    page.context.set_offline(True)
    more.click()
    expect(page.get_by_role("alert")).to_contain_text("Check your connection")
    expect(cards).to_have_count(24)
    page.context.set_offline(False)

    site.star(last := listed[-1]["id"], "a-fan")
    page.reload()
    site.ok(f"/v1/apps/{last}/unstar", {"star_key": "a-fan"})  # so it falls from the first page to the last
    for count in (48, len(listed)):
        more.click()
        expect(cards).to_have_count(count)
    assert len(set(cards.evaluate_all("links => links.map(link => link.href)"))) == len(listed)

    site.ok(f"/v1/admin/apps/{listed[1]['id']}/takedown", {"reason": "spam"}, headers=ADMIN)
    page.reload()
    expect(cards).to_have_count(len(listed) - 1)
    cards.first.click()
    page.wait_for_url("**/apps/**")
    page.go_back()
    expect(cards).to_have_count(len(listed) - 1)
    expect(page.locator(f'[href="/apps/{listed[1]["slug"]}"]')).to_have_count(0)


def test_a_reload_after_more_apps_keeps_the_place(visit, site):
    page = visit(site, viewport=SIZES["phone"])
    page.goto("/")
    page.get_by_role("link", name="More apps").click()
    expect(page.locator(".card")).to_have_count(48)
    page.locator(".card").nth(41).scroll_into_view_if_needed()
    page.wait_for_function("() => history.state.top === scrollY")
    page.reload()
    expect(page.locator(".card").nth(41)).to_be_in_viewport()


def test_a_phone_in_russian_has_whole_names_whole_tabs_and_russian_suggestions(visit, site):
    name = "FLUX.2 [Klein] 4B Дистиллированная: Редактирование изображения"
    site.publish("Klein: Image Edit", translations={"ru": {"name": name}})
    page = visit(site, viewport=SIZES["phone"], locale="ru")
    page.goto("/?q=klein")
    expect(page.locator(".card h2")).to_have_text([name])
    cut_off = "all => all.filter(one => one.scrollWidth > one.clientWidth || one.scrollHeight > one.clientHeight + 1)"
    assert page.locator(".tabs, .card h2, .blank").evaluate_all(cut_off) == []
    page.get_by_role("combobox", name="Поиск приложений").fill("klei")
    expect(page.locator("#suggestions option")).to_have_attribute("value", name)


def test_one_back_undoes_a_search_or_leaves_a_starred_app(visit, start):
    site = start()
    app = site.publish()
    page = visit(site)
    page.goto("/")
    for words in ("portrait", "zebra"):
        page.get_by_label("Search apps").fill(words)
        page.keyboard.press("Enter")
        page.wait_for_url(f"**q={words}")
    page.go_back()
    expect(page.get_by_label("Search apps")).to_have_value("portrait")
    page.get_by_role("link", name="Portrait Studio").click()
    page.wait_for_url("**/apps/**")
    held = []
    page.route("**/star?first=1", lambda route: held.append(route))
    page.get_by_role("button", name="Star · 0").dblclick()
    page.unroute("**/star?first=1")  # which lets them go on
    expect(page.locator("#star")).to_contain_text("Unstar · 1")
    assert len(held) == 1 == site.app(app["id"])["stars"]
    page.go_back()
    expect(page.get_by_role("heading", level=1)).to_have_text("Results for “portrait”")


def test_a_page_on_another_origin_can_use_the_api_as_the_panel_does(browser, site):
    script = """async ([base, body]) => {
        const headers = {"content-type": "application/json"};
        const post = (path, json) => fetch(base + path, {method: "POST", headers, body: JSON.stringify(json)});
        const {id} = await (await post("/v1/apps", body)).json();
        await post(`/v1/apps/${id}/star`, {star_key: "panel-key"});
        const {apps} = await (await fetch(`${base}/v1/apps?sort=trending&q=portrait`)).json();
        const bundle = await (await fetch(`${base}/v1/apps/${id}/bundle`)).json();
        return [apps[0].score, bundle.manifest.name, (await (await post("/v1/apps", {})).json()).error];
    }"""
    with mock_server({"/": lambda h: h.reply(b"<title>Panel</title>", content_type="text/html")}) as panel:
        page = browser.new_page()
        page.goto(panel.url)
        score, name, error = page.evaluate(script, [site.url, builders.request()])
    assert (score, name, "creator_key" in error) == (3, "Portrait Studio", True)
