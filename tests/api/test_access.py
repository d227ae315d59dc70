import re
from html import unescape

import httpx
import pytest
from litestar import Litestar

from registry.api.http.requests import Request
from registry.server import client_download
from registry.server.app import ROUTERS
from registry.services.accounts import access
from tests.support.builders import ADA, b64, key, picture, request
from tests.support.processes import as_json, comfy_apps, failure
from tests.support.site import ADMIN, ADMIN_TOKEN, bearer, wait_until, with_token

# The client is the same for every registry, and a member needs it to sign in.
OPEN = {"/healthz", "/readyz", "/sign-in", *client_download.PATHS}
HTML = {"accept": "text/html"}


@pytest.fixture
def private(start):
    """With one app, which has a picture and an example."""
    site = start(access="private", access_log=True)
    site.http.headers.update(with_token(site.token("ci", "publish")))
    site.secret = site.publish("Secret Plan", tags=["secret"], thumbnail_b64=b64(picture()))
    site.show(site.secret, [picture()])
    site.example = site.app(site.secret["id"])["examples"][0]["id"]
    del site.http.headers["x-access-token"]
    return site


def every_route(site):
    values = {"id": site.secret["id"], "creator": "ada", "name": "secret-plan", "handle": "ada", "version": "1"}
    values |= {"example": site.example, "rendition": "still"}
    for route in Litestar(ROUTERS, request_class=Request, openapi_config=None, logging_config=None).routes:
        path = re.sub(r"{(\w+)}", lambda found: values.get(found[1], "x"), route.path_format)
        yield from ((method, path) for method in route.methods - {"OPTIONS"})


def test_a_stranger_learns_nothing_from_any_route_and_no_cdn_may_keep_a_reply(private):
    routes = [*every_route(private), ("GET", "/nothing"), ("GET", "//v1/apps"), ("GET", "/static/site.css")]
    assert len(routes) > 70
    member, revoked = with_token(private.token("member")), private.token("former")
    private.call(access.revoke, "a test", "former")
    with httpx.Client(trust_env=False) as http:
        for method, path in routes:
            seen = http.request(method, private.url + path, headers=member)  # which also fills any cache
            assert re.match("private, (?!.*(public|s-maxage))", seen.headers["cache-control"]), path
            strangers = [("", {}), ("", with_token(revoked)), ("", bearer(ADA)), (f"/t/{revoked}", {})]
            strangers.append(("", {"if-none-match": "*"}))
            for prefix, headers in strangers if path not in OPEN else ():
                for asked in {method, method.replace("GET", "HEAD")}:
                    reply = http.request(asked, private.url + prefix + path, headers=headers)
                    assert (reply.status_code, reply.headers["cache-control"]) == (401, "private, no-store"), path
                    assert "secret" not in reply.text.replace(path, "").lower() and "etag" not in reply.headers
    assert [private.get(path).status_code for path in OPEN] == [200] * 5


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("open", [[200, 200, 401], [200, 200, 403], [200, 200, 403], [200, 200, 200]]),
        ("publish", [[200, 401, 401], [200, 403, 403], [200, 200, 403], [200, 200, 200]]),
        ("private", [[401, 401, 401], [200, 403, 403], [200, 200, 403], [200, 200, 200]]),
    ],
)
def test_each_scope_includes_those_before_it(start, mode, expected):
    site = start(access=mode)
    app_id = site.ok("/v1/apps", request(), headers=with_token(ADMIN_TOKEN))["id"]
    tokens = [None, *(site.token(scope, scope) for scope in ("read", "publish", "moderate"))]
    for token, statuses in zip(tokens, expected, strict=True):
        for base, headers in [("", with_token(token)), (f"/t/{token}", {})] if token else [("", {})]:
            replies = [
                site.get(f"{base}/v1/apps", headers=headers),
                site.post(f"{base}/v1/apps", request(), headers=headers),
                site.get(f"{base}/v1/admin/audit", headers=headers),
            ]
            assert [reply.status_code for reply in replies] == statuses
            owners = site.post(f"{base}/v1/apps/{app_id}/restore", headers=headers | bearer(ADA))
            assert owners.status_code == statuses[1]
    site.ok(f"/v1/admin/apps/{app_id}/nsfw", {"nsfw": True}, headers=bearer(tokens[-1]))
    site.ok(f"/v1/admin/apps/{app_id}/nsfw", {"nsfw": False}, headers=ADMIN)
    entries = site.get("/v1/admin/audit", headers=ADMIN).json()["entries"]
    assert [entry["actor"] for entry in entries[:2]] == ["moderator", "moderate"]


def test_a_token_expires_shows_its_use_and_is_kept_as_a_digest(private, monkeypatch):
    monkeypatch.setenv("COMFY_APPS_DATABASE_URL", private.settings.database_url)
    monkeypatch.setenv("COMFY_APPS_DATA_DIR", str(private.settings.data_dir))
    token = comfy_apps("admin", "token", "add", "коллега", "--scope", "read", "--expires", "2999-01-01").stdout
    assert re.fullmatch(r"\S+\n", token) and private.get("/v1/apps", headers=with_token(token.strip())).is_success
    assert "revoke it first" in failure("admin", "token", "add", "коллега", "--scope", "read")
    assert "is not" in failure("admin", "token", "add", "moderator", "--scope", "read")
    listed = as_json("admin", "token", "list")["tokens"][-1]
    assert (listed["name"], listed["last_used_at"]) == ("коллега", private.now)
    assert token.strip() not in str(private.sql("SELECT * FROM access_tokens") + private.sql("SELECT * FROM audit_log"))
    private.now = listed["expires_at"]
    assert private.get("/v1/apps", headers=with_token(token.strip())).status_code == 401
    comfy_apps("admin", "token", "revoke", "коллега")
    comfy_apps("admin", "token", "add", "коллега", "--scope", "read")


def test_a_token_can_be_exempt_from_the_publish_rate(start):
    site = start(rate_limits=True, publish_limit="1/3600")
    usual, exempt = site.token("usual", "publish"), site.token("imports", "publish", unlimited=True)
    replies = [site.post("/v1/apps", request(), headers=with_token(one)) for one in (usual, usual, exempt, exempt)]
    assert [reply.status_code for reply in replies] == [200, 429, 200, 200]


def test_a_browser_signs_in_once_on_any_replica_and_its_cookie_gives_no_rights_under_v1(private, start):
    token, page = private.token("visitor", "moderate"), "/apps/ada/secret-plan?x=1"
    assert f'name="back" value="{page}"' in private.get(page).text
    sent = {"token": token, "back": page}
    for foreign in ({"origin": "http://other.example"}, {"sec-fetch-site": "same-site"}):
        assert private.http.post("/sign-in", data=sent, headers=foreign).status_code == 403
    assert private.http.post("/sign-in", data=sent | {"token": "wrong"}).status_code == 401
    assert private.http.post("/sign-in", data=sent | {"back": "//other.example"}).headers["location"] == "/"
    earlier = dict(private.http.cookies)
    reply = private.http.post("/sign-in", data=sent)
    assert reply.headers["location"] == page and token not in (cookie := reply.headers["set-cookie"])
    assert "HttpOnly" in cookie and "SameSite=Lax" in cookie
    assert httpx.get(private.url, cookies=earlier, trust_env=False).status_code == 401

    replica = start(access="private", database_url=private.settings.database_url, data_dir=private.settings.data_dir)
    replica.http.cookies = private.http.cookies
    shown = replica.get("/").text + replica.get(page).text
    linked = {unescape(one) for one in re.findall(r'(?:src|href|poster|srcset)="(/[^"#]*)', shown)}
    assert any(path.startswith("/media/") for path in linked)
    assert [path for path in linked if not replica.get(path).is_success] == []
    for path in ("/v1/apps", f"/v1/apps/{private.secret['id']}/thumbnail", "/v1/admin/audit", "/metrics"):
        assert replica.get(path).status_code == 401
    private.call(access.revoke, "a test", "visitor")
    wait_until(lambda: replica.get(page).status_code == 401)


def test_a_token_in_an_address_reaches_no_page_log_or_referer(private, capfd):
    base = f"/t/{(token := private.token('phone'))}"
    replies = [private.get(base + path) for path in ("", "/v1/apps", "/feed.xml", "/apps/ada/secret-plan", "/nothing")]
    assert [reply.status_code for reply in replies] == [200, 200, 200, 200, 404]
    replies.append(moved := private.get(f"{base}/apps/ada/secret-plan", headers=HTML))
    assert (moved.status_code, moved.headers["location"]) == (303, "/apps/ada/secret-plan")
    assert private.get(moved.headers["location"]).is_success
    assert private.get(f"{base}//other.example", headers=HTML).headers["location"] == "/"
    for reply in replies:
        assert token not in reply.text + str(reply.headers) and reply.headers["referrer-policy"] == "no-referrer"
    private.http.post("/sign-out")
    assert private.get("/").status_code == 401
    log = capfd.readouterr().err
    assert '"path":"/feed.xml"' in log and token not in log
    leaked = request(description=f"See https://apps.example{base}")
    assert "access token" in private.post("/v1/apps", leaked, headers=with_token(ADMIN_TOKEN)).json()["error"]


def add_key(site, by, name, **more):
    return site.post("/v1/me/keys", {"key": key(name), **more}, headers=bearer(by))


def test_a_publish_key_only_publishes_and_only_its_apps(site):
    own, other, ci = site.publish("Own")["id"], site.publish("Other")["id"], key("ci")
    assert add_key(site, ADA, "ci", apps=[own]).status_code == 400
    key_id = add_key(site, ADA, "ci", scope="publish", apps=[own.upper()]).json()["id"]
    assert add_key(site, ADA, "ci").status_code == 409
    assert site.publish("Own", id=own, key=ci)["version"] == 2
    site.http.post(f"/v1/apps/{own}/example-files", content=picture(), headers=bearer(ci)).raise_for_status()
    refused = [
        site.try_publish(id=other, key=ci),
        site.try_publish("New", key=ci),
        site.try_publish(id=own, key=ci, hidden=True),
        site.post(f"/v1/apps/{other}/examples", {"examples": []}, headers=bearer(ci)),
        site.delete(f"/v1/apps/{own}", headers=bearer(ci)),
        site.post(f"/v1/apps/{own}/versions/2/yank", headers=bearer(ci)),
        add_key(site, ci, "more"),
        add_key(site, ci, "more", scope="recovery"),
        site.delete(f"/v1/me/keys/{key_id}", headers=bearer(ci)),
    ]
    assert site.app(own).items() >= {"version": 2, "hide_workflow": False}.items()
    site.delete(f"/v1/apps/{own}", headers=bearer(ADA))
    refused += [site.post(f"/v1/apps/{own}/restore", headers=bearer(ci)), site.try_publish(id=own, key=ci)]
    assert {reply.status_code for reply in refused} == {403}
    full = next(one for one in site.get("/v1/me", headers=bearer(ADA)).json()["keys"] if one["scope"] == "full")
    assert site.delete(f"/v1/me/keys/{full['id']}", headers=bearer(ADA)).status_code == 409


def test_a_recovery_key_outlasts_a_thief_and_is_replaced_only_by_itself_or_a_moderator(site):
    app_id, rescue = site.publish()["id"], key("rescue")
    rescue_id = add_key(site, ADA, "rescue", scope="recovery").json()["id"]
    assert {add_key(site, ADA, f"thief {number}").status_code for number in range(19)} == {200}
    assert add_key(site, ADA, "theirs", scope="recovery").status_code == 409
    refused = [site.delete(f"/v1/me/keys/{rescue_id}", headers=bearer(one)) for one in (ADA, rescue)]
    refused += [site.post("/v1/me/recover", {"key": key("new")}, headers=bearer(ADA))]
    refused += [site.try_publish(id=app_id, key=rescue), site.delete(f"/v1/apps/{app_id}", headers=bearer(rescue))]
    assert {reply.status_code for reply in refused} == {403}
    for _ in range(2):
        site.ok("/v1/me/recover", {"key": key("new")}, headers=bearer(rescue))
    statuses = [site.try_publish(id=app_id, key=one).status_code for one in (ADA, key("thief 3"), key("new"))]
    assert statuses == [403, 403, 200]
    add_key(site, rescue, "second", scope="recovery").raise_for_status()
    site.ok("/v1/admin/creators/ada/recovery-key", {"key": key("third")}, headers=ADMIN)
    keys = [rescue, key("second"), key("third")]
    assert [site.get("/v1/me", headers=bearer(one)).status_code for one in keys] == [403, 403, 200]
