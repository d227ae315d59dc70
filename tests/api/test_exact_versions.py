import json

import pytest

from tests.support.builders import ADA, BOB, b64, node
from tests.support.site import ADMIN, bearer


def send(site, app_id, version, raw, key=ADA, **more):
    body = {"bundle_b64": b64(raw), "creator_name": "Ada", **more}
    return site.post(f"/v1/apps/{app_id}/versions/{version}", body, headers=bearer(key))


@pytest.fixture
def staged(shared_site):
    app_id = shared_site.publish()["id"]
    return app_id, json.dumps(shared_site.bundle(app_id), indent=1).encode()


def test_the_bytes_and_the_number_are_kept_and_a_clash_is_409(site, staged):
    app_id, raw = staged
    assert send(site, app_id, 7, raw, tags=["a"]).json().items() >= {"version": 7, "changed": True}.items()
    before = site.get("/v1/changes").json(), site.get("/v1/admin/audit", headers=ADMIN).json()
    assert send(site, app_id, 7, raw, tags=["b"]).json()["changed"] is False
    replies = [send(site, app_id, 7, raw + b" "), send(site, app_id, 6, raw), send(site, app_id, 7, raw, BOB)]
    assert [reply.status_code for reply in replies] == [409, 409, 403]
    assert (site.get("/v1/changes").json(), site.get("/v1/admin/audit", headers=ADMIN).json()) == before
    assert (site.get(f"/v1/apps/{app_id}/bundle").content, site.app(app_id)["tags"]) == (raw, ["a"])
    site.ok("/v1/admin/blocklist", {"kind": "class", "name": "CLIPTextEncode"}, headers=ADMIN)
    assert send(site, app_id, 8, raw).status_code == 403


def changed(**parts):
    return lambda raw: json.dumps((bundle := json.loads(raw)) | {k: bundle.get(k, {}) | v for k, v in parts.items()})


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (changed(prompt={"74:49": node("Words", text="a")}), "its prompt is not as a publish"),
        (changed(prompt={"99": node("Api", api_key="hf_" + "aB3dE5gH7j" * 4)}), "looks like a credential"),
        (changed(manifest={"name": "x" * 500}), "its name is not as a publish"),
        (changed(manifest={"hideWorkflow": True}), "workflow"),
        (changed(manifest={"id": "8a6e0804-2bd0-4672-b79d-d97027f9071a"}), "another app id"),
        (changed(manifest={"note": "unchecked"}), "keys that a bundle does not"),
        (changed(extra={}), "keys that a bundle does not"),
        (lambda raw: raw.decode().replace("{", '{"prompt": "unchecked",', 1), "repeats a key"),
        (lambda raw: "\ufeff" + raw.decode(), "does not begin"),
        (lambda raw: raw.decode()[:-9], "JSON"),
    ],
)
def test_what_a_publish_would_refuse_or_rewrite_is_refused(shared_site, staged, spoil, cause):
    reply = send(shared_site, staged[0], 2, spoil(staged[1]).encode())
    assert (reply.status_code, cause in reply.json()["error"]) == (400, True), reply.text
