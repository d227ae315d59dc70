"""Moderators verify names and feature apps, and nobody else gets to look verified."""

import pytest

from registry.services.accounts.lookalikes import skeletons
from registry.services.mirror.sync import mirror
from tests.support.builders import BOB, key
from tests.support.site import ADMIN


def act(site, path):
    return site.ok(f"/v1/admin/{path}", headers=ADMIN)


def waiting(site):
    return [row["name"] for row in site.get("/v1/admin/names", headers=ADMIN).json()["lookalikes"]]


@pytest.mark.parametrize(
    "name",
    [
        "COMFY ORG",
        "comfy_org!",
        "C o m f y O r g",
        "Cornfy 0rg",
        "\u0421\u043emf\u0443 \u041erg",
        "\u0421\u041e\u041cFY \u041eRG",
        "Comfy\u200b\u3164Org\ufe0f",
        "Comfy | Org™",
        "Comfy—Org ✅",
        "Cómfy Örg",
        "\uff23omfy \U0001d40erg",
    ],
)
def test_these_names_look_like_comfy_org(name):
    assert skeletons(name) & skeletons("Comfy Org")


@pytest.mark.parametrize(
    ("one", "other"), [("Comfy Org", "Comfy Fan"), ("Иван", "Инна"), ("张伟", "张敏"), ("राम", "रीमा"), ("🎨", "🐈")]
)
def test_these_names_differ(one, other):
    assert not skeletons(one) & skeletons(other)


def test_the_mark_stays_with_one_name_of_one_creator(site):
    app = site.publish()
    unnamed = site.publish("Unnamed", creator="anonymous")
    site.publish("Bob's", key=BOB, creator="Bob")
    assert act(site, "creators/ada/vouch")["name"] == "Ada"
    assert [card["name"] for card in site.page()["apps"] if card["verified"]] == ["Portrait Studio"]
    assert site.post(f"/v1/admin/creators/{unnamed['id']}/vouch", headers=ADMIN).status_code == 409

    for name, is_verified in [("Comfy Org", False), ("Ада", False), ("Ada", True)]:
        site.publish(id=app["id"], creator=name)
        assert site.app(app["id"])["verified"] is is_verified
    site.ok(f"/v1/admin/apps/{app['id']}/transfer", {"to": "bob"}, headers=ADMIN)
    assert not site.app(app["id"])["verified"]

    later = site.publish("Later")
    assert site.app(later["id"])["verified"]
    act(site, "creators/ada/unvouch")
    assert not site.app(later["id"])["verified"]


def test_a_lookalike_is_refused_and_earlier_ones_wait_for_a_decision(site):
    site.publish(creator="Comfy Org")
    kept = site.publish(key=BOB, creator="C0mfy Org")
    eves = {"key": key("eve"), "creator": "comfy.org"}
    removed = site.publish(**eves)
    act(site, "creators/comfy-org/vouch")
    assert waiting(site) == ["C0mfy Org", "comfy.org"]

    site.publish(id=kept["id"], key=BOB, creator="C0mfy Org")
    for name in ("C0mfy Org", "Comfy Org", "Bob ✅"):
        assert site.try_publish("New", key=BOB, creator=name).status_code == 409
    assert site.try_publish(id=kept["id"], key=BOB, creator="Comfy Org").status_code == 409

    act(site, f"apps/{kept['id']}/allow-name")
    act(site, f"apps/{removed['id']}/remove-name")
    assert not site.app(site.publish("New", key=BOB, creator="C0mfy Org")["id"])["verified"]
    assert waiting(site) == []
    assert site.app(removed["id"])["slug"] == "anonymous/portrait-studio"
    assert site.try_publish(id=removed["id"], **eves).status_code == 409


def test_a_mirror_follows_the_marks_and_the_credit(start):
    source, copy = start(), start()
    app = source.publish()
    remix = source.publish("Remix", key=BOB, creator="Bob", based_on={"id": app["id"], "version": 1})
    act(source, "creators/ada/vouch")
    act(source, f"apps/{app['id']}/feature")
    source.publish(id=app["id"])

    def follow():
        assert copy.call(mirror, source.url, lambda *_: None).left_out == []

    follow()
    assert source.names(featured=1) == copy.names(featured=1) == ["Portrait Studio"]
    assert copy.app(app["id"])["verified"]
    assert copy.app(remix["id"])["based_on"] == {"id": app["id"], "slug": app["slug"], "version": 1}
    assert copy.try_publish(key=key("eve"), creator="ADA").status_code == 409

    act(copy, f"apps/{app['id']}/unfeature")
    act(source, "creators/ada/unvouch")
    follow()
    assert copy.names(featured=1) == []
    assert not copy.app(app["id"])["verified"]
