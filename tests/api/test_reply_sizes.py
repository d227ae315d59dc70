"""No creator or reporter can make a reply large, and all that is left out of one can be asked for."""

import json

from registry.client import RegistryClient
from registry.services.catalogue import feed
from registry.services.mirror import sync
from registry.services.moderation import reports
from tests.support.builders import ADA
from tests.support.processes import comfy_apps
from tests.support.site import ADMIN, bearer, in_own_loop

MIB = 1024 * 1024


def add_versions(site, last, changelog):
    """Copies of the only app's first version."""
    site.sql(
        """INSERT INTO versions (app, version, sha256, size, changelog, created_at, name, description, hide_workflow,
                                 hosted_only)
           SELECT app, n, sha256, size, $2, created_at, name, '', false, false
           FROM versions, generate_series(2, $1) n""",
        last,
        changelog,
    )


def come_and_go(site, app_id):
    site.delete(f"/v1/apps/{app_id}", headers=bearer(ADA)).raise_for_status()
    site.ok(f"/v1/apps/{app_id}/restore", headers=bearer(ADA))


def feed_pages(site):
    cursor = ""
    while (page := (reply := site.get("/v1/changes", params={"cursor": cursor})).json())["changes"]:
        yield len(reply.content), page["changes"]
        cursor = page["next_cursor"]


def test_many_long_changelogs_and_restorations_make_small_pages_that_lack_nothing(site):
    app_id = site.publish()["id"]
    add_versions(site, 150, "😀" * 4_000)
    come_and_go(site, app_id)
    site.sql(
        """INSERT INTO changes (app, kind, created_at)
           SELECT app, kind, created_at FROM changes, generate_series(1, 83) n
           WHERE kind <> 'publish' ORDER BY n, seq"""
    )
    sizes, pages = zip(*feed_pages(site), strict=True)
    changes = [change for page in pages for change in page]
    assert max(sizes) < MIB and sum(sizes) < 3 * MIB and len({change["seq"] for change in changes}) == 169
    restored = [item for change in changes if change["kind"] == "restore" for item in change["app"]["versions"]]
    assert sorted(item["version"] for item in restored) == list(range(1, 151))

    reply = site.get(f"/v1/apps/{app_id}/versions")
    first_page = reply.json()
    assert len(reply.content) < MIB and 1 < first_page["next_before"] < 150
    assert [item["version"] for item in first_page["versions"]] == [*range(150, first_page["next_before"] - 1, -1)]
    assert len(site.get("/apps/ada/portrait-studio").content) < 100_000

    async def ask():
        async with RegistryClient(site.url) as client:
            return await client.versions(app_id)

    assert [(item.version, len(item.changelog)) for item in in_own_loop(ask())] == [
        *((number, 4_000) for number in range(150, 1, -1)),
        (1, 0),
    ]


def test_a_mirror_gets_all_of_a_change_that_is_split(start, monkeypatch):
    monkeypatch.setattr(feed, "PAGE_BYTES", 300)
    monkeypatch.setattr(feed, "SLUGS_AT_ONCE", 4)
    source, copy = start(), start()
    app_id = source.publish()["id"]
    for number in range(2, 4):
        source.publish(id=app_id, changelog=f"Take {number}" * 30)
    source.sql("INSERT INTO slugs SELECT 'ada/old-' || n, number FROM apps, generate_series(1, 9) n")
    source.sql("DELETE FROM changes")  # as for a mirror that read them while the app was away
    come_and_go(source, app_id)
    assert [len(page) for _, page in feed_pages(source)] == [1] * 6
    outcome = copy.call(sync.mirror, source.url, lambda *_: None)
    assert (outcome.versions, outcome.left_out) == (3, [])
    assert copy.get(f"/v1/apps/{app_id}/versions").json() == source.get(f"/v1/apps/{app_id}/versions").json()
    assert len(copy.sql("SELECT FROM slugs")) == 10


def test_junk_reports_hide_no_reason_and_no_app(site, monkeypatch):
    monkeypatch.setattr(reports, "APPS_A_PAGE", 1)
    monkeypatch.setattr(reports, "REASONS_A_PAGE", 15)
    app_id, other = site.publish(description="x" * 4_000)["id"], site.publish("Other")["id"]
    real = "It steals keys: " + "see node 7, " * 35 + "really"
    given = [real, *(f"junk {n}" for n in range(21))]
    for reason in [*given, " junk 0", "junk 0\n"]:
        site.ok(f"/v1/apps/{app_id}/report", {"reason": reason})
    site.ok(f"/v1/apps/{other}/report", {"reason": "Broken"})

    def read(path, name):
        items, cursor = [], ""
        while cursor is not None:
            page = site.get(f"/v1/admin/{path}", params={"cursor": cursor}, headers=ADMIN).json()
            items, cursor = items + page[name], page["next_cursor"]
        return items

    first, second = read("reports", "reports")
    assert (first["count"], first["reason_count"], first["reasons"]) == (24, 22, given[:20][::-1])
    assert len(first["app"]["description"]) == 300 and second["reasons"] == ["Broken"]
    folded = [(item["reason"], item["count"]) for item in read(f"reports/{app_id}", "reasons")]
    assert folded == [(reason, 3 if reason == "junk 0" else 1) for reason in given]

    place = ("admin", "reports", "--data-dir", site.settings.data_dir)
    env = {"COMFY_APPS_DATABASE_URL": site.settings.database_url}
    assert json.loads(comfy_apps(*place, "--json", env=env).stdout)["reports"][0]["reasons"] == given[::-1]
    shown = comfy_apps(*place, env=env).stdout
    assert "really" in shown and "junk 20" in shown and shown.count("junk 0") == 1
