"""Updating an app, withdrawing what it made public, and recovering keys, in Chromium."""

import pytest
from playwright.sync_api import expect

from registry.services.accounts.owners import hash_of
from tests.api.test_samples import PICTURE, naming, path, send
from tests.support.browser import SIZES
from tests.support.builders import ADA, b64, key, picture
from tests.support.forms import output
from tests.support.site import bearer
from tests.web.test_browser_managing import Person, file

pytestmark = pytest.mark.browser
each_way = pytest.mark.parametrize("script", [True, False], ids=["script", "no-script"])


def enter(visit, site, address, secret=ADA, code="en", size="phone", **options):
    page = visit(site, locale=code, viewport=SIZES[size], **options)
    page.set_default_timeout(10_000)
    page.goto(address)
    person = Person(page, code, size)
    person.field("key").fill(secret)
    person.press("Continue")
    return page, person


def another_key(site, name, scope):
    site.ok("/v1/me/keys", {"key": key(name), "scope": scope}, headers=bearer(ADA))
    return key(name)


def thumbnail(site, app):
    reply = site.get(f"/v1/apps/{app}/thumbnail")
    return reply.content if reply.status_code == 200 else None


@each_way
def test_a_new_version_starts_with_the_apps_values_and_needs_no_file(site, visit, script):
    app = site.publish(description="Old", tags=["sea", "sky"], license="MIT", nsfw=True, tasks=["upscale"])["id"]
    before = site.bundle(app)
    page, ada = enter(visit, site, f"/publish?app={app}", java_script_enabled=script)
    shown = {"name": "Portrait Studio", "description": "Old", "creator": "Ada", "tags": "sea, sky", "license": "MIT"}
    assert {name: ada.field(name).input_value() for name in shown} == shown
    assert ada.field("nsfw").is_checked()
    ada.field("name").fill("Faces")
    ada.field("description").fill("")
    page.locator("[name='task:upscale']").uncheck()
    page.get_by_label("Image to video", exact=True).check()
    ada.press("Publish")
    ada.sees("ada/faces is published, as version 2")
    now = {"description": "", "tags": ["sea", "sky"], "license": "MIT", "nsfw": True, "tasks": ["image-to-video"]}
    assert site.app(app).items() >= now.items() and site.bundle(app)["prompt"] == before["prompt"]


def test_what_was_typed_before_the_app_was_chosen_shows_what_it_replaces(site, visit):
    app = site.publish(tags=["sea", "sky"], license="MIT")["id"]
    page, ada = enter(visit, site, "/publish", size="desktop")
    ada.field("tags").fill("night")
    ada.field("app").select_option(app)
    expect(ada.field("license")).to_have_value("MIT")
    expect(page.locator(".replaces:visible")).to_have_text(["This replaces: sea, sky"])
    ada.look("replaces")
    ada.field("app").select_option("")
    expect(ada.field("license")).to_have_value("")
    expect(page.locator(".replaces:visible")).to_have_count(0)


@each_way
def test_a_cleared_name_is_anonymous_and_only_the_button_publishes(site, visit, script):
    site.publish()
    page, ada = enter(visit, site, "/publish", java_script_enabled=script)
    posts = []
    page.on("request", lambda request: request.url.endswith("/publish") and posts.append(request))
    ada.field("files").set_input_files(file("Plain.png", output()))
    expect(ada.field("creator")).to_have_value("Ada")
    ada.field("creator").fill("")
    ada.field("tags").fill("sea")
    ada.field("tags").press("Enter")
    ada.field("license").fill("MIT")
    assert posts == []
    ada.press("Publish")
    ada.sees("anonymous/plain is published")


def test_a_dropped_picture_replaces_the_thumbnail_only_when_asked(site, visit):
    app = site.publish(thumbnail_b64=b64(picture((640, 480))))["id"]
    first = thumbnail(site, app)
    page, ada = enter(visit, site, f"/publish?app={app}", size="desktop")
    for replaces in (False, True):
        page.goto(f"/publish?app={app}")
        ada.field("files").set_input_files(file("Private.png", output(colour="red")))
        expect(page.locator("#preview .cover").first).to_be_visible()
        if replaces:
            ada.look("thumbnail-choice")
            page.locator("#preview").get_by_label("Make the dropped picture").check()
        ada.press("Publish")
        ada.sees("is published")
        assert (thumbnail(site, app) != first) == replaces


@pytest.mark.parametrize(("code", "size"), [("en", "desktop"), ("ru", "phone")])
def test_the_dashboard_asks_before_it_removes_anything(site, visit, code, size):
    published = site.publish(deps=naming(PICTURE), thumbnail_b64=b64(picture()))
    app = published["id"]
    site.show(published, [picture()])
    send(site, app, PICTURE).raise_for_status()
    page, ada = enter(visit, site, f"/dashboard/apps/{app}", code=code, size=size)
    first = thumbnail(site, app)

    def tap(label):
        page.get_by_role("main").get_by_text(ada.says(label), exact=True).click()

    tap("Remove")
    assert len(site.app(app)["examples"]) == 1
    ada.look("question")
    ada.press("Yes, remove it")
    expect(page.locator(".pictures")).to_have_count(0)
    assert thumbnail(site, app) == first
    ada.field("thumbnail").set_input_files(file("new.png", picture(colour="red")))
    with page.expect_navigation():
        ada.press("Make it the thumbnail")
    assert thumbnail(site, app) not in (None, first)
    for label, answer in (("Remove the thumbnail", "Yes, remove it"), ("Withdraw them", "Yes, withdraw them")):
        tap(label)
        with page.expect_navigation():
            ada.press(answer)
    assert (thumbnail(site, app), site.get(path(app, PICTURE)).status_code, page.problems) == (None, 404, [])


def test_a_key_that_only_publishes_is_offered_no_removal_and_refused_one(site, visit):
    app = site.publish()
    site.show(app, [picture()])
    here = f"/dashboard/apps/{app['id']}"
    page, _ = enter(visit, site, here, another_key(site, "ci", "publish"))
    expect(page.locator(".pictures")).to_be_visible()
    assert "Remove" not in page.get_by_role("main").inner_text()
    form = {"action": "example-remove", "ids": site.app(app["id"])["examples"][0]["id"]}
    assert page.request.post(here, form=form).status == 403


def test_recovery_is_the_pages_one_action_and_names_what_it_revoked(site, visit):
    site.publish()
    recovery = another_key(site, "safe", "recovery")
    page, ada = enter(visit, site, "/dashboard/keys", recovery)
    for held in (recovery, ADA):
        ada.field("key").fill(held)
        with page.expect_navigation():
            ada.field("key").press("Enter")
        ada.sees("That was not done.")
    ada.look("recovery")
    ada.field("key").fill(new := page.locator(".command code").inner_text())
    ada.field("key").press("Enter")
    expect(page.get_by_role("status")).to_contain_text(hash_of(ADA)[:16])
    ada.look("recovered")
    assert [site.get("/v1/me", headers=bearer(one)).status_code for one in (ADA, new)] == [403, 200]


def test_keys_have_names_and_the_header_signs_out(site, visit):
    site.publish()
    page, ada = enter(visit, site, "/dashboard/keys", size="desktop")
    ada.field("key").fill(page.locator(".command code").inner_text())
    ada.field("name").fill("<b>Laptop")
    ada.press("Add the key")
    expect(page.locator(".rows strong")).to_have_text(["<b>Laptop"])
    own = page.locator(".rows li", has_text="signed in")
    own.get_by_text("Rename").click()
    own.get_by_label("Its name").fill("Studio")
    own.get_by_role("button", name="Save").click()
    expect(own).to_contain_text("Studio")
    ada.look("named-keys")
    page.get_by_role("banner").get_by_role("button", name="Sign out").click()
    page.goto("/dashboard")
    ada.sees("Your creator key")


def test_a_refusal_names_the_field_in_the_pages_language_and_an_error_leads_back(site, visit):
    app = site.publish()["id"]
    page, ada = enter(visit, site, f"/publish?app={app}", code="ru")
    ada.field("tags").fill(",".join(f"t{number}" for number in range(21)))
    ada.press("Publish")
    expect(page.get_by_role("alert")).to_contain_text("«Теги»")
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("/stars")
    page.goto("/apps/nobody/nothing")
    ada.look("error")
    ada.press("Back")
    page.wait_for_url("**/stars")
