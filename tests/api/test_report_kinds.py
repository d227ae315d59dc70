"""A report has a kind, and may have a contact."""

import re

from registry.services.operations import upkeep
from tests.support.forms import signed_in, text
from tests.support.site import ADMIN


def test_the_queue_puts_grave_reports_first_and_its_walk_ends(site):
    apps = {name: site.publish(name)["id"] for name in ("Panel", "Spam", "Nude", "Virus")}
    reports = [("Panel", {}), ("Spam", {"kind": "spam"}), ("Spam", {"kind": "spam"}), ("Nude", {"kind": "nsfw"})]
    for name, more in [*reports, ("Virus", {"kind": "malware"})]:
        site.ok(f"/v1/apps/{apps[name]}/report", {"reason": "Bad", **more})
    for bad in ({"kind": "dull"}, {"contact": "x" * 255}, {"contact": 1}):
        assert site.post(f"/v1/apps/{apps['Panel']}/report", bad).status_code == 400
    queue = site.get("/v1/admin/reports", headers=ADMIN).json()["reports"]
    assert [(group["app"]["name"], *group["kinds"]) for group in queue] == [
        ("Virus", "malware"),
        ("Nude", "nsfw"),
        ("Spam", "spam"),
        ("Panel", "other"),
    ]

    def following(page):
        return re.findall('href="/moderation/apps/([^"]+)">Next reported app', page.text)

    with signed_in(site, token=site.token("mira", "moderate")) as moderator:
        cases = {name: f"/moderation/apps/{app_id}" for name, app_id in apps.items()}
        assert following(moderator.get(cases["Virus"])) == [apps["Nude"]]
        assert following(moderator.post(cases["Nude"], data={"action": "take-down", "reason": "No"})) == [apps["Spam"]]
        assert following(moderator.get(cases["Panel"])) == []
        erased = moderator.post(cases["Nude"], data={"action": "erase", "reason": "No", "sure": "on"})
        assert "erased" in text(erased) and "taken down" not in text(erased)


def test_only_moderators_see_a_contact_which_goes_after_its_report_is_closed(site):
    app = site.publish()
    contact = "<b>me@example.org"
    with signed_in(site, token=site.token("mira", "moderate")) as http:
        sent = http.post(
            f"/apps/{app['slug']}/report", data={"reason": "Mine", "kind": "copyright", "contact": contact}
        )
        assert sent.status_code == 200 and "example.org" not in sent.text
        site.now += 90 * 86_400
        site.call(upkeep.prune)
        (reason,) = site.get(f"/v1/admin/reports/{app['id']}", headers=ADMIN).json()["reasons"]
        assert (reason["kinds"], reason["contacts"]) == (["copyright"], [contact])
    site.ok(f"/v1/admin/apps/{app['id']}/takedown", {"reason": "Copied"}, headers=ADMIN)
    with signed_in(site, token=site.token("max", "moderate")) as http:
        assert f"Contact: {contact}" in text(http.get(f"/moderation/apps/{app['id']}"))
    site.now += 30 * 86_400
    site.call(upkeep.prune)
    assert site.sql("SELECT reason, contact FROM reports") == [("Mine", None)]
