import os
import pty
import uuid
from pathlib import Path

from tests.support import builders
from tests.support.builders import ADA, node
from tests.support.mock_server import add_worker_app, mock_server
from tests.support.processes import as_json, comfy_apps, failure


def answering(answer, *arguments, **options):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer + b"\n")
    try:
        return comfy_apps(*arguments, stdin=terminal, **options)
    finally:
        os.close(keyboard)
        os.close(terminal)


def test_publish_browse_install_update_remove(site, tmp_path):
    folder = builders.bundle_folder(tmp_path / "app", thumbnail=builders.picture())
    slug = "ada/portrait-studio"
    assert f"{slug}@1" in comfy_apps("publish", folder, "--creator", "Ada").stdout
    assert "nothing has changed" in comfy_apps("publish", folder).stdout
    assert as_json("publish", folder, "--description", "Two")["version"] == 2
    comfy_apps("star", slug)
    assert slug in comfy_apps("search", "portrait", "--node", "KSampler", "--output", "images").stdout
    shown = as_json("show", slug)
    assert (shown["stars"], shown["has_thumbnail"], len(shown["versions"])) == (1, True, 2)
    assert str(tmp_path / "apps") in comfy_apps("install", f"{slug}@1", "--yes").stdout
    assert "already exists" in failure("install", slug, "--yes")
    assert [app["version"] for app in as_json("list")["apps"]] == [1]
    assert [as_json("update", *named)["apps"][0]["status"] for named in ([], [slug], [])] == [
        "pinned",
        "updated",
        "current",
    ]
    comfy_apps("remove", slug)
    assert list((tmp_path / "apps").glob("*/")) == []
    assert failure("show", "ada/nothing") == "Error: app not found"


def test_install_shows_dependencies_and_asks(site, tmp_path):
    deps = {"customNodes": [{"pack": "comfyui-kjnodes"}]}
    slug = site.publish(prompt={"1": node("Loader", vae_name="ae.safetensors")}, deps=deps)["slug"]
    assert "--yes" in failure("install", slug, input="y\n")
    declined = answering(b"n", "install", slug, ok=False)
    assert "ae.safetensors" in declined.stdout and "comfyui-kjnodes" in declined.stdout
    assert not (tmp_path / "apps").exists()
    assert "Installed" in answering(b"y", "install", slug).stdout


def test_a_registrys_text_stays_text_in_the_terminal():
    name, app_id = "[red]x[/red] \x1b]0;title\x07 \x9b2J :smile:", str(uuid.uuid4())
    with mock_server() as worker:
        card = add_worker_app(worker, app_id, {"1": node(name, vae_name="[/b].pt")}, name=name)
        worker.routes["/v1/apps"] = {"apps": [card], "next_cursor": "\x1b[2J"}
        for command in (["search"], ["show", app_id], ["install", app_id, "--yes"], ["list"], ["list", "--json"]):
            printed = comfy_apps(*command, "--registry", worker.url).stdout
            assert "[red]x[/red]" in printed and ":smile:" in printed and not set(printed) & set("\x1b\x07\x9b")


def test_an_owner_manages_apps_and_keys(site, tmp_path):
    first = site.publish()
    slug = site.publish(id=first["id"])["slug"]
    made = as_json("key", "show")["key"]
    kept = as_json("key", "import", input=f'"{ADA}"\r\n')["previous"]
    assert comfy_apps("key", "show").stdout == f"{ADA}\n" and Path(kept).read_text() == f"{made}\n"
    comfy_apps("yank", f"{slug}@2")
    comfy_apps("unpublish", slug)
    assert [(app["status"], app["version"]) for app in as_json("mine")["apps"]] == [("unpublished", 1)]
    comfy_apps("unpublish", slug, "--undo")
    assert site.names() == ["Portrait Studio"]
    comfy_apps("key", "revoke", as_json("key", "add")["id"])
    assert sorted(key["revoked_at"] is None for key in as_json("key", "list")["keys"]) == [False, True]


def test_a_moderator_works_from_the_command_line(site, monkeypatch):
    monkeypatch.setenv("COMFY_APPS_DATABASE_URL", site.settings.database_url)
    monkeypatch.setenv("COMFY_APPS_DATA_DIR", str(site.settings.data_dir))
    published = site.publish()
    site.publish("Other", key=builders.BOB, creator="Bob")
    site.ok(f"/v1/apps/{published['id']}/report", {"reason": "[bold]spam"})
    slug = published["slug"]
    assert "[bold]spam" in comfy_apps("admin", "reports").stdout
    assert slug in comfy_apps("admin", "block", "class", "KSampler").stdout
    reasoned = ("takedown {} --reason why", "nsfw {} --reason skin", "transfer {} bob --reason sold")
    for command in ("resolve {}", *reasoned, "reinstate {}"):
        comfy_apps("admin", *command.format(slug).split())
    details = {entry["action"]: entry["detail"] for entry in as_json("admin", "audit")["entries"]}
    assert details["mark-nsfw"] == "skin" and "sold" in details["transfer"]
    assert site.app(published["id"]).items() >= {"nsfw": True, "handle": "bob"}.items()
    assert as_json("admin", "ban", "bob", "--reason", "why")["count"] == 2
