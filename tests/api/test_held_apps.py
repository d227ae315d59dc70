"""An operator can hold new creators' apps for review. Their owners are told, and nobody else is."""

import pytest
from click.testing import CliRunner

from registry.cli import comfy_apps
from registry.protocol.review import HELD_WARNING
from tests.api.test_who_sees_an_app import ADVISORIES, BY_ADDRESS, FEED, LISTS, PAGES, App, routes, told, visiting
from tests.support import forms, processes
from tests.support.builders import ADA, BOB, node, picture, prompt
from tests.support.site import ADMIN, bearer


@pytest.fixture
def site(start):
    return start(hold_new_creators=True)


def approve(site, app_id):
    site.ok(f"/v1/admin/apps/{app_id}/approve", headers=ADMIN)


def test_a_moderator_lists_approves_and_rejects_on_the_command_line(site):
    good, bad = site.publish("Good"), site.publish("Bad", key=BOB, creator="Bob")
    env = {"COMFY_APPS_DATABASE_URL": site.settings.database_url, "COMFY_APPS_DATA_DIR": str(site.settings.data_dir)}
    listed = processes.comfy_apps("admin", "held", env=env).stdout
    assert good["slug"] in listed and bad["slug"] in listed
    processes.comfy_apps("admin", "approve", good["slug"], env=env)
    processes.comfy_apps("admin", "reject", bad["slug"], "--reason", "Spam", env=env)
    assert "No app is held" in processes.comfy_apps("admin", "held", env=env).stdout
    assert [site.get(f"/v1/apps/{app['id']}").status_code for app in (good, bad)] == [200, 404]


def test_a_held_app_is_nowhere_public_until_it_is_approved(site):
    parts = {
        "creator": "heldmaker",
        "tags": ["heldtag"],
        "tasks": ["upscale"],
        "prompt": prompt() | {"1": node("heldnode", ckpt_name="heldmodel.safetensors")},
        "deps": {"models": [{"name": "heldmodel.safetensors", "url": "https://models.example/heldlink"}]},
    }
    reply = site.publish("heldtitle lighthouse", **parts)
    assert (reply["held"], reply["warnings"][0]) == (True, HELD_WARNING)
    assert site.publish("heldtitle lighthouse", id=reply["id"], **parts)["held"]
    assert [card["status"] for card in site.get("/v1/me/apps", headers=bearer(ADA)).json()["apps"]] == ["held"]
    site.delete(f"/v1/apps/{reply['id']}", headers=bearer(ADA)).raise_for_status()
    site.ok(f"/v1/apps/{reply['id']}/restore", headers=bearer(ADA))

    app = App("held", reply["id"])
    with visiting(site, wants_nsfw=True) as visitor:
        for route in routes(LISTS, FEED):
            assert not any(told(answer, app) for answer in visitor.search(route, app)), route
        for route in routes(BY_ADDRESS, PAGES):
            assert visitor.ask(route, app).status_code == 404, route
        assert visitor.ask(ADVISORIES, app).json() == {"advisories": []}

        approve(site, app.id)
        assert told(visitor.ask("POST /v1/sources", app), app)
    [change] = site.get("/v1/changes").json()["changes"]
    assert [version["version"] for version in change["app"]["versions"]] == [2, 1]
    assert not site.publish("Her second")["held"]


def test_a_creator_whose_app_was_refused_is_still_new(site):
    refused = site.publish(key=BOB)
    site.ok(f"/v1/admin/apps/{refused['id']}/takedown", {"reason": "spam"}, headers=ADMIN)
    assert site.publish("Again", key=BOB)["held"]
    site.ok(f"/v1/admin/apps/{refused['id']}/restore", headers=ADMIN)
    assert site.names() == []


def test_the_command_line_says_so_and_loses_no_example(site, tmp_path, monkeypatch):
    monkeypatch.setenv("COMFY_APPS_REGISTRY", site.url)
    (tmp_path / "card.png").write_bytes(forms.output())
    (tmp_path / "example.png").write_bytes(picture(colour="red"))

    def run(*arguments):
        result = CliRunner().invoke(comfy_apps, [str(argument) for argument in arguments])
        assert result.exit_code == 0, (result.output, result.exception)
        return " ".join(result.output.split())

    publish = ["publish", tmp_path / "card.png", "--creator", "North", "--name", "Card"]
    first = run(*publish, "--example", tmp_path / "example.png")
    assert "Sent north/card@1 for review" in first and HELD_WARNING in first
    again = run(*publish)
    assert "nothing has changed" in again and HELD_WARNING in again
    [(app_id,)] = site.sql("SELECT id FROM apps")
    approve(site, app_id)
    assert len(site.app(app_id)["examples"]) == 1
