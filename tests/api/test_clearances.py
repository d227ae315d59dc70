"""Moderators find what came together, clear it in one action, and undo that."""

import pytest

from registry.services.moderation.links import telling_links
from tests.support.builders import key, node, prompt
from tests.support.forms import signed_in, text
from tests.support.processes import comfy_apps
from tests.support.site import ADMIN

DAY = 86_400


def publish(site, creator, address, name=None, graph=None, **parts):
    """Each creator has a graph of their own, unless one is named."""
    nodes = prompt() | {"1": node(f"Node{graph or creator}")}
    app = site.publish(name or creator, key=key(creator), creator=creator, prompt=nodes, **parts)
    site.sql("DELETE FROM origins USING apps WHERE app = number AND id = $1", app["id"])
    sql = "INSERT INTO origins (app, address, expires_at) SELECT number, $2, $3 FROM apps WHERE id = $1"
    site.sql(sql, app["id"], address.encode(), site.now + 30 * DAY)
    return app["id"]


def admin(site, path, **params):
    return site.get(f"/v1/admin/{path}", params=params, headers=ADMIN).raise_for_status().json()


def clear(site, apps, **body):
    return site.ok("/v1/admin/clearances", {"apps": apps, "reason": "Spam", **body}, headers=ADMIN)


def test_waves_are_found_by_address_graph_and_link_until_they_expire(site):
    model = "Needs https://huggingface.co/Comfy-Org/flux/resolve/main/flux.safetensors"
    original = publish(site, "ada", "home", graph="Shared", description=model)
    copies = [publish(site, f"copy{n}", f"proxy{n}", graph="Shared", description=model) for n in range(3)]
    flood = [publish(site, f"flood{n}", "one-address", graph="Flood") for n in range(3)]
    adverts = [
        publish(site, f"ad{n}", f"other{n}", description=f"https://WWW.pills.example/{n}?r={n}") for n in range(3)
    ]

    found = admin(site, "waves")["waves"]
    members = {wave["id"]: admin(site, "wave", wave=wave["id"])["apps"] for wave in found}
    assert {name: [one["app"]["id"] for one in apps] for name, apps in members.items()} == {
        f"graph:{original}": [original, *copies],
        f"graph:{flood[0]}": flood,
        f"address:{flood[0]}": flood,
        "link:pills.example": adverts,
    }
    assert [one["cautions"] for one in members[f"graph:{original}"]] == [["original"], [], [], []]
    assert [one["cautions"] for one in members[f"address:{flood[0]}"]] == [[], [], []]
    assert "one-address" not in str([found, members]) and b"one-address".hex() not in str([found, members])
    for bad in ("", "address:nobody", "colour:red"):
        assert site.get("/v1/admin/wave", params={"wave": bad}, headers=ADMIN).status_code == 400

    site.now += 31 * DAY
    assert admin(site, "waves")["waves"] == [] and admin(site, "wave", wave=f"address:{flood[0]}")["apps"] == []


@pytest.mark.parametrize(
    ("description", "links"),
    [
        ("See [this](https://civitai.com/models/1) and https://docs.comfy.org/x.", set()),
        ("https://github.com/comfyanonymous/ComfyUI https://www.youtube.com/watch?v=1", set()),
        ("https://github.com/Evil/pack/releases, https://t.me/pills.", {"github.com/evil/pack", "t.me/pills"}),
        (
            "www.pills.example or http://huggingface.co.evil.example:81/a",
            {"pills.example", "huggingface.co.evil.example"},
        ),
    ],
)
def test_which_links_are_a_sign(description, links):
    assert telling_links(description) == links


def test_a_clearance_spares_and_its_undo_restores_only_what_it_did(site):
    plain, earlier, again, rebanned, pupil = (publish(site, name, "x") for name in ("a", "b", "c", "d", "pupil"))
    other = publish(site, "a", "y", name="Other")
    homework = publish(site, "pupil", "x", name="Homework")
    site.ok(f"/v1/apps/{plain}/report", {"reason": "Dismissed"})
    site.ok(f"/v1/admin/reports/{plain}/resolve", {}, headers=ADMIN)
    site.ok(f"/v1/apps/{plain}/report", {"reason": "Open"})
    site.ok(f"/v1/admin/apps/{earlier}/takedown", {"reason": "Before"}, headers=ADMIN)
    lot = [plain, earlier, again, rebanned, pupil]
    listed = site.names()

    dry = clear(site, lot, spare=[homework], ban=True, dry=True)
    assert dry["id"] is None and site.names() == listed
    assert {app["id"] for app in dry["apps"]} == set(lot) - {earlier} and len(dry["creators"]) == 4
    assert [app["id"] for app in dry["other_apps"]] == [other]

    done = clear(site, lot, spare=[homework], ban=True, harmful=True)
    assert done == dry | {"id": done["id"]} and site.names() == ["Homework"]
    assert admin(site, "reports")["reports"] == [] and site.try_publish(key=key("a")).status_code == 403
    question = {"apps": [{"id": plain, "version": 1}]}
    assert site.ok("/v1/advisories", question)["advisories"][0]["harmful"]

    site.ok(f"/v1/admin/apps/{again}/takedown", {"reason": "Spam"}, headers=ADMIN)
    site.ok("/v1/admin/creators/d/ban", {"reason": "Spam"}, headers=ADMIN)
    undo = f"/v1/admin/clearances/{done['id']}/undo"
    assert site.ok(undo, headers=ADMIN) == {"app_count": 3, "creator_count": 3}
    assert sorted(site.names()) == ["Homework", "Other", "a", "pupil"]
    assert [group["reasons"] for group in admin(site, "reports")["reports"]] == [["Open"]]
    assert site.ok("/v1/advisories", question)["advisories"] == []
    assert site.post(undo, headers=ADMIN).status_code == 409
    assert admin(site, "clearances")["clearances"][0]["undone_at"] == site.now

    unknown = "0" * 8 + plain[8:]
    for apps, status in (([], 400), ([plain, unknown], 404), ([earlier], 409)):
        assert site.post("/v1/admin/clearances", {"apps": apps, "reason": "x"}, headers=ADMIN).status_code == status
    assert "a" in site.names()


def test_held_apps_are_approved_or_rejected(start):
    site = start(hold_new_creators=True)
    good, bad = (site.publish(name, key=key(name), creator=name)["id"] for name in ("Good", "Bad"))
    assert [app["id"] for app in admin(site, "held")["apps"]] == [good, bad] and site.names() == []
    site.ok(f"/v1/admin/apps/{good}/approve", headers=ADMIN)
    site.ok(f"/v1/admin/apps/{bad}/reject", {"reason": "Spam"}, headers=ADMIN)
    assert admin(site, "held")["apps"] == [] and site.names() == ["Good"]
    assert {change["id"] for change in site.get("/v1/changes").json()["changes"]} == {good}
    assert site.post(f"/v1/admin/apps/{good}/reject", {"reason": "Late"}, headers=ADMIN).status_code == 409
    assert site.post(f"/v1/admin/apps/{bad}/approve", headers=ADMIN).status_code == 409
    site.ok(f"/v1/admin/apps/{bad}/restore", headers=ADMIN)
    assert [app["id"] for app in admin(site, "held")["apps"]] == [bad] and site.names() == ["Good"]


def test_the_audit_log_has_names_and_finds_a_creator(site):
    app = site.publish(creator="Ada Lovelace")
    publish(site, "bob", "x")
    site.ok("/v1/admin/creators/ada-lovelace/ban", {"reason": "Rude"}, headers=ADMIN)
    entries = admin(site, "audit", subject="ada-lovelace")["entries"]
    named = [[name["name"] for name in entry["names"].values()] for entry in entries]
    assert named == [["@ada-lovelace"], ["@ada-lovelace", app["slug"]]]
    with signed_in(site, token=site.token("mira", "moderate")) as moderator:
        for query in ("ada lovelace", "@ada-lovelace"):
            page = moderator.get("/moderation/audit", params={"q": query})
            assert "ban @ada-lovelace Rude" in text(page) and f"publish {app['slug']}" in text(page)
            assert f'href="/moderation/apps/{app["id"]}"' in page.text and "bob" not in text(page)


def test_a_verified_creator_and_a_featured_app_are_spared_unless_they_are_named(site):
    verified, featured, *spam = (publish(site, name, "one-address") for name in ("ada", "bob", "spam1", "spam2"))
    site.ok("/v1/admin/creators/ada/vouch", headers=ADMIN)
    site.ok(f"/v1/admin/apps/{featured}/feature", headers=ADMIN)
    env = {"COMFY_APPS_DATABASE_URL": site.settings.database_url, "COMFY_APPS_DATA_DIR": str(site.settings.data_dir)}
    site.sql("UPDATE origins SET expires_at = 2^40")  # the command runs on the real clock
    comfy_apps("admin", "clear", f"address:{spam[0]}", "--reason", "Spam", "--ban", "--yes", env=env)
    assert [site.get(f"/v1/apps/{app}").status_code for app in (verified, featured, *spam)] == [200, 200, 404, 404]
