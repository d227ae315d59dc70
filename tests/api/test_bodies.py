"""Small bodies and queries: what is forgiven, what is refused, and which refusal comes first."""

import pytest

from tests.support.builders import ADA, key
from tests.support.site import ADMIN, bearer

OWNER = bearer(ADA)


@pytest.fixture(scope="module")
def app_id(shared_site):
    return shared_site.publish()["id"]


@pytest.mark.parametrize(
    ("path", "headers", "body", "mistyped"),
    [
        ("/v1/admin/apps/{id}/nsfw", ADMIN, {}, "nfsw"),
        ("/v1/admin/apps/{id}/takedown", ADMIN, {"reason": "Spam"}, "resaon"),
        ("/v1/admin/apps/{id}/transfer", ADMIN, {"to": "ada"}, "too"),
        ("/v1/admin/reports/{id}/resolve", ADMIN, {}, "notes"),
        ("/v1/admin/creators/ada/ban", ADMIN, {"reason": "Spam"}, "days"),
        ("/v1/admin/blocklist", ADMIN, {"kind": "pack", "name": "evil"}, "why"),
        ("/v1/me/keys", OWNER, {"key": key("spare")}, "scopes"),
    ],
)
def test_owners_and_moderators_are_told_of_a_mistyped_field(shared_site, app_id, path, headers, body, mistyped):
    reply = shared_site.post(path.format(id=app_id), {**body, mistyped: False}, headers=headers)
    assert reply.status_code == 400 and f'"{mistyped}"' in reply.json()["error"]
    assert shared_site.app(app_id)["nsfw"] is False
    assert shared_site.sql("SELECT DISTINCT action FROM audit_log") == [("publish",)]


@pytest.mark.parametrize(
    "content", [b"", b" \n", b"null", b"{}", b'{"star_key": ""}', b'{"star_key": null, "reason": null, "new": [1]}']
)
@pytest.mark.parametrize("content_type", ["application/json", "text/plain", "multipart/form-data"])
def test_the_workers_routes_take_what_its_clients_send(shared_site, app_id, content, content_type):
    for action in ("ran", "report"):
        path, headers = f"/v1/apps/{app_id}/{action}", {"content-type": content_type}
        assert shared_site.http.post(path, content=content, headers=headers).json() == {"ok": True}


@pytest.mark.parametrize(
    ("method", "path", "headers", "content", "status", "cause"),
    [
        ("POST", "/v1/admin/apps/bad/takedown", {}, b"{", 401, "Authorization"),
        ("POST", "/v1/admin/apps/bad/takedown", ADMIN, b" " * 300_000, 413, "256 KiB"),
        ("POST", "/v1/admin/apps/bad/takedown", ADMIN, b"{", 400, "not valid JSON"),
        ("POST", "/v1/admin/apps/bad/takedown", ADMIN, b"[]", 400, "JSON object"),
        ("POST", "/v1/admin/apps/bad/takedown", ADMIN, b"{}", 404, "not found"),
        ("POST", "/v1/admin/apps/{id}/takedown", ADMIN, b"", 400, "a reason is required"),
        ("POST", "/v1/admin/apps/{id}/takedown", ADMIN, b'{"reason": 5}', 400, "reason must be text"),
        ("POST", "/v1/admin/apps/{id}/nsfw", ADMIN, b'{"nsfw": "no"}', 400, "true or false"),
        ("POST", "/v1/me/keys", OWNER, b'{"key": "%s", "scope": "all"}' % (b"a" * 64), 400, 'scope must be "full" or'),
        ("POST", "/v1/me/keys", OWNER, b'{"key": "%s", "apps": []}' % (b"a" * 64), 400, "1 to 100 app ids"),
        ("POST", "/v1/admin/blocklist", ADMIN, b'{"kind": [], "name": "x"}', 400, "kind must be"),
        ("DELETE", "/v1/admin/blocklist?kind=pack", ADMIN, b"", 400, "name is required"),
        ("GET", "/v1/admin/audit?before=x", ADMIN, b"", 400, "before must be a whole number"),
        ("POST", "/v1/me/keys", bearer(key("stranger")), b"{", 403, "owns nothing"),
        ("POST", "/v1/me/keys", OWNER, b"{}", 400, "64 lowercase hex"),
        ("POST", "/v1/apps/bad/star", {}, b"{}", 404, "not found"),
        ("POST", "/v1/apps/{id}/star", {}, b'{"star_key": "\\ud800abc"}', 400, "star key"),
        ("GET", "/v1/apps/bad/starred", {}, b"", 404, "not found"),
        ("GET", "/v1/apps/{id}/starred", {}, b"", 400, "star key"),
        ("GET", "/v1/apps/bad/bundle?version=x", {}, b"", 400, "version must be a whole number"),
        ("GET", "/v1/apps/{id}/bundle?version=9999999999", {}, b"", 404, "no such version"),
        ("POST", "/v1/apps/bad/versions/x/yank", OWNER, b"", 400, "version must be a whole number"),
        ("GET", "/v1/changes?cursor=x", {}, b"", 400, "cursor must be a whole number"),
    ],
    ids=lambda value: value[:40].decode() if isinstance(value, bytes) else None,
)
def test_the_first_refusal_is_the_one_given(shared_site, app_id, method, path, headers, content, status, cause):
    reply = shared_site.http.request(method, path.format(id=app_id), headers=headers, content=content)
    assert (reply.status_code, cause in reply.json()["error"]) == (status, True), reply.text


def test_half_a_surrogate_pair_in_an_app_breaks_no_reply(site):
    half = "\ud800"
    form = {"inputs": [{"nodeId": 1, "widget": "text", "label": half, "choices": [half], "default": half}]}
    prompt = {"1": {"class_type": "A", "inputs": {"text": half, "ckpt_name": f"{half}.safetensors"}}}
    app = site.publish(prompt=prompt, app_mode=form, pricing_json='"\\ud800"')
    site.ok(f"/v1/apps/{app['id']}/report", {"reason": half})
    assert site.app(app["id"])["inputs"][0]["default"] == "\ufffd"
    for path, headers in (
        ("/", {}),
        (f"/apps/{app['slug']}", {}),
        ("/v1/me/apps", OWNER),
        ("/v1/admin/reports", ADMIN),
    ):
        assert site.get(path, headers=headers).status_code == 200, path
