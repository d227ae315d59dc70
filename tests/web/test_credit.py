"""An app that is made from another's workflow credits it."""

import uuid

import pytest

from registry.bundle.credit import KEY
from tests.support import forms
from tests.support.builders import BOB, node
from tests.support.site import ADMIN

BOBS = {"key": BOB, "creator": "Bob"}


def downloaded(site, app):
    return site.get(f"/apps/{app['slug']}/workflow.json").json()


@pytest.mark.parametrize("extra", [{}, None, {"ds": "é"}, {KEY: {"id": str(uuid.uuid4()), "version": 9}}])
def test_a_downloaded_workflow_credits_its_app(shared_site, extra):
    app = shared_site.publish(workflow={"extra": extra, "nodes": []})
    credit = {KEY: {"id": app["id"], "version": 1}}
    assert downloaded(shared_site, app) == {"nodes": [], "extra": (extra or {}) | credit}


def test_both_pages_show_the_credit_while_both_apps_may_be_seen(site):
    original = site.publish(license="CC-BY-4.0")
    site.publish("First", **BOBS)
    with forms.signed_in(site, BOB) as http:
        picture = forms.output(workflow=downloaded(site, original))
        preview = forms.text(forms.publish(http, picture, path="/publish?preview=1"))
        assert "Based on ada/portrait-studio, version 1 Its licence: CC-BY-4.0" in preview
        remix_id = str(uuid.uuid4())
        forms.publish(http, picture, new_id=remix_id, hide_workflow="on").raise_for_status()
    site.publish("Renamed", id=remix_id, **BOBS)
    site.publish("Studio", id=original["id"])
    assert site.app(remix_id)["based_on"] == {"id": original["id"], "slug": "ada/studio", "version": 1}
    assert "Based on ada/studio, version 1" in site.get("/apps/bob/renamed").text
    section = site.get("/apps/ada/studio").text.partition("Apps based on this one")[2].partition("</section>")[0]
    assert 'href="/apps/bob/renamed"' in section

    def moderate(app_id, action, **body):
        site.ok(f"/v1/admin/apps/{app_id}/{action}", {"reason": "a test", **body}, headers=ADMIN)

    def is_named():
        return site.app(remix_id)["based_on"] is not None or "ada/studio" in site.get("/apps/bob/renamed").text

    moderate(remix_id, "nsfw", nsfw=True)
    assert "Renamed" not in site.get("/apps/ada/studio").text
    moderate(remix_id, "nsfw", nsfw=False)
    moderate(original["id"], "nsfw", nsfw=True)
    assert not is_named()
    moderate(original["id"], "nsfw", nsfw=False)
    assert is_named()
    moderate(original["id"], "takedown")
    assert not is_named()


def test_a_claim_that_does_not_hold_is_not_recorded(shared_site):
    original = shared_site.publish("Original")
    unrelated = {"prompt": {"1": node("Other")}, "app_mode": {}, "workflow": {"nodes": []}}
    claims = [
        {"based_on": {"id": str(uuid.uuid4()), "version": 1}},
        {"based_on": {"id": original["id"], "version": 2}},
        {"based_on": {"id": original["id"], "version": 1}, **unrelated},
    ]
    for claim in claims:
        app = shared_site.publish(**BOBS, **claim)
        assert any(warning.startswith("No credit was recorded") for warning in app["warnings"])
        assert shared_site.app(app["id"])["based_on"] is None
