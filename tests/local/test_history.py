"""The history on the command line and over MCP, across restarts and updates, and with earlier releases' files."""

import errno
import json
import os
import shutil
import sqlite3
import time
import uuid
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from registry.bundle.public import checked
from registry.client import make_bundle
from registry.local import AppStore
from registry.local.history import database
from registry.local.history.records import RunRecord
from registry.local.store import app_folders
from tests.support import front_ends
from tests.support.builders import node, opened, picture
from tests.support.comfyui import painter
from tests.support.front_ends import Mcp, Refused
from tests.support.processes import as_json, comfy_apps, failure, free_port
from tests.support.shared import ROOT
from tests.support.site import wait_until

KEY = "hf_" + "q7Zp2mXv9LkT4bWn8RcY" * 2
APP_ID = str(uuid.uuid4())


def bundle(prompt, *inputs, app_id=None, name="Mine"):
    form = [{"nodeId": node_id, "widget": widget, "label": label, **more} for node_id, widget, label, more in inputs]
    return make_bundle(
        {"id": app_id or str(uuid.uuid4()), "name": name, "appMode": {"inputs": form}}, prompt, {"nodes": []}
    )


def joiner(first="1", second="cat"):
    return {
        first: node("StringConcatenate", string_a="a", string_b=second, delimiter=" "),
        "9": node("PreviewAny", source=[first, 0]),
    }


def latest():
    return as_json("history")["runs"][0]


def test_every_front_end_shares_it(comfy, tmp_path):
    app = comfy.add_painter()
    for width, kind in enumerate((front_ends.CommandLine, front_ends.Tab, front_ends.Panel, Mcp), 1):
        kind(comfy, tmp_path).run(app, {"1.width": width})
    batch = as_json("run", app.id, "--each", "1.width=5..6", "--out", tmp_path)["batch"]
    runs = as_json("history")["runs"]
    assert [(run["values"][1]["value"], run["state"]) for run in runs] == [(width, "done") for width in "654321"]
    assert comfy.http.get("/comfy_apps/runs").json()["runs"] == runs
    assert [run["prompt_id"] for run in Mcp(comfy, tmp_path).call("list_runs")["runs"]] == [run["id"] for run in runs]
    assert "add --yes" in failure("history", "--batch", batch, "--delete")
    assert "cannot be empty" in failure("history", "--batch", "", "--delete", "--yes")
    assert as_json("history", "--batch", batch, "--delete", "--yes")["deleted"] == 2
    assert as_json("history", runs[2]["id"][:8], "--delete")["deleted"] == 1
    assert as_json("history", "--app", "Painter")["runs"] == runs[3:]


def test_again_repeats_what_was_drawn_and_an_output_goes_on(comfy, tmp_path):
    prompt = painter() | {"4": node("Words", text=""), "5": node("PreviewAny", source=["4", 0])}
    prompt["4"]["_meta"] = {"each_run": {"text": {"dynamic": True}}}
    app = comfy.store.add(bundle(prompt, (2, "seed", "Seed", {"kind": "seed", "seedBehavior": "randomize"})))
    comfy_apps("run", app.id, "--set", r"4.text=\{a|b\} {c|d|e|f} [bold]" + "\x1b[2J", "--out", tmp_path)
    first = latest()
    comfy_apps("rerun", first["id"][:8], "--out", tmp_path)
    assert latest()["values"] == first["values"] and latest()["id"] != first["id"]
    shown = comfy_apps("history", first["id"]).stdout + comfy_apps("history").stdout
    assert "[bold]" in shown and "\x1b" not in shown

    image = 1 + [output["kind"] for output in first["outputs"]].index("image")
    command = ["run", comfy.add_inverter().id, "--out", tmp_path, "--from"]
    [made] = as_json(*command, f"picture={first['id']}:{image}")["outputs"]
    assert opened((tmp_path / made["path"]).read_bytes()).getpixel((0, 0)) == (0, 255, 255)
    assert "does not take" in failure(*command, f"picture={first['id']}:{3 - image}")
    assert "no such output" in failure(*command, f"picture={first['id']}:0")


@pytest.mark.parametrize("fingerprinted", [True, False])
def test_a_later_file_with_an_outputs_name_is_not_taken_for_it(comfy, tmp_path, fingerprinted):
    call, inverter = Mcp(comfy, tmp_path).call, comfy.add_inverter()
    comfy_apps("run", comfy.add_painter().id, "--out", tmp_path)
    run = latest()["id"]
    hint, path = call("get_run", prompt_id=run)["binding_hint"], f"/comfy_apps/runs/{run}/outputs/0"
    [file] = (comfy.base / "output").rglob(latest()["outputs"][0]["filename"])
    os.utime(file, (ahead := time.time() + 3600, ahead))  # as on a disk whose clock is ahead
    assert comfy.http.get(path, follow_redirects=True).content == file.read_bytes()

    with closing(sqlite3.connect(comfy.store.root / database.FILE)) as stored, stored:
        ended = json.loads(stored.execute("SELECT history FROM runs").fetchone()[0])
        for _, facts in ended[1]["messages"]:
            facts["timestamp"] = int((yesterday := time.time() - 86_400) * 1000)
        stored.execute("UPDATE runs SET history = ?", [json.dumps(ended if fingerprinted else ended[:3])])
    os.utime(file, None if fingerprinted else (yesterday, yesterday))  # a copy of the folder has new times
    assert as_json("history", run)["notes"] == []
    assert comfy.http.post(f"{path}/as_input").status_code == 200

    file.write_bytes(picture())
    assert "newer file" in comfy_apps("history", run).stdout
    assert "newer file" in call("get_run", prompt_id=run)["notes"][0]
    assert "newer file" in call("get_template_result", name="Painter", prompt_id=run)["notes"][0]
    assert "newer file" in failure("run", inverter.id, "--from", f"picture={run}", "--out", tmp_path)
    assert [comfy.http.get(path).status_code, comfy.http.post(f"{path}/as_input").status_code] == [409, 409]
    with pytest.raises(Refused, match="newer file"):
        call("run_template", name="Inverter", bindings=hint)


def test_again_after_an_update_that_renames_and_renumbers(comfy, tmp_path):
    inputs = [("string_a", "First", {}), ("string_b", "Second", {})]
    app = comfy.store.add(bundle(joiner(), *((1, *item) for item in inputs)))
    comfy_apps("run", app.id, "--set", "First=my", "--out", tmp_path)
    new = bundle(joiner("2", "dog"), *((2, *item) for item in inputs), app_id=app.id, name="Renamed")
    app_folders.change(comfy.store.root, app.id, checked(new), local={"version": 2})
    assert (latest()["app_name"], latest()["version"]) == ("Renamed", 1)
    again = comfy_apps("rerun", latest()["id"], "--out", tmp_path)
    assert ": my cat" in again.stdout and "was of version 1" in again.stderr


def test_a_folder_runs_again_from_elsewhere(comfy, tmp_path):
    shutil.move(comfy.add_joiner().path, tmp_path / "folder")
    comfy_apps("run", "folder", "--set", "subject=owl", cwd=tmp_path)
    assert "owl" in comfy_apps("rerun", latest()["id"], "--out", tmp_path).stdout


def test_a_crash_does_not_bring_a_credential_in(comfy, tmp_path):
    prompt = painter()
    prompt["2"]["inputs"] |= {"crash": True}
    app = comfy.add("Crashing", prompt)
    assert "on purpose" in failure("run", app.id, "--set", f"3.filename_prefix=with {KEY}", "--out", tmp_path)
    assert (latest()["state"], latest()["values"][0]["masked"]) == ("failed", True)
    assert KEY.encode() not in (comfy.store.root / database.FILE).read_bytes()


def test_runs_that_a_stopped_comfyui_had(comfy, tmp_path):
    app, stopped = comfy.add_painter(), f"http://127.0.0.1:{free_port()}"
    finished = comfy.http.post("/prompt", json={"prompt": painter()}).json()["prompt_id"]
    wait_until(lambda: comfy.http.get(f"/history/{finished}").json())
    database.add(comfy.store.root, [RunRecord(run, app.id, comfyui=stopped) for run in (finished, "forgotten")])
    offline = comfy_apps("history", "--comfyui", stopped)
    assert offline.stdout.count("pending") == 2 and "may have ended" in offline.stderr
    assert [run["state"] for run in as_json("history")["runs"]] == ["lost", "done"]
    assert [run["state"] for run in as_json("history", "--comfyui", stopped)["runs"]] == ["lost", "done"]


def test_a_run_on_another_comfyui_is_asked_about_there(comfy, tmp_path):
    comfy.http.post(f"/comfy_apps/apps/{comfy.add_painter().id}/run", json={"values": {"steps": 9000}})
    elsewhere = ["history", "--comfyui", f"http://127.0.0.1:{free_port()}"]
    run = wait_until(lambda: (run := as_json(*elsewhere)["runs"][0])["state"] == "running" and run)
    assert "cancel it first" in failure("history", run["id"], "--delete")
    assert as_json("history", run["id"], "--cancel")["cancelled"] == 1


def test_a_damaged_history_stops_no_run_and_is_left_alone(comfy, tmp_path):
    app = comfy.add_joiner()
    (file := comfy.store.root / database.FILE).write_text("not a database" * 100)
    assert "not recorded" in comfy_apps("run", app.id, "--out", tmp_path).stderr
    assert database.FILE in failure("history") and file.read_text() == "not a database" * 100


def test_run_files_are_imported_and_a_deleted_run_stays_deleted(tmp_path):
    store = AppStore(shutil.copytree(ROOT / "tests/release/fixtures/apps", tmp_path / "apps"))
    folder = store.root / ".comfy-apps-runs"
    damaged = folder / "run-damaged.json"
    damaged.write_text('{"app_id": 1}')
    history = ["history", "--apps-dir", store.root]
    runs = {run["state"]: run for run in as_json(*history)["runs"]}
    assert runs.keys() == {"done", "failed"} and runs["done"]["outputs"] and "on purpose" in runs["failed"]["failure"]
    assert list(folder.iterdir()) == [damaged]
    assert "did not keep its values" in failure("rerun", runs["done"]["id"], "--apps-dir", store.root)
    comfy_apps(*history, runs["done"]["id"], "--delete")
    assert as_json(*history)["runs"] == [runs["failed"]]


def write_run_file(root, prompt_id, **content):
    file = root / ".comfy-apps-runs" / f"run-{prompt_id}.json"
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps({"app_id": APP_ID, **content}))
    return file


def stored_states(root):
    return {run.prompt_id: run.state for run in database.page(root, None, None, None, 10).runs}


def test_the_import_adds_to_a_history_that_has_some_of_the_runs(tmp_path):
    database.add(tmp_path, [RunRecord("ended-since", APP_ID), RunRecord("cancelled", APP_ID, state="cancelled")])
    write_run_file(tmp_path, "ended-since", history={"outputs": {}, "status": {"status_str": "success"}})
    write_run_file(tmp_path, "cancelled")
    folder = write_run_file(tmp_path, "new").parent
    expected = {"ended-since": "done", "cancelled": "cancelled", "new": "pending"}
    assert stored_states(tmp_path) == expected
    assert not folder.exists()
    assert stored_states(tmp_path) == expected


def test_run_files_stay_while_the_history_cannot_take_them(tmp_path, monkeypatch):
    file = write_run_file(tmp_path, "kept")
    (tmp_path / database.FILE).write_text("not a database" * 100)
    with pytest.raises(database.HistoryError):
        stored_states(tmp_path)
    (tmp_path / database.FILE).unlink()
    monkeypatch.setattr(database, "_create", refuse)  # as in a folder that cannot be written
    assert stored_states(tmp_path) == {"kept": "pending"}
    assert file.exists()


def test_a_run_whose_file_cannot_be_removed_is_not_reported_deleted(tmp_path, monkeypatch):
    write_run_file(tmp_path, "stuck")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", refuse)
        with pytest.raises(database.HistoryError, match="Permission denied"):
            database.delete(tmp_path, ["stuck"])
        assert stored_states(tmp_path) == {"stuck": "pending"}
    database.delete(tmp_path, ["stuck"])
    assert stored_states(tmp_path) == {}


def refuse(*_, **__):
    raise PermissionError(errno.EACCES, "Permission denied")


def test_a_late_watcher_undoes_neither_an_end_nor_a_deletion(tmp_path):
    database.add(tmp_path, records := [RunRecord(name, "app", started_at=1) for name in "abc"])
    database.update(tmp_path, [replace(records[0], state="cancelled")])
    database.delete(tmp_path, ["b"])
    assert database.update(tmp_path, [replace(record, state="lost") for record in records]) == {"c"}
    first = database.page(tmp_path, None, None, None, 1)
    rest = database.page(tmp_path, None, None, first.next, 1)
    assert [run.state for run in first.runs + rest.runs] == ["lost", "cancelled"] and rest.next is None


def test_an_agent_uses_the_history_but_not_a_disabled_apps(comfy, tmp_path):
    call, app, other = Mcp(comfy, tmp_path).call, comfy.add_painter(), comfy.add_inverter()
    comfy_apps("run", app.id, "--set", "colour=255", "--out", tmp_path)
    past = call("get_run", prompt_id=(run := latest()["id"]))
    assert (past["status"], past["values"][0]["value"]) == ("completed", "255")
    inverted = call("run_template", name="Inverter", bindings=past["binding_hint"])["prompt_id"]
    again = call("run_again", prompt_id=run, params={"size": 3})
    assert call("get_template_result", name=again["name"], prompt_id=again["prompt_id"], wait=True)["outputs"]
    assert call("delete_run", prompt_id=again["prompt_id"])["deleted"]

    comfy.store.set_disabled(app.id, True)
    assert [one["prompt_id"] for one in call("list_runs")["runs"]] == [inverted]
    for tool, arguments in (
        *((tool, {"prompt_id": run}) for tool in ("get_run", "run_again", "cancel_run", "delete_run")),
        ("get_template_result", {"name": "Inverter", "prompt_id": run}),
        ("apps", {"action": "run_status", "app_id": other.id, "prompt_id": run}),
        ("run_template", {"name": "Inverter", "bindings": past["binding_hint"]}),
    ):
        with pytest.raises(Refused, match="no app's run"):
            call(tool, **arguments)


@pytest.mark.parametrize("kind", front_ends.ALL)
def test_a_required_input_must_be_given(comfy, tmp_path, kind):
    app = comfy.store.add(bundle(painter(), (3, "filename_prefix", "Name", {"required": True, "help": "Of the file"})))
    for values in ({}, {"Name": " "}):
        with pytest.raises(Refused, match=r'"Name" is required: give it a value \(Of the file\)'):
            kind(comfy, tmp_path).run(app, values)
    assert kind(comfy, tmp_path).run(app, {"Name": "given"})[0].startswith("given")


def test_help_is_shown_and_a_batch_can_give_what_is_required(comfy, tmp_path):
    app = comfy.store.add(bundle(joiner(), (1, "string_a", "Who", {"required": True, "help": "[red]An animal"})))
    assert {"required", "[red]An"} <= set(comfy_apps("run", app.id, "--inputs").stdout.split())
    [shown] = Mcp(comfy, tmp_path).call("get_template", name="Mine")["inputs"]
    assert (shown["required"], shown["help"]) == (True, "[red]An animal")
    assert as_json("run", app.id, "--each", "Who=cat,dog", "--out", tmp_path)["ok"]
    assert "is required" in failure("run", app.id, "--each", "1.string_b=cat,dog", "--out", tmp_path)
