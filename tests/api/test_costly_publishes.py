"""Small requests that ask for much work, and publishes whose helper or disk fails."""

import json
import os
import select
import signal
import socket
import tempfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import msgspec
import pytest
from PIL import Image

from registry.api.http import bodies
from registry.bundle import jsonio
from registry.services.operations.derived_results import rederive
from registry.services.publishing import submissions
from registry.services.settings import Settings
from registry.storage.search import text
from tests.support import builders, jobs
from tests.support.builders import ADA, b64, node, picture
from tests.support.pictures import blank_png, chunk, overlapping_exif, with_last_scan_repeated
from tests.support.site import ADMIN, ADMIN_TOKEN, bearer, serving, wait_until

HALF = "\ud800"
PROGRESSIVE = picture(kind="JPEG", progressive=True)


@pytest.fixture(scope="module")
def server(new_database, tmp_path_factory):
    given = {"rate_limits": False, "admin_token": ADMIN_TOKEN, "access_log": False, "trusted_proxies": "127.0.0.1"}
    with serving(Settings(database_url=new_database(), data_dir=tmp_path_factory.mktemp("data"), **given)) as site:
        yield site


def refusal(reply):
    return reply.status_code, reply.json()["error"]


def send(site, body, length=None):
    """A publish from another address, whose reply is not waited for."""
    connection = socket.create_connection(("127.0.0.1", int(site.url.rpartition(":")[2])), timeout=60)
    head = f"POST /v1/apps HTTP/1.1\nhost: x\nx-forwarded-for: 192.0.2.7\ncontent-length: {length or len(body)}\n\n"
    connection.sendall(head.replace("\n", "\r\n").encode() + body)
    return connection


@pytest.fixture
def stuck(server, monkeypatch, tmp_path):
    """A publish whose check would never end, and its helper's id."""
    monkeypatch.setattr(submissions, "_check", jobs.check_or_spin)
    file = tmp_path / "id"
    with send(server, bytes(file)) as connection:
        yield connection, int(wait_until(lambda: file.exists() and file.read_text(), pause=0.005))


@pytest.mark.parametrize(
    ("prompt", "cause"),
    [
        ({"1": node("A", **{"n" * 150_000: ["/home/a"] * 15_000})}, "prompt node 1 has an input name"),
        ({"1": node("A", **{"n" * 240_000: {str(n): f"{n}.pt" for n in range(1000)}})}, "node 1 has an input name"),
        ({ADA: node("A", **{ADA * 20: 1})}, "the prompt has an input name"),
        ({"1" * 1001: node("A")}, "the prompt has a node id"),
    ],
    ids=["home-paths", "models", "secret", "id"],
)
def test_a_long_name_is_refused_unquoted(server, prompt, cause):
    status, sentence = refusal(server.try_publish(prompt=prompt))
    assert status == 400 and sentence.endswith(f"{cause} of more than 1,000 characters") and len(sentence) < 80


def test_a_name_at_the_limit_is_taken(server):
    assert server.publish(prompt={"1": node("A", **{"n" * 1000: "a.pt"})})["ok"]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: with_last_scan_repeated(PROGRESSIVE, 200), "more than 40 scans"),
        (lambda: blank_png(1, 34_000_000), "a side of more than 65,535 pixels"),
        (lambda: blank_png(34_000_000, 1), "a side of more than 65,535 pixels"),
        (lambda: blank_png(8, 8, chunk(b"iCCP", b"a\0\0" + zlib.compress(bytes(10**6))) * 50), "compressed metadata"),
        (lambda: blank_png(8, 8, chunk(b"iTXt", b"a\0\1\0\0\0" + zlib.compress(b"a")) * 50), "compressed metadata"),
        (lambda: blank_png(8, 8, chunk(b"teSt") * 50_000), "50,000 parts"),
        (lambda: PROGRESSIVE[:2] + b"\xff\xfe\0\2" * 50_000 + PROGRESSIVE[2:], "50,000 parts"),
        (lambda: PROGRESSIVE[:2] + b"\xff" * 50_000 + PROGRESSIVE[2:], "50,000 parts"),
        (lambda: picture(kind="JPEG", exif=overlapping_exif(2500)), "EXIF tags"),
        (lambda: picture(kind="WEBP", exif=overlapping_exif(2500)), "EXIF tags"),
        (lambda: picture()[:-12] + chunk(b"eXIf", overlapping_exif(2500)[6:]) + chunk(b"IEND"), "EXIF tags"),
    ],
    ids=["scans", "tall", "wide", "profiles", "texts", "chunks", "segments", "padding", "jpeg", "webp", "png"],
)
def test_a_picture_built_to_be_slow_is_refused_before_it_is_decoded(server, make, cause):
    status, sentence = refusal(server.try_publish(thumbnail_b64=b64(make())))
    assert status == 400 and cause in sentence


def test_only_a_jpegs_own_scans_count(server):
    photo = picture(kind="JPEG", mode="CMYK", progressive=True, comment=b"\xff\xda" * 100) + b"\xff\xda\0\2" * 100
    assert server.app(server.publish(thumbnail_b64=b64(photo))["id"])["has_thumbnail"]


@pytest.mark.parametrize("spelling", ["thumbnail_b64", r"thumbnail\u005fb64"])
def test_the_serving_process_opens_nothing_however_it_is_spelt(server, monkeypatch, spelling):
    body = json.dumps(builders.request(thumbnail_b64=b64(picture()))).replace("thumbnail_b64", spelling)
    monkeypatch.delattr(Image, "open")
    monkeypatch.delattr(jsonio, "loads")
    reply = server.http.post("/v1/apps", content=body)
    assert server.app(reply.raise_for_status().json()["id"])["has_thumbnail"]


def test_text_is_folded_in_a_helper_and_only_copied_by_a_yank(server, monkeypatch):
    folded, fold = [], text.fold
    monkeypatch.setattr(text, "fold", lambda value: folded.append(len(value)) or fold(value))
    classes = {str(n): node(f"{n}" + "\ufdfa" * 250) for n in range(4999)} | {"5000": node("Zebra")}
    app_id = server.publish("Ligatures", description="\ufdfa" * 4000, prompt=classes)["id"]
    server.publish("Plain", id=app_id)
    version = f"/v1/apps/{app_id}/versions/2"
    server.ok(f"{version}/yank", headers=bearer(ADA))
    assert 0 < sum(folded) < 100
    assert server.names(node="zebra") == ["Ligatures"]

    server.ok(f"{version}/unyank", headers=bearer(ADA))
    long_detail = json.dumps({"requirements": {"node_classes": [item["class_type"] for item in classes.values()]}})
    server.sql("UPDATE versions SET search_text = NULL, detail = $1 WHERE name = 'Ligatures'", long_detail)
    folded.clear()
    server.ok(f"{version}/yank", headers=bearer(ADA))
    assert sum(folded) < 5000 and server.names(q="ligatures") == ["Ligatures"]


def test_a_version_stored_without_search_text_is_found_and_then_gets_it(server):
    app_id = server.publish("Elder", prompt={"1": node("ElderNode")})["id"]
    server.publish("Younger", id=app_id)
    stored = "SELECT search_text FROM versions WHERE name = 'Elder'"
    at_publish = server.sql(stored)
    server.sql("UPDATE versions SET search_text = NULL, rules_revision = 0 WHERE name = 'Elder'")
    server.ok(f"/v1/apps/{app_id}/versions/2/yank", headers=bearer(ADA))
    assert server.names(node="ElderNode") == ["Elder"]
    server.call(rederive)
    assert server.sql(stored) == at_publish != [(None,)]


@pytest.mark.parametrize("unit", ["\ufdfa", "\u0345\u0334", "\u0f73", "\uff9e\u05b0", "\ud7a3"])
def test_folding_neither_swells_text_nor_sorts_a_long_run_of_marks(unit):
    stacks = unit not in ("\ufdfa", "\ud7a3")
    assert 0 < len(text.fold(unit * 4000)) <= (64 if stacks else 4 * 4000 + 32)
    assert text.fold("\ud7a3" * 100) == "\ud7a3" * 100 and len(text.fold("\ufdfa")) == 18


def test_every_reply_is_strict_json_and_the_bundle_keeps_what_was_sent(server):
    price = json.dumps({HALF: [HALF, 10**400, "\\ud800 \U0001f600"]})
    form = {"inputs": [{"nodeId": 1, "widget": "text", "choices": [HALF], "default": {HALF: HALF}}]}
    app_id = server.publish(prompt={"1": node("A", text={HALF: HALF})}, app_mode=form, pricing_json=price)["id"]
    server.ok(f"/v1/apps/{app_id}/report", {"reason": HALF})
    replies = [server.get(path) for path in ("/v1/apps", f"/v1/apps/{app_id}", "/v1/changes")]
    replies += [server.get("/v1/me/apps", headers=bearer(ADA)), server.get("/v1/admin/reports", headers=ADMIN)]
    replies += [server.try_publish(prompt={HALF: node("A", **{HALF: float("nan")})})]
    replies += [server.post("/v1/me/keys", {HALF: 1}, headers=bearer(ADA))]
    assert [reply.status_code for reply in replies] == [200] * 5 + [400] * 2
    page, detail, *_ = [msgspec.json.decode(reply.content) for reply in replies]
    assert page["apps"][0]["pricing"] == {"\ufffd": ["\ufffd", None, "\\ud800 \U0001f600"]}
    assert detail["app"]["inputs"][0]["default"] == {"\ufffd": "\ufffd"}
    assert server.bundle(app_id)["manifest"]["pricing_json"] == price


def test_a_crowded_small_body_is_refused_unparsed(server):
    app_id = server.publish()["id"]
    reply = server.http.post(f"/v1/apps/{app_id}/ran", content=b'{"a":[%b[]]}' % (b"[]," * 80_000))
    assert refusal(reply) == (400, "the request body holds more than 1,000 JSON values")


def test_a_publish_past_its_budget_is_told_so(server, monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setattr(submissions, "_check", jobs.spin)
        patch.setattr(server.registry.workers, "cpu_seconds", 0.1)
        reply = server.http.post("/v1/apps", content=bytes(tmp_path / "id"))
    assert refusal(reply) == (400, "the app is too costly to process: it went past its budget of 0.1 s of CPU time")
    assert server.publish()["ok"]


def test_others_publish_meanwhile_and_a_helper_stops_when_its_sender_leaves(server, stuck):
    connection, helper = stuck
    with ExitStack() as stack:
        queued = [stack.enter_context(send(server, json.dumps(builders.request()).encode())) for _ in range(10)]
        assert server.publish()["ok"]
        assert jobs.state(helper) and not select.select(queued, [], [], 0)[0]
        connection.close()
        assert {waiting.recv(12) for waiting in queued} == {b"HTTP/1.1 200"}
    assert wait_until(lambda: jobs.state(helper) is None)


def test_a_killed_helper_is_an_outage(server, stuck):
    connection, helper = stuck
    os.kill(helper, signal.SIGKILL)
    assert connection.recv(12) == b"HTTP/1.1 503" and server.publish()["ok"]


def test_one_address_cannot_hold_all_upload_places(server, monkeypatch):
    monkeypatch.setattr(bodies, "_UPLOADS_AT_ONCE", bodies._UPLOADS_OF_AN_ADDRESS + 2)
    with ExitStack() as stack, ThreadPoolExecutor(2) as threads:
        stalled = [stack.enter_context(send(server, b"{", 1000)) for _ in range(2 * bodies._UPLOADS_AT_ONCE)]
        assert list(threads.map(lambda _: server.try_publish().status_code, range(4))) == [200] * 4
        assert not select.select(stalled, [], [], 0)[0]


@pytest.mark.parametrize("fault", ["full", "gone"])
def test_without_room_in_the_temporary_folder_a_large_publish_is_an_outage(server, monkeypatch, tmp_path, fault):
    large = {"prompt": {"1": node("A", text="word " * 60_000)}}
    with monkeypatch.context() as patch:
        if fault == "full":
            patch.setattr(tempfile, "TemporaryFile", lambda: Path("/dev/full").open("w+b"))  # noqa: SIM115
        else:
            patch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
        reply = server.try_publish(**large)
        assert (reply.status_code, "no room" in reply.text, reply.headers["retry-after"]) == (503, True, "5")
        assert server.publish()["ok"]
    assert server.publish(**large)["ok"]
