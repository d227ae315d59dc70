"""The tab's routes keep consent for exactly what was shown, and take it only from this machine's user."""

import pytest

from tests.support.reach_cases import FOLDER, card, harmless_prompt, save_note
from tests.support.site import wait_until

pytestmark = pytest.mark.parametrize("comfy_server", ["stand-in"], indirect=True)


def allowing(reply):
    return {"allow_reach": [finding["identity"] for finding in reply.json()["reach"]]}


def test_consent_is_the_users_and_covers_only_what_was_shown(comfy):
    def publish(prompt, **more):
        return comfy.site.publish("Notes", prompt=prompt, hidden=True, app_mode={}, **more)["id"]

    app_id = publish(card(n3=save_note(FOLDER)))
    install = f"/comfy_apps/explore/{app_id}/install"
    shown = allowing(comfy.http.get(f"/comfy_apps/explore/{app_id}"))
    assert comfy.http.post(install, json=shown, auth=None).json()["needs_code"]
    assert comfy.http.post(install, json={"allow_reach": True}).json() == {"error": "allow_reach must be a list"}
    publish(card(n3=save_note("../models")), id=app_id)
    assert comfy.http.post(install, json=shown).json()["reach"][0]["value"] == "../models"
    assert comfy.store.apps() == []

    comfy.http.post(install, json=shown | {"version": 1}).raise_for_status()
    update = f"/comfy_apps/apps/{app_id}/update"
    refused = comfy.http.post(update, json=shown)
    assert (refused.status_code, comfy.store.get(app_id).version) == (409, 1)
    assert comfy.http.post(update, json=allowing(refused), auth=None).json()["needs_code"]
    assert comfy.http.post(update, json=allowing(refused)).json() == {"updated": True, "version": 2}


def test_a_stranger_can_neither_allow_a_stored_app_nor_override_an_advisory(comfy):
    app = comfy.add("Stored", card(n3=save_note("../input")))
    path = f"/comfy_apps/apps/{app.id}"
    shown = allowing(comfy.http.post(f"{path}/run"))
    for route in ("allow", "run_anyway"):
        assert comfy.http.post(f"{path}/{route}", json=shown, auth=None).json()["needs_code"]
    assert comfy.http.post(f"{path}/run").status_code == 409


def test_a_publish_tells_the_creator_their_apps_reach(comfy):
    app = comfy.add("Mine", harmless_prompt() | {"4": save_note(FOLDER)})
    path = f"/comfy_apps/apps/{app.id}/publishing"
    comfy.http.post(path, json={"id": app.id, "creator_name": "Ada"}).raise_for_status()
    wait_until(lambda: "progress" not in comfy.http.get(path).json())
    assert f'Writes files: output_folder of node 4 (SaveNote) is "{FOLDER}"' in comfy.http.get(path).json()["warnings"]
