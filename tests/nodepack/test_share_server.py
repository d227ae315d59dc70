"""The share server, by HTTP: who gets in, and what each device can see and do."""

import json
import os
import re
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

from registry.bundle.errors import InvalidApp
from registry.client.config import config_file
from registry.comfyui.account import ComfyAccount
from registry.local.history import database
from registry.local.sharing import limits, shown_runs, state
from registry.nodepack.share import server
from tests.support.builders import node, opened, picture
from tests.support.comfyui import painter
from tests.support.processes import COMFY_APPS, as_json, failure, free_port, running
from tests.support.sharing import Phone, sharing
from tests.support.site import wait_until

KEY = "hf_" + "aB3dE5gH7jK9mN1pQ3sT5vW7yZ9bC1dF3h"


def test_every_route_keeps_out_strangers_revoked_devices_and_other_guests(comfy):
    app = comfy.add_inverter()
    unshared = comfy.add_joiner()
    with sharing(comfy, [app]) as door:
        ann, ben, revoked = door.pair(), door.pair(), door.pair()
        photo = ann.upload(picture(colour="red"))
        run = ann.run(app, {"picture": photo})
        door.sharing.revoke(revoked.id)
        stranger = door.stranger()
        open_to_ben = set()
        for route in (route for table in server.ROUTES for route in table if route.path != "/comfy_apps/pair"):
            pattern = route.path.removeprefix("/comfy_apps")
            path = re.sub(r"\{part:(\w+).*", r"\1", pattern).replace("{index}", "0").replace("{example}", "0")
            path = path.replace("{id}", run["id"] if path.startswith("/runs") else app.id)
            request = {"params": {"key": "1.image", "value": photo}, "json": {"values": {"picture": photo}}}
            for outsider in (stranger, revoked):
                assert outsider.request(route.method, path, **request).status_code == 401, path
            reply = ben.request(route.method, path, **request)
            assert reply.status_code < 500
            if reply.is_success:
                open_to_ben.add(pattern)
                for private in (photo, run["id"], unshared.id, "absent.png", str(comfy.base)):
                    assert private not in reply.text
            if pattern.startswith("/apps/{id}"):
                assert ann.request(route.method, path.replace(app.id, unshared.id), **request).status_code == 404
        assert open_to_ben == {"/device", "/apps", "/apps/{id}", "/inputs", "/runs"}
        assert ben.get(f"/runs/{run['id'][:8]}").status_code == 404
        for path in ("/view", "/queue", "/history", "/object_info", f"/comfy_apps/apps/{app.id}/workflow"):
            assert ann.get(door.url + path).status_code == 404
        assert ann.get(door.url + "/web/..%2Fserver.py").status_code == 404

        output = ann.output(run)
        assert opened(output.content).getpixel((0, 0)) == (0, 255, 255)
        assert b"ImageInvert" not in output.content
        assert database.find(comfy.store.root, run["id"]).state == "done"


def test_links_expire_and_a_guests_never_makes_an_owner(comfy, monkeypatch):
    with sharing(comfy, []) as door:
        owner_link, guest_link, late_link = door.link("owner"), door.link(), door.link()
        owner, guest, other = door.stranger(), door.stranger(), door.stranger()
        reply = owner.pair(owner_link)
        assert "HttpOnly; SameSite=Strict" in reply.headers["set-cookie"]
        assert other.pair(owner_link).status_code == other.pair("#pair=guess").status_code == 403
        assert owner.pair(guest_link).json()["kind"] == "owner"
        claim = {"secret": guest_link.partition("=")[2], "kind": "owner"}
        device = guest.post("/pair", json=claim).json()
        assert device["kind"] == "guest"
        assert guest.pair(guest_link).json()["id"] == device["id"]

        [stored] = [file.read_text() for file in config_file("sharing").glob("*.json")]
        for secret in (claim["secret"], *guest.cookies.values()):
            assert secret not in stored
        door.sharing.revoke(device["id"])
        assert guest.pair(guest_link).status_code == 403
        later = state.now() + 3601
        monkeypatch.setattr(state, "now", lambda: later)
        assert other.pair(late_link).status_code == 403
        assert owner.json("/device")["kind"] == "owner"


def test_other_origins_and_rebound_names_are_refused_but_proxies_work(comfy):
    port = free_port()
    with (
        sharing(comfy, [], port, url="https://pc.example.org/apps/") as door,
        Phone(f"http://127.0.0.1:{port}") as phone,
    ):
        link = door.link()
        assert link.startswith("https://pc.example.org/apps/#pair=")
        phone.pair(link)
        cookie = {"cookie": "=".join(*phone.cookies.items())}
        refused = [{"host": "evil.example"}, {"origin": "http://evil.example"}, {"sec-fetch-site": "same-site"}]
        for headers in refused:
            assert phone.get("/device", headers=cookie | headers).status_code == 403
        for headers in ({"host": "pc.example.org"}, {"origin": "https://pc.example.org"}, {"host": "pc.tail1.ts.net"}):
            assert phone.get("/device", headers=cookie | headers).status_code == 200
        claim = {"secret": link.partition("=")[2]}
        assert (
            "Secure"
            in phone.post("/pair", json=claim, headers={"origin": "https://pc.example.org"}).headers["set-cookie"]
        )


def test_a_guest_gets_no_file_model_or_key_of_the_host(comfy):
    (comfy.base / "input/holiday.png").write_bytes(picture())
    prompt = painter() | {
        "4": node("LoadImage", image="holiday.png"),
        "5": node("ModelName", ckpt_name="xl/a.safetensors"),
        "6": node("PickStyleSheet", sheet="wedding.csv"),
        "7": node("Account", user="me", api_key=KEY),
        "8": node("SaveImage", images=["4", 0], filename_prefix="copy"),
    }
    withheld = [(3, "filename_prefix", "prefix"), (5, "ckpt_name", "model"), (6, "sheet", "sheet")]
    offered = [(4, "image", "picture"), (7, "api_key", "key"), (2, "crash", "crash")]
    app = comfy.add("Private", prompt, withheld + offered)
    with sharing(comfy, [app]) as door:
        guest, owner = door.pair(), door.pair("owner")
        shown = guest.get(f"/apps/{app.id}")
        assert [field["label"] for field in shown.json()["fields"]] == ["picture", "key", "crash"]
        for private in ("holiday", "safetensors", ".csv", KEY, "LoadImage"):
            assert private not in shown.text
        owners = owner.get(f"/apps/{app.id}")
        assert "xl/a.safetensors" in owners.text and KEY not in owners.text

        photo = guest.upload(picture())
        for values in ({"picture": "holiday.png"}, {"model": "x"}, {"sheet": "x"}, {"prefix": "x"}, {"1.width": 9}):
            assert guest.submit(app, {"picture": photo} | values).status_code == 403
        assert guest.submit(app, {"picture": photo}, masks={"picture": "holiday.png"}).status_code == 403
        assert "is required" in guest.submit(app).text
        assert guest.submit(app, {"picture": photo}, dry=True).status_code == 400
        assert guest.get(f"/apps/{app.id}/backdrop", params={"key": "4.image"}).status_code == 403
        assert guest.get(f"/apps/{app.id}/backdrop", params={"key": "4.image", "value": photo}).is_success
        assert not comfy.jobs() and not database.unfinished(comfy.store.root)


def test_a_failure_and_added_reach_tell_a_guest_nothing(comfy):
    crasher = comfy.add_painter()
    prompt = {"1": node("PrimitiveString", value="note.txt")}
    prompt["2"] = node("SaveNote", text="hi", output_folder=".", file_name=["1", 0])
    writer = comfy.add("Writer", prompt, [(1, "value", "name")])
    joiner = comfy.add_joiner()
    with sharing(comfy, [crasher, writer, joiner]) as door:
        guest = door.pair()
        assert guest.submit(joiner, {"subject": "a cat, embedding:family"}).status_code == 403
        assert guest.run(crasher, {"crash": True})["failure"] == "the run failed: its owner can see why"
        for phone in (guest, door.pair("owner")):
            assert phone.submit(writer, {"name": "../escaped.txt"}).status_code == 403
        assert not (comfy.base / "escaped.txt").exists()


def test_a_repeated_request_runs_once_and_the_queue_is_limited(comfy):
    app = comfy.add_painter()
    with sharing(comfy, [app]) as door:
        guest = door.pair()
        with ThreadPoolExecutor() as pool:
            [first] = set(pool.map(lambda _: guest.start(app, {"steps": 600}, request_id="a"), range(3)))
        waiting = [guest.start(app, {"colour": colour}) for colour in (1, 2)]
        assert guest.submit(app).status_code == 429
        assert [guest.json(f"/runs/{run_id}")["queue_position"] for run_id in waiting] == [1, 2]
        wait_until(lambda: (guest.json(f"/runs/{first}")["progress"] or {}).get("total") == 600)
        assert guest.json(f"/runs/{first}")["progress"]["title"] == ""
        assert guest.post(f"/runs/{first}/cancel").json()["cancelled"]
        wait_until(lambda: not database.unfinished(comfy.store.root))  # with no phone asking
        page = guest.json("/runs", limit=2)
        rest = guest.json("/runs", before=page["next"])
        assert [run["state"] for run in page["runs"] + rest["runs"]] == ["done", "done", "cancelled"]


def test_uploads_stay_apart_and_are_limited(comfy, monkeypatch):
    app = comfy.add_inverter()
    with sharing(comfy, [app]) as door:
        ann, ben = door.pair(), door.pair()
        red = picture(colour="red")
        assert ann.upload(red) == ann.upload(red) != ben.upload(red)
        assert ann.get("/uploads", params={"value": ann.upload(red)}).content == red
        for name in ("page.html", "model.ckpt", "photo.png"):
            assert ann.post("/upload", files={"image": (name, b"<script>")}).status_code == 400
        assert ann.post("/upload", json={}).status_code == 400
        monkeypatch.setattr(limits, "UPLOADS_PER_DAY", 1)
        assert ann.post("/upload", files={"image": ("a.png", picture())}).status_code == 429
        monkeypatch.setattr(limits, "UPLOAD_BYTES", 10)
        assert ann.post("/upload", files={"image": ("a.png", red)}).status_code == 413


def test_outputs_come_in_ranges_and_never_as_another_runs_file(comfy):
    app = comfy.add_painter()
    with sharing(comfy, [app]) as door:
        ann, ben = door.pair(), door.pair()
        run = ann.run(app, {"colour": 255})
        whole = ann.output(run).content
        for wanted, part in (("0-1", whole[:2]), ("5-", whole[5:]), ("-4", whole[-4:])):
            reply = ann.get(f"/runs/{run['id']}/outputs/0", headers={"range": f"bytes={wanted}"})
            assert (reply.status_code, reply.content) == (206, part)
        assert ann.get(f"/runs/{run['id']}/outputs/0", headers={"range": "bytes=99999-"}).status_code == 416

        [output] = database.find(comfy.store.root, run["id"]).outputs
        (comfy.base / "output" / output.filename).unlink()
        bens = ben.run(app, {"colour": 65280})
        assert database.find(comfy.store.root, bens["id"]).outputs == [output]
        assert ann.output(run).status_code == 409
        ann.delete(f"/runs/{run['id']}").raise_for_status()
        assert ann.json("/runs")["runs"] == []
        database.delete(comfy.store.root, [run["id"]])
        from_cache = ann.run(app, {"colour": 255})
        assert opened(ann.output(from_cache).content).getpixel((0, 0)) == (0, 0, 255)


def test_run_again_follows_the_form_as_it_is_now(comfy):
    app = comfy.add_inverter()
    with sharing(comfy, [app]) as door:
        guest = door.pair()
        run = guest.run(app, {"picture": guest.upload(picture(colour="red"))})
        again = guest.ended(guest.post(f"/runs/{run['id']}/again").json()["prompt_id"])
        assert again["values"] == run["values"]
        inverted = guest.post(f"/runs/{run['id']}/outputs/0/as_input").json()["value"]
        back = guest.post(f"/runs/{run['id']}/again", json={"values": {"1.image": inverted}}).json()["prompt_id"]
        assert opened(guest.output(guest.ended(back)).content).getpixel((0, 0)) == (255, 0, 0)

        manifest = app.manifest | {"appMode": app.manifest["appMode"] | {"inputs": []}}
        (app.path / "manifest.json").write_text(json.dumps(manifest))
        assert guest.post(f"/runs/{run['id']}/again").status_code == 403
        comfy.store.remove(app.id)
        assert guest.submit(app).json() == {"error": "that app is not shared"}
        door.sharing.choose([])
        assert guest.output(run).status_code == 404


def test_credits_are_off_for_guests_until_the_owner_allows_some_runs(comfy):
    prompt = {"1": node("Partner", text="cat"), "2": node("PreviewAny", source=["1", 0])}
    app = comfy.add("Paid", prompt, [(1, "text", "text")])
    with sharing(comfy, [app], account=ComfyAccount("mine-1234567", is_this_machines=True)) as door:
        guest = door.pair()
        assert not guest.json(f"/apps/{app.id}")["can_run"]
        assert guest.submit(app).status_code == 403
        door.sharing.allow_paid_runs(1)
        assert guest.submit(app, {"text": 5}).status_code == 400  # which costs nothing
        run = guest.run(app)
        assert run["state"] == "done"
        assert guest.post(f"/runs/{run['id']}/again").status_code == door.pair().submit(app).status_code == 403
        assert door.pair("owner").run(app, {"text": "dog"})["state"] == "done"


def test_no_format_is_served_with_its_metadata():
    scene = json.dumps({"asset": {"version": "2.0", "extras": {"prompt": "hidden"}}, "nodes": [{}]}).encode()
    buffer = struct.pack("<I4s4s", 4, b"BIN\0", b"mesh")
    chunks = struct.pack("<I4s", len(scene), b"JSON") + scene + buffer
    glb = struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks
    exif = b"Exif\0\0MM\0*\0\0\0\x08\0\0\0\0\0\0hidden"
    pictures = [picture(text={"prompt": "hidden"}), picture(kind="GIF", comment="hidden")]
    pictures += [picture(kind=kind, exif=exif) for kind in ("JPEG", "WEBP")]
    for raw in (glb, *pictures):
        assert b"hidden" in raw and b"hidden" not in shown_runs.bare(raw)
    bare = shown_runs.bare(glb)
    assert bare.endswith(buffer) and int.from_bytes(bare[8:12], "little") == len(bare)
    with pytest.raises(InvalidApp, match="stays with the owner"):
        shown_runs.bare(b"<svg><metadata>hidden</metadata></svg>")


def test_the_command_shares_lists_revokes_and_stops(comfy, tmp_path):
    app = comfy.add_joiner()
    comfy.add_inverter()
    port = free_port()
    log = tmp_path / "log"
    with Phone(f"http://127.0.0.1:{port}") as phone:
        with sharing(comfy, [app], port) as door:
            device = phone.pair(door.link(), "Ann").json()
        command = [*COMFY_APPS, "share", "--host", "127.0.0.1", "--port", port, "--json"]
        with running(command, log, env=os.environ) as process:
            wait_until(lambda: "\n" in log.read_text())
            link = json.loads(log.read_text().splitlines()[0])["url"]
            assert [shown["id"] for shown in phone.json("/apps")["apps"]] == [app.id]
            assert phone.run(app, {"subject": "dog"})["outputs"][0]["text"] == "你好 dog"
            assert "already being shared" in failure("share", "Inverter", "--host", "127.0.0.1", "--port", 0)
            assert [(shown["name"], shown["kind"]) for shown in as_json("share", "--devices")["devices"]] == [
                ("Ann", "guest")
            ]
            as_json("share", "--revoke", device["id"])
            assert phone.get("/apps").status_code == 401
            assert phone.pair(link).json()["kind"] == "guest"
            assert as_json("share", "--stop")["stopped"]
            assert process.wait(20) == 0
    assert door.sharing.read().apps == [app.id]
    assert "no apps are being shared" in failure("share", "--invite", "guest")
