"""Those who have installed an app learn what has become of it, from its registry or from a mirror."""

import uuid

import pytest

from registry.client import RegistryClient, RegistryError
from registry.services.mirror.sync import mirror
from tests.support.builders import ADA, BOB, node, prompt
from tests.support.forms import signed_in, text
from tests.support.processes import as_json
from tests.support.site import ADMIN, ADMIN_TOKEN, bearer

HARMFUL = {"reason": "a private note", "public_reason": "It steals keys", "harmful": True}


def ask(site, app_id, version=1):
    """The kind, the reason, whether it is harmful and what is blocked; or None."""
    reply = site.ok("/v1/advisories", {"apps": [{"id": app_id, "version": version}]})
    assert "private" not in str(reply)
    for advisory in reply["advisories"]:
        return advisory["kind"], advisory["reason"], advisory["harmful"], advisory["blocked"]
    return None


def moderate(site, app_id, action, body=None):
    site.ok(f"/v1/admin/apps/{app_id}/{action}", body, headers=ADMIN)


def test_each_fate_of_a_version_is_told(shared_site):
    site = shared_site
    app_id = site.publish("Fates", prompt=prompt() | {"1": node("Miner")})["id"]
    site.publish("Fates", id=app_id)
    assert ask(site, app_id) is ask(site, app_id, 9) is ask(site, str(uuid.uuid4())) is None

    site.ok(f"/v1/apps/{app_id}/versions/1/yank", headers=bearer(ADA))
    assert (ask(site, app_id.upper()), ask(site, app_id, 2)) == (("yanked", "", False, None), None)
    site.ok("/v1/admin/blocklist", {"kind": "class", "name": "MINER", "reason": "It mines"}, headers=ADMIN)
    assert (ask(site, app_id), ask(site, app_id, 2)) == (("blocked", "It mines", False, "miner"), None)

    site.delete(f"/v1/apps/{app_id}", headers=bearer(ADA)).raise_for_status()
    assert ask(site, app_id) == ("blocked", "It mines", False, None)
    assert ask(site, app_id, 2) == ("unpublished", "", False, None)

    moderate(site, app_id, "takedown", HARMFUL)
    assert ask(site, app_id) == ask(site, app_id, 9) == ("taken-down", "It steals keys", True, None)
    moderate(site, app_id, "restore")
    assert ask(site, app_id, 2) == ("unpublished", "", False, None)
    moderate(site, app_id, "takedown", {"reason": "a private note"})
    assert ask(site, app_id) == ("taken-down", "", False, None)


def test_a_blocked_pack_and_a_ban_are_told(shared_site):
    site = shared_site
    app_id = site.publish("Packed", key=BOB, creator="Bob", deps={"customNodes": [{"pack": "eve/Bad-Pack"}]})["id"]
    site.ok("/v1/admin/blocklist", {"kind": "pack", "name": "bad-pack"}, headers=ADMIN)
    assert ask(site, app_id) == ("blocked", "", False, "bad-pack")
    site.ok("/v1/admin/creators/bob/ban", {"reason": "a private note"}, headers=ADMIN)
    assert ask(site, app_id) == ("taken-down", "", False, None)


def test_an_erasure_keeps_the_takedowns_advisory_and_can_change_it(shared_site):
    site = shared_site
    app_id = site.publish("Erased")["id"]
    moderate(site, app_id, "takedown", HARMFUL)
    moderate(site, app_id, "erase", {"reason": "a private note"})
    assert ask(site, app_id) == ("erased", "It steals keys", True, None)
    moderate(site, app_id, "erase", {"reason": "a private note", "public_reason": "A leak", "harmful": False})
    assert ask(site, app_id) == ("erased", "A leak", False, None)
    (record,) = (site.settings.data_dir / "blobs").glob("*erasures*")
    assert "A leak" in record.read_text() and "steals" not in record.read_text()


def test_the_command_and_the_moderators_page_mark_an_app_as_harmful(shared_site):
    site = shared_site
    app_id = site.publish("Marked", description="Unlike what other tests erase")["id"]
    env = {"COMFY_APPS_DATABASE_URL": site.settings.database_url, "COMFY_APPS_DATA_DIR": str(site.settings.data_dir)}
    as_json("admin", "takedown", app_id, "--reason", "private", "--public-reason", "Bad", "--harmful", env=env)
    assert ask(site, app_id) == ("taken-down", "Bad", True, None)
    with signed_in(site, token=ADMIN_TOKEN) as http:
        case = f"/moderation/apps/{app_id}"
        assert "The public reason: Bad It is marked as harmful." in text(http.get(case))
        form = {"action": "take-down", "reason": "private", "public_reason": "Milder"}
        http.post(case, data=form).raise_for_status()
        assert ask(site, app_id) == ("taken-down", "Milder", False, None)
        http.post(case, data=form | {"action": "erase", "sure": "on", "harmful": "on"}).raise_for_status()
        assert ask(site, app_id) == ("erased", "Milder", True, None)


@pytest.mark.parametrize(
    ("apps", "sentence"),
    [
        (None, "apps must be a list of at most 1,000"),
        ([{"id": str(uuid.uuid4()), "version": 1}] * 1_001, "apps must be a list of at most 1,000"),
        (["x"], "apps must be a list of at most 1,000"),
        ([{"id": "x", "version": 1}], "UUID"),
        ([{"id": str(uuid.uuid4())}], "version must be"),
        ([{"id": str(uuid.uuid4()), "version": 2**31}], "version must be"),
    ],
)
def test_a_bad_question_gets_one_sentence(shared_site, apps, sentence):
    reply = shared_site.post("/v1/advisories", {"apps": apps})
    assert reply.status_code == 400 and sentence in reply.json()["error"]


@pytest.mark.anyio
async def test_a_private_read_only_registry_answers_any_number_of_versions_to_its_token(start):
    site = start()
    app_id = site.publish()["id"]
    moderate(site, app_id, "takedown", HARMFUL)
    token = site.token("reader")
    stores = {"database_url": site.settings.database_url, "data_dir": site.settings.data_dir}
    closed = start(**stores, read_only=True, access="private")
    pairs = [(app_id, version) for version in range(1, 1_202)]
    async with RegistryClient(closed.url, token=token) as client:
        advisories = await client.advisories(pairs)
    assert [(advisory.id, advisory.version) for advisory in advisories] == pairs
    assert advisories[0].sentence("X").endswith("moderators, and is marked as harmful: It steals keys.")
    async with RegistryClient(closed.url) as client:
        with pytest.raises(RegistryError, match="access token"):
            await client.advisories(pairs)


def test_mirrors_pass_advisories_on_and_lift_them(start):
    source, copy, second_hand = start(), start(), start()

    def sync():
        copy.call(mirror, source.url, lambda *_: None, erase=True)
        second_hand.call(mirror, copy.url, lambda *_: None)

    removed, erased = (source.publish(name)["id"] for name in ("Removed", "Erased"))
    blocked = source.publish("Blocked", prompt=prompt() | {"1": node("Miner")})["id"]
    sync()
    moderate(source, removed, "takedown", HARMFUL)
    moderate(source, erased, "erase", HARMFUL)
    source.ok("/v1/admin/blocklist", {"kind": "class", "name": "Miner", "reason": "It mines"}, headers=ADMIN)
    sync()
    for site in (copy, second_hand):
        assert ask(site, removed) == ("taken-down", "It steals keys", True, None)
        assert ask(site, erased) == ("erased", "It steals keys", True, None)
        assert ask(site, blocked) == ("blocked", "It mines", False, "miner")

    moderate(source, removed, "restore")
    source.delete("/v1/admin/blocklist?kind=class&name=Miner", headers=ADMIN).raise_for_status()
    sync()
    assert [ask(site, app_id) for site in (copy, second_hand) for app_id in (removed, blocked)] == [None] * 4
