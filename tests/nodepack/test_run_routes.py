"""The history and batches through the tab's routes, on the stand-in and on the real ComfyUI."""

import json

import pytest

from registry.local.history import database
from tests.support.builders import node, opened
from tests.support.comfyui import painter
from tests.support.site import wait_until

TAB = "/comfy_apps"
KEY = "q7Zp2mXv9LkT4bWn8RcY"


def start(comfy, app, **values):
    return comfy.http.post(f"{TAB}/apps/{app.id}/run", json={"values": values}).raise_for_status().json()["prompt_id"]


def ended(comfy, run_id):
    return wait_until(lambda: (run := comfy.http.get(f"{TAB}/runs/{run_id}").json())["ended_at"] and run)


def listed(comfy, **query):
    return comfy.http.get(f"{TAB}/runs", params=query).raise_for_status().json()


def values_of(run):
    return {value["label"]: value["value"] for value in run["values"]}


def test_a_run_is_recorded_run_again_sent_on_and_deleted(comfy):
    app, http = comfy.add_painter(), comfy.http
    run = ended(comfy, start(comfy, app, colour=255, seed=2**64 - 1))
    assert run.items() >= {"app_name": "Painter", "version": 1, "state": "done", "failure": None, "batch": None}.items()
    assert values_of(run).items() >= {"colour": "255", "seed": str(2**64 - 1), "crash": False}.items()
    for_the_panel = http.get(f"/comfyui_mcp_panel/apps/{app.id}/runs/{run['id']}").json()
    assert run["outputs"][0]["filename"] == for_the_panel["outputs"]["3"]["images"][0]["filename"]

    (comfy.base / "output" / run["outputs"][0]["filename"]).unlink()
    assert http.post(f"{TAB}/runs/{run['id']}/outputs/0/as_input").status_code == 502
    again = ended(comfy, http.post(f"{TAB}/runs/{run['id']}/again").json()["prompt_id"])
    assert again["values"] == run["values"]
    name = http.post(f"{TAB}/runs/{again['id']}/outputs/0/as_input").json()["value"]
    inverted = ended(comfy, start(comfy, comfy.add_inverter(), picture=name))
    assert opened((comfy.base / "output" / inverted["outputs"][0]["filename"]).read_bytes()).getpixel((0, 0)) == (
        255,
        255,
        0,
    )
    assert http.post(f"{TAB}/runs/{again['id']}/outputs/1/as_input").status_code == 404

    first = listed(comfy, limit=2)
    assert [one["id"] for one in first["runs"]] == [inverted["id"], again["id"]]
    assert listed(comfy, before=first["next"]) == {"runs": [run], "next": None}
    comfy.store.remove(app.id)
    assert listed(comfy, app=app.id)["runs"] == [again, run]
    assert http.post(f"{TAB}/runs/{run['id']}/again").status_code == 404
    assert http.delete(f"{TAB}/runs/{run['id']}").json() == {"ok": True}
    assert http.get(f"{TAB}/runs/{run['id']}").status_code == 404


@pytest.mark.parametrize(
    "query", [{"limit": "0"}, {"limit": "x"}, {"before": "x"}, {"app": "x"}, {"batch": "'"}], ids=str
)
def test_a_bad_query_is_refused(comfy, query):
    assert comfy.http.get(f"{TAB}/runs", params=query).status_code == 400


def test_each_way_to_end(comfy):
    app, http = comfy.add_painter(), comfy.http
    failed = ended(comfy, start(comfy, app, crash=True))
    assert failed["state"] == "failed" and "on purpose" in failed["failure"]
    slow, cancelled, lost = (start(comfy, app, steps=steps) for steps in (9000, 1, 2))
    wait_until(lambda: http.get(f"{TAB}/runs/{slow}").json()["state"] == "running")
    assert http.delete(f"{TAB}/runs/{slow}").status_code == 409
    http.post("/queue", json={"delete": [lost]})
    assert all(http.post(f"{TAB}/runs/{run}/cancel").json()["cancelled"] for run in (cancelled, slow))
    assert [ended(comfy, run)["state"] for run in (slow, cancelled, lost)] == ["cancelled", "cancelled", "lost"]
    assert not http.post(f"{TAB}/runs/{slow}/cancel").json()["cancelled"]


def test_an_end_is_recorded_while_nobody_asks(comfy):
    run_id = start(comfy, comfy.add_painter(), steps=2)
    wait_until(lambda: database.find(comfy.store.root, run_id).state == "done")


def test_a_credential_is_never_stored_nor_is_its_echo(comfy):
    prompt = {"1": node("StringConcatenate", string_a="", string_b="cat", delimiter=" ")}
    app = comfy.add("Caller", prompt | {"2": node("PreviewAny", source=["1", 0])}, [(1, "string_a", "API key")])
    run = ended(comfy, start(comfy, app, **{"API key": KEY}))
    assert run["values"][0]["masked"] and run["outputs"][0]["text"] == "•••••••• cat"
    path = f"{TAB}/runs/{run['id']}/again"
    assert "give it again" in comfy.http.post(path).json()["error"]
    ended(comfy, comfy.http.post(path, json={"values": {"API key": KEY}}).json()["prompt_id"])
    comfy.http.post(f"{TAB}/apps/{app.id}/batch", json={"each": {"API key": [KEY]}}).raise_for_status()
    ended(comfy, listed(comfy)["runs"][0]["id"])
    assert KEY not in json.dumps(listed(comfy)) and KEY.encode() not in (comfy.store.root / database.FILE).read_bytes()


def test_a_batch_names_its_items_and_a_bad_one_stops_no_other(comfy):
    path = f"{TAB}/apps/{comfy.add_painter().id}/batch"
    reply = comfy.http.post(path, json={"each": {"1.color": [1, "red", "3"]}, "count": 2}).json()
    assert (reply["queued"], [one["item"] for one in reply["refused"]]) == (4, ["colour=red_1", "colour=red_2"])
    runs = [ended(comfy, run["id"]) for run in listed(comfy, batch=reply["batch"])["runs"]]
    assert [(run["item"], run["state"]) for run in runs] == [
        (f"colour={n}", "done") for n in ("3_2", "3_1", "1_2", "1_1")
    ]
    for bad in ({"count": 0}, {"count": 1001}, {"count": 1.5}, {"each": {"colour": []}}, {"each": {"colour": 1}}):
        assert comfy.http.post(path, json=bad).status_code == 400, bad
    assert comfy.http.post(path, json={"values": {"colour": "red"}, "count": 3}).status_code == 400


def test_a_batch_asks_before_it_spends_and_its_cancel_touches_no_other_job(comfy):
    nodes = painter()
    nodes["2"]["_meta"] = {"partner": True}
    app, body = comfy.add("Paid", nodes), {"values": {"2.steps": 9000}, "count": 3}
    asked = comfy.http.post(f"{TAB}/apps/{app.id}/batch", json=body)
    assert asked.status_code == 409 and "3 runs" in asked.json()["error"] and listed(comfy)["runs"] == []
    batch = comfy.http.post(f"{TAB}/apps/{app.id}/batch", json=body | {"confirmed": True}).json()["batch"]
    other = start(comfy, app)
    assert comfy.http.post(f"{TAB}/batches/{batch}/cancel").json()["cancelled"] == 3
    assert ended(comfy, other)["state"] == "done"
    assert {run["state"] for run in listed(comfy, batch=batch)["runs"]} == {"cancelled"}
    assert comfy.http.post(f"{TAB}/batches/none/cancel").status_code == 404
