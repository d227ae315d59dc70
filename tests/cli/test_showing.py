"""Examples, collections, and the ways from an app's page to a ComfyUI."""

import io
import json
import shutil
import zipfile

from registry.services import throttle
from registry.services.errors import RateLimited
from tests.support import builders
from tests.support.builders import picture
from tests.support.comfyui import painter
from tests.support.media import SECRET, animation, recording
from tests.support.processes import as_json, comfy_apps, failure


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return [folder / name for name in files]


def test_examples_are_added_reordered_and_removed_without_a_version(site, tmp_path):
    folder, slug = builders.bundle_folder(tmp_path / "app"), "ada/portrait-studio"
    files = {
        "a.png": picture(text={"workflow": SECRET}),
        "b.png": picture(colour="red"),
        "c.flac": recording("flac", "flac"),
    }
    before, after, sound, odd = write(tmp_path, files | {"d.mp4": recording("mp4", "mpeg4")})

    def kinds(*options):
        return [example["pair"] or example["kind"] for example in as_json("examples", slug, *options)["examples"]]

    assert f"{odd} is mpeg4" in failure("publish", folder, "--example", odd) and site.page()["apps"] == []
    comfy_apps("publish", folder, "--creator", "Ada", "--example", sound)
    assert "Changed the examples" in comfy_apps("publish", folder, "--before-after", before, after).stdout
    assert "nothing has changed" in comfy_apps("publish", folder, "--before-after", before, after).stdout
    assert kinds("--first", 2) == ["before", "after", "audio"]
    many = write(tmp_path, {f"{size}.png": picture((size, size)) for size in range(1, 7)})
    assert "remove some first" in failure(
        "publish", folder, "--description", "New", *(f"--example={one}" for one in many)
    )
    assert kinds("--remove", 1, "--add", after) == ["audio", "image"]
    assert site.page()["apps"][0]["version"] == 1


def test_a_plain_folder_waits_out_the_limit_and_carries_on_past_a_failure(start, monkeypatch, tmp_path):
    site = start(rate_limits=True, publish_limit="2/2")

    def refuse_and_let_time_pass(message, seconds):
        site.now += seconds
        return RateLimited(message, seconds)

    monkeypatch.setattr(throttle, "RateLimited", refuse_and_let_time_pass)
    monkeypatch.setenv("COMFY_APPS_REGISTRY", site.url)
    output = picture(text={"prompt": json.dumps(painter())})
    files = {
        "one/api.json": painter(),
        "one/api-1.webp": animation("WEBP"),
        "two/api.json": painter(),
        "шар.png": output,
    }
    write(
        tmp_path / "all", files | {"broken.json": b"{", "settings.json": {"a": 1}, "._шар.png": b"", "notes.txt": b""}
    )
    shutil.copytree(builders.bundle_folder(tmp_path / "all/folder"), tmp_path / "all/folder copy")
    done = comfy_apps("publish-all", tmp_path / "all", "--json", ok=False)
    apps = {app["path"]: app for app in json.loads(done.stdout)["apps"]}
    assert {path: app["state"] for path, app in apps.items()} == {
        "broken": "failed",
        "folder copy": "failed",
        "settings": "skipped",
        **dict.fromkeys(["folder", "one/api", "two/api", "шар"], "published"),
    }
    assert "for a rate limit" in done.stderr and len(site.page()["apps"]) == 4
    assert [len(site.app(apps[path]["id"])["examples"]) for path in ("one/api", "two/api", "шар")] == [1, 0, 1]


def test_an_indexed_collection_is_translated_and_changes_nothing_when_run_again(site, tmp_path):
    def index(title, description="Flat colour."):
        shared = {"title": title, "description": description, "tags": ["Flat"], "size": 3 * 10**9}
        return [
            {"templates": [{"name": "a.app", "thumbnailVariant": "compareSlider", **shared}, {"name": "b", **shared}]}
        ]

    def states(folder):
        told = as_json("publish-all", folder, "--creator", "Comfy Org", "--license", "MIT")
        return [(app["state"], app["version"]) for app in told["apps"]], told["apps"][0]["id"]

    pictures = {"a.app-1.webp": animation("WEBP"), "a.app-2.png": picture(), "logo.png": picture()}
    indexes = {"index.json": index("Painter"), "index.ru.json": index("Маляр", "Ровные заливки."), "index.mcp.json": {}}
    write(tmp_path / "all", {"a.app.json": painter(), "b.json": painter(), **pictures, **indexes})
    first, app_id = states(tmp_path / "all")
    app = site.app(app_id)
    assert first == [("published", 1)] * 2
    assert (app["name"], app["creator"], app["license"], app["tags"]) == ("Painter", "Comfy Org", "MIT", ["Flat"])
    assert (app["download_size"], app["has_thumbnail"]) == (3 * 10**9, True)
    assert [(example["pair"], bool(example["clip"])) for example in app["examples"]] == [
        ("before", False),
        ("after", True),
    ]
    assert app["translations"] == {"ru": {"name": "Маляр", "description": "Ровные заливки."}}
    assert [len(site.page(q=words)["apps"]) for words in ("маляр", "хочу ровную заливку")] == [2, 2]

    moved, feed = (tmp_path / "all").rename(tmp_path / "moved"), site.get("/v1/changes").json()
    assert states(moved) == ([("unchanged", 1)] * 2, app_id) and site.get("/v1/changes").json() == feed
    comfy_apps("unpublish", app_id)
    write(moved, {"index.json": index("Decorator")})
    assert states(moved) == ([("skipped", None), ("updated", 2)], app_id)
    write(moved, {"index.json": {"templates": []}})
    assert "is not a list of categories" in failure("publish-all", moved)


def test_a_link_leads_to_the_question_and_never_widens_the_allowlist(site, start, monkeypatch):
    other = start()
    link = f"{other.url}/apps/{other.publish()['slug']}?lang=ru#examples"
    assert "not on the import allowlist" in failure("install", link, "--yes")
    assert "not the address of an app's page" in failure("install", site.url, "--yes")
    monkeypatch.setenv("COMFYUI_MCP_REGISTRY_URLS", other.url)
    assert "no terminal to ask on" in failure("install", link) and as_json("list")["apps"] == []
    comfy_apps("install", link, "--yes")
    assert [app["status"] for app in as_json("update")["apps"]] == ["current"]


def test_the_served_node_pack_points_at_its_registry_also_after_an_upgrade(site, tmp_path):
    zipfile.ZipFile(io.BytesIO(site.get("/node-pack.zip").content)).extractall(tmp_path / "custom_nodes")
    comfy_apps("node-pack", tmp_path)
    assert (tmp_path / "custom_nodes/comfy-apps/registry.txt").read_text() == f"{site.url}\n"
