"""What the tab made in an earlier release is taken over once, and nothing else is."""

import json

from registry.local import AppStore
from registry.local.packing.fingerprints import fingerprint_of
from registry.local.store import consent
from registry.local.store.earlier_apps import adopt_earlier_apps
from registry.local.store.folder import read_checked
from tests.support.builders import bundle
from tests.support.reach_cases import FILE, FOLDER, NOTE, card, save_note

WORKFLOW = {"nodes": [{"id": 3, "type": "SaveNote", "widgets_values": [NOTE, FOLDER, FILE]}]}
MADE_BY_TAB = {"saved_workflow": "notes.json", "follows": fingerprint_of(WORKFLOW).model_dump(), "packed": {}}


def test_only_the_tabs_own_apps_are_adopted(tmp_path):
    store = AppStore(tmp_path / "apps")

    def stored(state, folder=FOLDER):
        app = store.add(bundle(nodes=card(n3=save_note(folder)), workflow=WORKFLOW, appMode={}))
        (app.path / "comfy-apps.json").write_text(json.dumps(state))
        return app

    apps = {
        "the tab's": stored(MADE_BY_TAB),
        "the first release's": stored({"saved_workflow": None}),
        "the panel's": stored({}),
        "overwritten": stored(MADE_BY_TAB, "../models"),
    }
    adopt_earlier_apps(store.root)
    apps["a later arrival"] = stored(MADE_BY_TAB)
    adopt_earlier_apps(store.root)
    asking = [name for name, app in apps.items() if consent.pending(app, read_checked(app))]
    assert asking == ["the panel's", "overwritten", "a later arrival"]
