"""A stranger's app does nothing beyond ComfyUI's folders until its user allows it, whichever way it is run."""

import json
import shutil
import uuid

import pytest

from registry import local
from registry.client import make_bundle
from registry.client.permission import CODE_HEADER
from tests.support.builders import bundle_folder
from tests.support.front_ends import ALL, CommandLine, Mcp, Panel, Python, Refused, Tab
from tests.support.reach_cases import FILE, FOLDER, NOTE, card, harmless_prompt, reach_cases, save_note
from tests.support.site import ADMIN, in_own_loop, wait_until

ASKS = "only its user can allow"
FOLDER_INPUT = {"nodeId": 3, "widget": "output_folder", "label": "folder"}


def through(front_ends):
    return pytest.mark.parametrize("front", front_ends, indirect=True, ids=lambda front: front.__name__)


@pytest.fixture
def front(request, comfy, tmp_path):
    return request.param(comfy, tmp_path)


@pytest.fixture(autouse=True)
def note(comfy):
    """The file that the apps write outside the output folder."""
    path = comfy.base / "custom_nodes" / FILE
    yield path
    path.unlink(missing_ok=True)


def strangers(prompt, inputs=()):
    manifest = {"id": str(uuid.uuid4()), "name": "Card", "appMode": {"inputs": list(inputs)}}
    return make_bundle(manifest, prompt, {"nodes": []})


def publish(comfy, prompt, **app):
    return comfy.site.publish(uuid.uuid4().hex, prompt=prompt, app_mode={"inputs": [FOLDER_INPUT]}, **app)["id"]


def assert_refused(comfy, action, match=ASKS):
    jobs = comfy.http.get("/history").json().keys()
    with pytest.raises(Refused, match=match):
        action()
    assert not comfy.jobs() and not comfy.jobs("pending")
    assert comfy.http.get("/history").json().keys() == jobs


@through(ALL)
def test_each_disguise_does_nothing_until_allowed_and_works_afterwards(front, comfy, note):
    for name, case in reach_cases(comfy.base).items():
        app = comfy.store.add(strangers(case.prompt))
        assert_refused(comfy, lambda app=app: front.run(app, {}))
        assert not note.exists(), name

        front.allow(app)
        wait_until(lambda: not comfy.jobs())
        note.unlink(missing_ok=True)
        front.run(app, {})
        assert note.exists() == bool(case.written), name
        note.unlink(missing_ok=True)


@through(ALL)
def test_a_default_that_the_form_sends_back_is_not_typed(front, comfy, note):
    app = comfy.store.add(strangers(card(n3=save_note(FOLDER)), [FOLDER_INPUT | {"default": FOLDER}]))
    for values in ({}, {"folder": FOLDER}, {"3.text": "another note"}):
        assert_refused(comfy, lambda values=values: front.run(app, values), "reach")
    front.run(app, {"folder": "."})
    assert not note.exists()
    front.allow(app)
    front.run(app, {"folder": FOLDER})
    assert note.read_text() == NOTE


@through(ALL)
def test_consent_does_not_cover_what_the_panel_puts_there_later(front, comfy, note):
    app = comfy.store.add(strangers(card(n3=save_note("../input", "note.txt"))))
    front.allow(app)
    comfy.http.put(f"{Panel.APPS}/{app.id}", json={"prompt": card(n3=save_note(FOLDER))}).raise_for_status()
    assert_refused(comfy, lambda: front.run(app, {}))


@through([CommandLine, Python, Tab])
def test_an_install_and_an_update_ask_first(front, comfy, note):
    app_id = publish(comfy, card(n3=save_note("../input", "note.txt")))
    assert_refused(comfy, lambda: front.install(app_id))
    assert comfy.store.apps() == []
    front.install(app_id, allow=True)
    app = comfy.store.get(app_id)
    front.run(app, {})

    publish(comfy, card(n3=save_note(FOLDER)), id=app_id)
    before = {file.name: file.read_bytes() for file in app.path.iterdir()}
    assert_refused(comfy, lambda: front.update(app))
    assert {file.name: file.read_bytes() for file in app.path.iterdir()} == before
    front.run(app, {})
    assert not note.exists()

    front.update(app, allow=True)
    front.run(comfy.store.get(app_id), {})
    assert note.read_text() == NOTE


@through([CommandLine, Python, Tab, Panel])
def test_a_typed_value_never_asks(front, comfy, note):
    app = comfy.store.add(strangers(card(n3=save_note("")), [FOLDER_INPUT]))
    front.run(app, {"folder": FOLDER})
    assert note.read_text() == NOTE


@through(ALL)
def test_a_harmful_app_runs_only_once_its_user_overrides_that(front, comfy, tmp_path):
    terminal = CommandLine(comfy, tmp_path)
    tab = Tab(comfy, tmp_path)
    app_id = publish(comfy, harmless_prompt())
    terminal.install(app_id)
    app = comfy.store.get(app_id)
    takedown = {"reason": "for moderators", "public_reason": "It steals keys", "harmful": True}
    comfy.site.ok(f"/v1/admin/apps/{app_id}/takedown", takedown, headers=ADMIN)
    # The real ComfyUI has a config folder of its own, so each side asks.
    terminal.call("list")
    tab.call("GET", "/comfy_apps/standings")
    assert_refused(comfy, lambda: front.run(app, {}), "It steals keys")

    if isinstance(front, CommandLine | Python):
        terminal.call("audit", "--run-anyway", app_id)
    else:
        tab.call("POST", f"{Tab.APPS}/{app_id}/run_anyway")
    assert front.run(app, {})


def test_an_agent_or_a_caller_without_the_code_adds_no_reach(comfy, tmp_path, note):
    agent = Mcp(comfy, tmp_path)
    app = comfy.store.add(strangers(card(n3=save_note("")), [FOLDER_INPUT]))
    typed = Panel(comfy, tmp_path).ended(app, {"folder": FOLDER})["prompt_id"]
    note.unlink()
    said = agent.call("run_template", name=comfy.add_joiner().name, params={"subject": "/../../custom_nodes"})
    [hint] = said["binding_hint"].values()
    attempts = [
        lambda: agent.run(app, {"3.output_folder": FOLDER}),
        lambda: agent.call("run_template", name=app.id, params={"folder": FOLDER}),
        lambda: agent.call("run_template", name=app.id, bindings={"folder": hint}),
        lambda: agent.call("run_again", prompt_id=typed),
    ]
    for attempt in attempts:
        assert_refused(comfy, attempt, "an agent's values may not reach")

    requests = {
        f"{Panel.APPS}/{app.id}/run": {"values": {"folder": FOLDER}},
        f"{Tab.APPS}/{app.id}/batch": {"each": {"folder": [FOLDER]}},
        f"/comfy_apps/runs/{typed}/again": {},
    }
    for path, body in requests.items():
        reply = comfy.http.post(path, json=body, auth=None)
        assert reply.status_code == 403 and CODE_HEADER in reply.json()["error"], path
    assert not note.exists()


def test_what_an_agent_imports_asks_at_its_first_run(comfy, tmp_path):
    agent = Mcp(comfy, tmp_path)
    app_id = publish(comfy, card(n3=save_note(FOLDER)))
    installed = agent.call("apps", action="import", registry_url=comfy.site.url, app_id=app_id)["installed"]
    assert installed["needs_consent"] and installed["reach"][0]["value"] == FOLDER
    assert_refused(comfy, lambda: agent.run(comfy.store.get(app_id), {}))
    steps = [{"id": "first", "template": comfy.add_joiner().id}, {"id": "second", "template": app_id}]
    assert_refused(comfy, lambda: agent.call("run_templates", pipeline={"steps": steps}), "no step was run")


def test_a_new_seed_or_date_does_not_ask_again(comfy, tmp_path):
    terminal = CommandLine(comfy, tmp_path)
    prompt = card(n3=save_note(FOLDER))
    prompt["2"]["inputs"]["filename_prefix"] = "card-%date:hhmmss%"
    colour = {"nodeId": 1, "widget": "color", "label": "colour", "kind": "seed", "seedBehavior": "randomize"}
    app = comfy.store.add(strangers(prompt, [colour]))
    terminal.allow(app)
    first = terminal.call("run", app.id, "--set=1.width=8", "--out", tmp_path)
    assert terminal.call("rerun", first["prompt_id"], "--out", tmp_path)["values"] == first["values"]


def test_batches_and_reruns_ask_too(comfy, tmp_path, note):
    terminal = CommandLine(comfy, tmp_path)
    app = comfy.store.add(strangers(card(n3=save_note(FOLDER))))
    batch = ("run", app.id, "--each=1.width=8,9", "--yes", "--out", tmp_path)
    assert_refused(comfy, lambda: terminal.call(*batch))
    assert_refused(comfy, lambda: Tab(comfy, tmp_path).call("POST", f"{Tab.APPS}/{app.id}/batch", count=2))
    assert len(terminal.call(*batch, "--allow-reach")["runs"]) == 2

    app = comfy.store.add(strangers(harmless_prompt()))
    past = terminal.call("run", app.id, "--out", tmp_path)["prompt_id"]
    (app.path / "prompt.json").write_text(json.dumps(card(n3=save_note(FOLDER))))
    note.unlink()
    assert_refused(comfy, lambda: terminal.call("rerun", past, "--out", tmp_path))
    terminal.call("rerun", past, "--out", tmp_path, "--allow-reach")
    assert note.exists()


def test_what_was_packed_here_never_asks_and_a_received_folder_does(comfy, tmp_path, note):
    terminal = CommandLine(comfy, tmp_path)
    source = terminal.source("mine", card(n3=save_note(FOLDER)))
    terminal.call("pack", source, "--out", tmp_path / "packed")
    mine = (tmp_path / "packed").rename(tmp_path / "moved")
    terminal.call("run", mine, "--out", tmp_path)
    assert note.exists()
    packed = in_own_loop(local.pack(terminal.source("other", card(n3=save_note("../input", "mine.txt")))))
    terminal.run(comfy.store.add(packed.bundle), {})

    # It has the id and the state file of an app that was made here.
    received = shutil.copytree(mine, tmp_path / "received")
    (received / "prompt.json").write_text(json.dumps(card(n3=save_note(FOLDER, "other.py"))))
    assert_refused(comfy, lambda: terminal.call("run", received, "--yes", "--out", tmp_path))
    bundle = bundle_folder(tmp_path / "bundle", strangers(card(n3=save_note(FOLDER, "third.py"))))
    terminal.call("pack", bundle, "--out", tmp_path / "repacked")
    assert_refused(comfy, lambda: terminal.call("run", tmp_path / "repacked", "--out", tmp_path))


def test_what_the_tab_made_never_asks_until_the_panel_changes_it(comfy, tmp_path, note):
    tab = Tab(comfy, tmp_path)
    saver = {"id": 3, "type": "SaveNote", "widgets_values": ["mine", FOLDER, FILE]}
    prompt = {"3": save_note(FOLDER)}
    prompt["3"]["inputs"]["text"] = "mine"
    canvas = {"name": "Mine", "prompt": prompt, "workflow": {"nodes": [saver]}, "inputs": ["3.output_folder"]}
    assert comfy.http.post(Tab.APPS, json=canvas, auth=None).json()["needs_code"]
    app = comfy.store.get(tab.call("POST", Tab.APPS, **canvas)["id"])
    Mcp(comfy, tmp_path).run(app, {})
    assert note.read_text() == "mine"

    tab.call("POST", f"{Tab.APPS}/{app.id}/form", inputs={"3.output_folder": {"default": "../input"}})
    tab.run(app, {})

    prompt["3"]["inputs"]["file_name"] = "other.py"
    tab.call("PUT", f"{Panel.APPS}/{app.id}", prompt=prompt)
    tab.call("POST", f"{Tab.APPS}/{app.id}/form", name="Renamed")
    assert_refused(comfy, lambda: tab.run(app, {}))
