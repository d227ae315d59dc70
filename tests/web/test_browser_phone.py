"""An app's page hands the app to the owner's phone page, and the registry never learns where that is."""

import os

import pytest
from playwright.sync_api import expect

from tests.support.browser import serious_findings
from tests.support.desk import manage, publish, shared_from_the_tab

pytestmark = [pytest.mark.browser, pytest.mark.parametrize("comfy_server", ["stand-in"], indirect=True)]


def look(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/handing-{name}.png")
    assert serious_findings(page) == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_an_app_goes_from_its_page_to_the_phone_and_is_installed_or_listed(comfy, visit):
    ready, reaching = (publish(comfy.site, kind) for kind in ("ready", "reaching"))
    page = visit(comfy.site, has_touch=True)
    sent = []
    page.context.on("request", lambda request: request.url.startswith(comfy.site.url) and sent.append(request))

    def tap(name, role="button", on=page):
        on.get_by_role(role, name=name, exact=True).tap()

    with shared_from_the_tab(comfy) as address:
        link = manage(comfy, "invitations", kind="owner")["url"]
        page.goto(link)
        page.get_by_role("textbox").fill("Mine")
        page.get_by_role("textbox").press("Enter")
        tap("Explore")
        expect(page.get_by_text(ready["name"])).to_be_visible()
        look(page, "explore")

        page.goto(f"/apps/{ready['slug']}")
        page.get_by_text("Run it from your phone").tap()
        field = page.get_by_label("Address of your phone page")
        field.fill("javascript://%0aalert(1)")
        field.press("Enter")
        expect(page.get_by_text("That is not the address of a phone page.")).to_be_visible()
        look(page, "address")
        field.fill(link)
        tap("Remember")
        assert page.evaluate("Object.values(localStorage)") == [f"{address}/"]
        tap("Open on my phone page", "link")
        expect(page.get_by_text("Install this app?")).to_be_visible()
        assert (page.url, comfy.store.apps()) == (f"{address}/", [])
        look(page, "question")
        tap("Install")
        expect(page.get_by_role("button", name="Run", exact=True)).to_be_visible()

        page.goto(f"/apps/{reaching['slug']}")
        tap("Open on my phone page", "link")
        expect(page.get_by_text("which you can allow only at the desk")).to_be_visible()
        assert comfy.http.get("/comfy_apps/desk").json()["apps"] == []
        look(page, "desk")
        tap("Put it on the list for the desk")
        expect(page.get_by_text("It is on the list.")).to_be_visible()
        assert [app["id"] for app in comfy.http.get("/comfy_apps/desk").json()["apps"]] == [reaching["id"]]
        assert [app.id for app in comfy.store.apps()] == [ready["id"]]

        with page.expect_popup() as opened:
            tap("Open its page", "link")
        site = opened.value
        expect(site).to_have_url(f"{comfy.site.url}/apps/{reaching['slug']}")
        site.get_by_text("Run it from your phone").tap()
        tap("Forget", on=site)
        # A link only fills the field in.
        site.goto(f"/apps/{ready['slug']}#phone={address}")
        expect(site.get_by_label("Address of your phone page")).to_have_value(f"{address}/")
        assert site.evaluate("localStorage.length") == 0

    port = address.rpartition(":")[2]
    told = [(request.url.partition("#")[0], request.headers, request.post_data) for request in sent]
    assert told and not [what for what in told if f":{port}" in str(what) or f"%3A{port}" in str(what)]
