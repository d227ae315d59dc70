"""Tokens and keys, as the command line, the tab, MCP and a mirror use them."""

import json
from pathlib import Path

import pytest

from registry.client import RegistryClient
from registry.client.transport import transport_of
from registry.services.mirror import sync
from tests.api.test_samples import PICTURE, naming, send
from tests.support import builders
from tests.support.builders import ADA, BOB, b64, picture
from tests.support.front_ends import Mcp
from tests.support.line import line_to
from tests.support.media import recording
from tests.support.mock_server import mock_server
from tests.support.processes import as_json, comfy_apps, failure
from tests.support.site import ADMIN_TOKEN, bearer, with_token

A, B = "http://127.0.0.1:1", "http://127.0.0.1:2/apps"  # never connected to


@pytest.mark.parametrize(
    ("settings", "own", "other"),
    [
        ({"COMFY_APPS_REGISTRY": f"{A}/t/one/"}, "one", None),
        ({"COMFY_APPS_REGISTRY": A, "COMFY_APPS_TOKEN": "one\n"}, "one", None),
        ({"COMFY_APPS_REGISTRY": A, "COMFYUI_MCP_REGISTRY_URLS": f"{B}/t/two"}, None, "two"),
        ({"COMFY_APPS_REGISTRY": "", "COMFY_APPS_TOKEN": "one"}, "one", None),
    ],
)
def test_a_token_goes_only_to_its_own_registry(monkeypatch, settings, own, other):
    for name, value in ({"COMFYUI_MCP_REGISTRY_URLS": B} | settings).items():
        monkeypatch.setenv(name, value)
    clients = [client := RegistryClient(A), client.at(A), client.at(B)]
    assert [(one.url, transport_of(one).token) for one in clients] == [(A, own), (A, own), (B, other)]


def test_the_flag_does_not_carry_the_settings_token_to_another_registry(monkeypatch):
    sent = []

    def note(handler):
        sent.append(handler.headers.get("x-access-token"))
        handler.reply({"apps": []})

    with mock_server({"/v1/apps": note}) as other:
        for named in (A, other.url, ""):
            comfy_apps("search", "--registry", other.url, env={"COMFY_APPS_REGISTRY": named, "COMFY_APPS_TOKEN": "t"})
    assert sent == [None, "t", "t"]


@pytest.mark.parametrize("comfy_server", ["stand-in"], indirect=True)
def test_one_login_serves_every_front_end_and_is_never_shown_or_stored_with_an_app(comfy, start, monkeypatch):
    site, copy = start(access="private"), start()
    app_id, token = site.ok("/v1/apps", builders.request(), headers=with_token(ADMIN_TOKEN))["id"], site.token("ada")
    link, shown = f"{site.url}/t/{token}/apps/ada/portrait-studio", []
    monkeypatch.setenv("COMFY_APPS_REGISTRY", site.url)
    assert "comfy-apps login" in failure("search") and "does not take" in failure("login", input="wrong")
    shown += [
        as_json("install", link, "--yes"),
        failure("install", link + "/more/"),
        failure("search", "--limit", link),
    ]
    assert as_json("login", input=f"{token}\n").items() >= {"name": "ada", "scope": "read"}.items()
    shown += [as_json("update"), as_json("list"), comfy.http.get("/comfy_apps/status").json()]
    assert comfy.http.get("/comfy_apps/explore").json()["apps"][0]["id"] == app_id
    assert Mcp(comfy, None).call("apps", action="search", query="portrait")["registry_url"] == site.url
    assert copy.call(sync.mirror, site.url, lambda *_: None).versions == 1
    comfy_apps("logout")
    assert "comfy-apps login" in failure("search")
    assert copy.call(sync.mirror, f"{site.url}/t/{token}", lambda *_: None).left_out == []

    state = (folder := comfy.store.get(app_id).path) / "comfy-apps.json"
    shown += [path.read_text() for path in folder.iterdir()] + copy.sql("SELECT * FROM facts, apps")
    state.write_text(json.dumps(json.loads(state.read_text()) | {"registry": f"{site.url}/t/{token}"}))  # as released
    monkeypatch.setenv("COMFY_APPS_REGISTRY", f"{site.url}/t/{token}")
    shown += [as_json("update"), as_json("list"), comfy.http.get("/comfy_apps/status").json()]
    assert site.url in str(shown) and token not in str(shown)


def test_keys_for_ci_and_for_recovery(site, monkeypatch, tmp_path):
    monkeypatch.setenv("COMFY_APPS_REGISTRY", site.url)
    app = as_json("publish", folder := builders.bundle_folder(tmp_path / "app"), "--creator", "Ada")
    ci = {"COMFY_APPS_CREATOR_KEY": as_json("key", "add", "--scope", "publish", "--app", app["slug"])["key"]}
    first = as_json("key", "add", "--scope", "recovery")["key"]
    second = as_json("key", "add", "--scope", "recovery", "--replace", input=first)["key"]
    assert as_json("publish", folder, "--tag", "ci", env=ci)["version"] == 2
    assert "publish key" in failure("unpublish", app["slug"], env=ci)
    assert f"publish {app['id']}" in comfy_apps("key", "list").stdout
    assert "revoked" in failure("key", "recover", input=first)
    comfy_apps("key", "recover", input=second)
    assert "revoked" in failure("publish", folder, "--tag", "again", env=ci)
    assert as_json("publish", folder, "--tag", "again")["version"] == 3


def test_promote_takes_everything_along_finishes_what_was_cut_short_and_then_changes_nothing(start, monkeypatch):
    staging, public = start(), start(access="publish")
    monkeypatch.setenv("COMFY_APPS_REGISTRY", staging.url)
    app_id = staging.publish()["id"]
    told = {"tags": ["a", "б"], "license": "MIT", "changelog": "Новое", "tasks": ["upscale"], "nsfw": True}
    told |= {"translations": {"ru": {"name": "Портрет"}}, "thumbnail_b64": b64(picture()), "deps": naming(PICTURE)}
    app = staging.publish(id=app_id, **told)
    send(staging, app_id, PICTURE).raise_for_status()
    staging.show(app, [picture(colour="red"), picture(colour="blue")], [recording("webm", "libvpx-vp9")])

    def view(site):
        card = {name: value for name, value in site.app(app_id).items() if not name.endswith("ed_at")}
        # Ids are digests of the uploads, and a video's container is written anew by each registry.
        shown = [(one["pair"], one["kind"], site.get(one["poster"]).content) for one in card.pop("examples")]
        paths = ["bundle", "thumbnail", f"samples/{told['deps']['samples'][0]['sha256']}"]
        changelog = site.get(f"/v1/apps/{app_id}/versions").json()["versions"][0]["changelog"]
        return (
            card,
            shown,
            changelog,
            [site.get(f"/v1/apps/{app_id}/{path}").raise_for_status().content for path in paths],
        )

    assert "access token" in failure("promote", app["slug"], "--to", public.url)
    with line_to(public.url) as line:
        promote = ("promote", app["slug"], "--to", f"{line.url}/t/{public.token('release', 'publish')}")
        line.lost = "POST */example-files"
        assert "promote it again" in failure(*promote)
        line.mend()
        assert as_json(*promote)["changed"] and view(public) == view(staging)
        before = public.get("/v1/changes").json()
        assert not as_json(*promote)["changed"] and public.get("/v1/changes").json() == before
        assert "cannot be added" in failure("promote", f"{app_id}@1", *promote[2:])
    staging.ok(f"/v1/apps/{app_id}/versions/1/yank", headers=bearer(ADA))
    assert "is yanked" in failure("promote", f"{app_id}@1", "--to", public.url)


def test_a_shared_key_is_promoted_with_only_when_the_user_says_so(start, monkeypatch, tmp_path):
    staging, known, fresh = start(), start(), start()
    for name, value in {"COMFY_APPS_REGISTRY": staging.url, "COMFY_APPS_CREATOR_KEY": ADA}.items():
        monkeypatch.setenv(name, value)
    app_id = staging.publish("New")["id"]
    known.publish("Older")
    assert "--shared-key" in failure("promote", app_id, "--to", known.url)
    assert as_json("promote", app_id, "--to", known.url, "--shared-key")["slug"] == "ada/new"
    assert "shared key was not sent" in as_json("promote", app_id, "--to", fresh.url)["warnings"][0]
    assert fresh.get("/v1/me", headers=bearer(ADA)).status_code == 403
    assert len(list(Path(tmp_path, "config").rglob("*.key"))) == 1


def test_a_mirror_can_be_limited_and_follows_a_change_of_tags_or_of_its_limits(start):
    source, copy = start(), start()
    tagged = source.publish("Tagged", tags=["Stable"])["id"]
    source.publish("Plain")
    source.publish("Bobs", key=BOB, creator="Bob", tags=["stable"])
    env = {"COMFY_APPS_DATABASE_URL": copy.settings.database_url, "COMFY_APPS_DATA_DIR": str(copy.settings.data_dir)}

    def mirrored(*limits):
        comfy_apps("admin", "mirror", source.url, *limits, env=env)
        return sorted(row[0] for row in copy.sql("SELECT slug FROM apps WHERE NOT unpublished"))

    assert mirrored("--tag", "stable", "--creator", "Ada") == ["ada/tagged"]
    assert mirrored("--tag", "stable") == ["ada/tagged", "bob/bobs"]
    source.publish("Tagged", id=tagged, tags=[])
    assert mirrored("--tag", "stable") == ["bob/bobs"]
    assert mirrored() == ["ada/plain", "ada/tagged", "bob/bobs"]
