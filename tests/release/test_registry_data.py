"""Today's server opens the data folder and the backup that the release wrote."""

import pytest

from registry.services.operations import derived_results
from tests.release import observe, released
from tests.support.builders import ADA, BOB, key, node
from tests.support.processes import as_json
from tests.support.site import bearer

DAY = 86_400


def changed_answers(site):
    recorded = released.recorded("registry")
    answers = observe.registry_answers(site.url, [(answer["path"], answer["token"]) for answer in recorded])
    for body in (answer["body"] for answer in answers if isinstance(answer.get("body"), dict)):
        if "understood" in body:  # apps that only meet the query as a wish follow those that match it
            del body["apps"][body["understood"]["first"] :]
    return [
        loss for then, now in zip(recorded, answers, strict=True) for loss in released.losses(then, now, then["path"])
    ]


def admin(database_url, data_dir, *arguments):
    return as_json("admin", *arguments, "--data-dir", data_dir, env={"COMFY_APPS_DATABASE_URL": database_url})


def id_of(slug):
    [answer] = [answer for answer in released.recorded("registry") if answer["path"] == f"/v1/apps/by-slug/{slug}"]
    return answer["body"]["app"]["id"]


def test_the_comparison_allows_only_additions():
    then = {"apps": [{"nsfw": False, "stars": 1}]}
    assert released.losses(then, {"apps": [{"nsfw": False, "stars": 1, "new": 2}]}) == []
    for apps in ([], [{"nsfw": False}], [{"nsfw": 0, "stars": 1}], [{"nsfw": False, "stars": 2}]):
        assert len(released.losses(then, {"apps": apps})) == 1


def test_a_data_folder_answers_as_it_did_and_gc_takes_only_its_orphan(upgraded):
    place = upgraded.settings.database_url, upgraded.settings.data_dir
    assert admin(*place, "gc")["orphans"] == 1  # a replaced thumbnail
    assert admin(*place, "verify")["problems"] == []
    assert changed_answers(upgraded) == []


def test_a_backup_restores_to_the_same_answers(start, new_database, tmp_path):
    url, folder = new_database(migrated=False), tmp_path / "restored"
    assert admin(url, folder, "restore", released.copy_of("backup", tmp_path / "backup"))["lost"] == []
    assert admin(url, folder, "verify")["problems"] == []
    assert changed_answers(start(database_url=url, data_dir=folder)) == []


def test_an_upgraded_registry_backs_up_into_its_old_backup(upgraded, start, new_database, tmp_path):
    backup = released.copy_of("backup", tmp_path / "backup")
    admin(upgraded.settings.database_url, upgraded.settings.data_dir, "backup", backup)
    admin(url := new_database(migrated=False), tmp_path / "restored", "restore", backup)
    assert changed_answers(start(database_url=url, data_dir=tmp_path / "restored")) == []


def test_keys_own_what_they_owned(upgraded):
    portrait = id_of("ada/portrait")
    for stranger in (BOB, key("revoked"), key("namesake")):
        assert upgraded.try_publish(id=portrait, key=stranger).status_code == 403
    for owner, version in ((ADA, 6), (key("spare"), 7)):
        published = upgraded.publish(id=portrait, key=owner, description=f"Take {version}")
        assert (published["slug"], published["version"]) == ("ada/portrait-studio", version)
    assert upgraded.app(portrait)["stars"] == 2
    assert upgraded.publish("Gift", id=id_of("ada/gift"))["version"] == 2
    assert upgraded.publish("Brand New")["slug"] == "ada/brand-new"
    assert upgraded.try_publish("From Afar", id=id_of("far/from-afar"), key=key("far")).status_code == 403


def test_moderation_still_holds(upgraded):
    own = {app["name"]: app["id"] for app in upgraded.get("/v1/me/apps", headers=bearer(BOB)).json()["apps"]}
    assert upgraded.try_publish("Stolen", id=own["Stolen"], key=BOB).status_code == 403
    assert upgraded.try_publish(key=key("spammer")).status_code == 403
    assert upgraded.try_publish(prompt={"1": node("Miner")}).status_code == 403
    upgraded.publish("Beach", id=own["Beach"], key=BOB, nsfw=False)
    assert upgraded.app(own["Beach"])["nsfw"] is True


@pytest.mark.parametrize("action", ["star", "ran"])
def test_old_events_count_once_and_age(upgraded, action):
    upscaler = id_of("boris/tu-xiang-fang-da")

    def counters():
        return [upgraded.app(upscaler)[name] for name in ("stars", "runs", "score")]

    upgraded.ok(f"/v1/apps/{upscaler}/{action}", {"star_key": "todays-fan"})
    assert counters() == [1, 1, 4]
    upgraded.advance(8 * DAY)
    assert counters() == [1, 1, 0]


def test_stored_apps_get_tasks_and_are_found_by_wishes_while_the_registry_serves(upgraded):
    portrait = id_of("ada/portrait")
    while upgraded.call(derived_results.rederive, 1).done:
        assert portrait in [app["id"] for app in upgraded.page(q="portrait")["apps"]]
    [task, *_] = upgraded.app(portrait)["tasks"]
    for query in ({"task": task}, {"q": "please make portraits for me"}):
        assert portrait in [app["id"] for app in upgraded.page(**query)["apps"]]
    assert changed_answers(upgraded) == []
