"""What the terminal shows of reach, of the changes between versions, and of advisories."""

import json
import time

import pytest
from click.testing import CliRunner

from registry.bundle.errors import AppError
from registry.cli import comfy_apps as command
from registry.cli import output
from registry.client.config import config_file
from registry.local import AppStore, HarmfulApp
from registry.local.store import advisories, advisory_records, consent
from tests.support.builders import ADA
from tests.support.processes import as_json, comfy_apps, failure
from tests.support.reach_cases import FOLDER, card, harmless_prompt, save_note
from tests.support.site import ADMIN, bearer, wait_until


def release(site, prompt, **app):
    return site.publish(prompt=prompt, app_mode={"inputs": []}, **app)


def take_down(site, app, harmful):
    body = {"reason": "for moderators", "public_reason": "It steals keys", "harmful": harmful}
    site.ok(f"/v1/admin/apps/{app['id']}/takedown", body, headers=ADMIN)


def test_reach_has_a_question_of_its_own(site, monkeypatch):
    slug = release(site, card(n3=save_note(FOLDER)))["slug"]
    assert FOLDER in comfy_apps("show", slug).stdout and "writes" in comfy_apps("search").stdout
    assert as_json("search", "--no-reach")["apps"] == []
    assert "--allow-reach" in failure("install", slug, "--yes")

    monkeypatch.setattr(output, "can_ask", lambda: True)
    refused = CliRunner().invoke(command, ["install", slug], input="y\nn\n")
    assert FOLDER in refused.output and "Allow this?" in refused.output and AppStore().apps() == []
    assert CliRunner().invoke(command, ["install", slug], input="y\ny\n").exit_code == 0


def test_diff_and_a_dry_update_change_nothing(site):
    app = release(site, harmless_prompt())
    slug = app["slug"]
    assert "nothing was found in its values" in comfy_apps("install", slug, "--yes").stdout
    release(site, card(n3=save_note(FOLDER)), id=app["id"])
    for arguments in (["diff", slug], ["diff", f"{slug}@1"], ["diff", f"{slug}@1", f"{slug}@2"], ["update", "--dry"]):
        assert FOLDER in comfy_apps(*arguments).stdout
    assert as_json("diff", slug)["new_reach"][0]["value"] == FOLDER
    assert "--allow-reach" in failure("update", "--yes") and AppStore().get(slug).version == 1
    assert FOLDER in comfy_apps("update", "--allow-reach").stderr

    release(site, card(n3=save_note(FOLDER)), id=app["id"], deps={"customNodes": [{"pack": "notes"}]})
    assert "add --yes" in failure("update", "--allow-reach") and AppStore().get(slug).version == 2
    comfy_apps("update", "--yes")


def test_only_a_harmful_app_is_stopped_and_only_its_user_overrides_that(site):
    yanked, harmful = (release(site, harmless_prompt()) for _ in range(2))
    for app in (yanked, harmful):
        comfy_apps("install", app["id"], "--yes")
    assert as_json("audit")["advisories"] == []
    release(site, card(), id=yanked["id"])
    site.ok(f"/v1/apps/{yanked['id']}/versions/1/yank", headers=bearer(ADA))
    take_down(site, harmful, harmful=True)

    assert "harmful" in comfy_apps("list").stdout
    told = comfy_apps("audit", ok=False).stdout
    assert "It steals keys" in told and "yanked" in told and "for moderators" not in told
    assert "yanked" in advisories.require_runnable(AppStore().get(yanked["id"]))[0]
    app = AppStore().get(harmful["id"])
    with pytest.raises(HarmfulApp, match="It steals keys"):
        advisories.require_runnable(app)

    agent = consent.caller_is_agent.set(True)
    with pytest.raises(AppError, match="an agent cannot"):
        advisory_records.override(app)
    consent.caller_is_agent.reset(agent)
    assert "not marked as harmful" in failure("audit", "--run-anyway", yanked["id"])
    comfy_apps("audit", "--run-anyway", app.id)
    assert "harmful" in advisories.require_runnable(app)[0]


def test_a_run_renews_an_old_answer_and_each_registry_hears_only_of_its_own(site, start):
    other = start()
    here = release(site, harmless_prompt())
    there = release(other, harmless_prompt())
    comfy_apps("install", here["id"], "--yes")
    comfy_apps("install", there["id"], "--yes", "--registry", other.url)
    # The same id means another app on this registry.
    take_down(site, release(site, card(), id=there["id"]), harmful=True)
    assert as_json("audit") == {"advisories": [], "unchecked": []}

    take_down(site, here, harmful=False)
    app = AppStore().get(here["id"])
    assert advisories.require_runnable(app) == []
    for file in config_file("advisories").iterdir():
        file.write_text(json.dumps({"asked_at": time.time() - 25 * 3600}))
    assert "taken down" in wait_until(lambda: advisories.require_runnable(app))[0]
