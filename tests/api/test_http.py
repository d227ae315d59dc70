import hashlib
import json
import select
import socket
import uuid

import pytest
from openapi_spec_validator import validate

from registry.api.http import bodies
from tests.support import builders
from tests.support.builders import node
from tests.support.site import wait_until


@pytest.fixture(scope="module")
def paths(shared_site):
    picture = builders.b64(builders.picture())
    app_id = shared_site.publish(description="long " * 300, thumbnail_b64=picture)["id"]
    large = shared_site.publish(prompt={"1": node("A", text="many words " * 300_000)})["id"]
    own = [f"/v1/apps/{app_id}{part}" for part in ("", "/bundle", "/versions", "/thumbnail")]
    return ["/v1/apps", *own, f"/v1/apps/{large}/bundle"]


def connect(site, head):
    connection = socket.create_connection(("127.0.0.1", int(site.url.rpartition(":")[2])), timeout=30)
    connection.sendall(head.replace("\n", "\r\n").encode())
    return connection


def test_etags_answer_304_and_head_matches_get(shared_site, paths):
    plain = {"accept-encoding": "identity"}
    for path in paths:
        got, head = shared_site.get(path, headers=plain), shared_site.http.head(path, headers=plain)
        assert got.headers["etag"] == f'"{hashlib.sha256(got.content).hexdigest()}"'
        assert (head.status_code, head.content) == (200, b"")
        for name in ("etag", "content-type", "content-length", "cache-control"):
            assert head.headers[name] == got.headers[name]
        assert 0 < int(got.headers["cache-control"].partition("s-maxage=")[2]) <= 300
        for held in (got.headers["etag"], f'"other", W/{got.headers["etag"]}'):
            again = shared_site.get(path, headers={"if-none-match": held})
            assert (again.status_code, again.content) == (304, b"")
        assert shared_site.get(path, headers={"if-none-match": '"other"'}).status_code == 200


def test_json_is_compressed_only_when_asked(shared_site, paths):
    for path in (paths[0], paths[2], paths[-1]):
        zipped = shared_site.get(path, headers={"accept-encoding": "br, gzip;q=0.5"})
        plain = shared_site.get(path, headers={"accept-encoding": "gzip;q=0"})
        assert (zipped.headers["content-encoding"], zipped.headers["vary"]) == ("gzip", "accept-encoding")
        assert "content-encoding" not in plain.headers and zipped.content == plain.content
        assert zipped.num_bytes_downloaded < len(plain.content) / 2


def test_unknown_apps_and_routes_are_404_with_cors(shared_site):
    ghost = f"/v1/apps/{uuid.uuid4()}"
    gets = [ghost, *(f"{ghost}/{part}" for part in ("bundle", "thumbnail", "versions", "starred?key=abcd", "star"))]
    gets += ["/v1/apps/nonsense", "/v1/apps/by-slug/a/b", "/v1/apps/by-slug/%00/%ff", "/v1/nothing"]
    replies = [shared_site.get(path) for path in gets]
    replies += [shared_site.post(f"{ghost}/{act}", {"star_key": "abcd"}) for act in ("star", "unstar", "ran", "report")]
    for reply in replies:
        assert (reply.status_code, reply.headers["access-control-allow-origin"]) == (404, "*")
        assert list(reply.json()) == ["error"]


def test_preflight_is_204_anywhere_and_nothing_redirects(shared_site):
    for path in ("/v1/apps", "/anything"):
        reply = shared_site.http.options(path)
        assert (reply.status_code, reply.headers["access-control-allow-origin"]) == (204, "*")
        assert "content-type" in reply.headers["access-control-allow-headers"]
    assert shared_site.get("/v1/apps/").status_code == 200


@pytest.mark.parametrize("content_type", ["text/plain", "application/x-www-form-urlencoded", "multipart/form-data"])
def test_a_body_is_json_whatever_its_content_type(shared_site, content_type):
    assert shared_site.ok("/v1/apps", builders.request(), headers={"content-type": content_type})["ok"]


def test_a_body_of_exactly_the_limit_is_taken_and_a_longer_stream_is_not(shared_site):
    raw = json.dumps(builders.request()).encode().ljust(16 * 2**20)
    assert shared_site.http.post("/v1/apps", content=raw).status_code == 200
    assert shared_site.http.post("/v1/apps", content=iter([raw, b" "])).status_code == 413


def test_a_declared_excess_is_refused_before_any_of_it_is_sent(shared_site):
    with connect(shared_site, "POST /v1/apps HTTP/1.1\nhost: x\ncontent-length: 999999999\n\n") as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_endless_headers_are_cut_off(shared_site):
    with connect(shared_site, "GET /v1/apps HTTP/1.1\nhost: x\nx-long: " + "a" * 65_536) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 400")


STALLED = "POST /v1/apps HTTP/1.1\nhost: x\ncontent-length: 1000000\n\n{"


def test_a_stalled_upload_is_dropped(start):
    with connect(start(upload_seconds=0.2), STALLED) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 408")


def test_stalled_uploads_hold_up_no_other_and_are_limited_in_number(site, monkeypatch):
    monkeypatch.setattr(bodies, "_UPLOADS_AT_ONCE", 10)
    stalled = [connect(site, STALLED) for _ in range(8)]
    assert site.publish()["ok"]
    stalled += [connect(site, STALLED) for _ in range(3)]
    # Publishing before all eleven have arrived would take one of the ten places from them.
    [refused], _, _ = select.select(stalled, [], [], 15)
    assert refused.recv(100).startswith(b"HTTP/1.1 503")
    busy = site.try_publish()
    assert busy.status_code == 503 and busy.headers["retry-after"]
    for connection in stalled:
        connection.close()
    assert wait_until(lambda: site.try_publish().is_success)


def test_readiness_needs_the_blob_store_and_health_does_not(site):
    assert site.get("/readyz").json() == {"ok": True}
    (site.settings.data_dir / "blobs").rmdir()
    assert (site.get("/readyz").status_code, site.get("/healthz").status_code) == (503, 200)


def test_the_openapi_document_is_valid(shared_site):
    """That it is true is checked on every reply in every test: see support.site."""
    document = shared_site.get("/openapi.json").json()
    validate(document)
    assert {"/v1/apps", "/v1/apps/{id}/bundle", "/v1/changes", "/readyz"} <= set(document["paths"])
