"""A set of apps is locked on one machine and synced on another."""

import json
import os
import shutil
import threading
import uuid

import pytest
from PIL import Image

from registry.bundle.errors import InvalidApp
from registry.local import AppStore
from registry.local.locks.lock_file import LockFile
from registry.local.setup.pins import without_secrets
from registry.local.store import app_folders
from tests.support import builders, reach_cases
from tests.support.builders import ADA, node
from tests.support.comfyui import real_comfyui
from tests.support.mock_server import mock_server
from tests.support.model_site import digest, serve_file, tiny_upscaler, weights
from tests.support.processes import COMFY_APPS, as_json, comfy_apps, failure, free_port, running
from tests.support.site import ADMIN_TOKEN, bearer, wait_until, with_token

on_stand_in = pytest.mark.parametrize("comfy_server", ["stand-in"], indirect=True)
on_real = pytest.mark.parametrize("comfy_server", [pytest.param("real", marks=pytest.mark.comfyui)], indirect=True)


class Machine:
    """A ComfyUI with a registry and a model site, and a lock file."""

    def __init__(self, comfy, host, file):
        self.comfy = comfy
        self.host = host
        self.file = file
        self.folder = comfy.base / "models/checkpoints"
        self.prefix = uuid.uuid4().hex[:8]

    def model(self, name="shared", pinned=True):
        name = f"{self.prefix}-{name}.safetensors"
        raw = weights(name, os.urandom(64))
        route = f"/{digest(raw)}"
        self.host.routes[route] = serve_file(raw)
        entry = {"name": name, "directory": "checkpoints", "url": self.host.url + route}
        if pinned:
            entry |= {"sha256": digest(raw), "size": len(raw)}
        return entry

    def publish(self, model=None, prompt=None, name=None, **parts):
        if model:
            prompt = {"1": node("ModelName", ckpt_name=model["name"]), "2": node("PreviewAny", source=["1", 0])}
            parts["deps"] = {"models": [model]}
        prompt = prompt or {"1": node("PreviewAny", source=uuid.uuid4().hex)}
        return self.comfy.site.publish(name or f"App {uuid.uuid4().hex[:8]}", prompt=prompt, app_mode={}, **parts)

    def lock(self, *apps):
        comfy_apps("install", *(app["id"] for app in apps), "--yes", "--allow-reach")
        comfy_apps("lock", "--file", self.file)
        return self.file.read_bytes()

    def edit(self, change):
        stated = json.loads(self.file.read_text())
        change(stated)
        self.file.write_text(json.dumps(stated))

    def sync(self, *flags):
        return as_json("sync", "--file", self.file, *flags)

    def refusal(self, *flags):
        return failure("sync", "--file", self.file, *flags)

    def models(self):
        return sorted(self.folder.glob(f"{self.prefix}-*"))

    def ids(self):
        return {app.id for app in self.comfy.store.apps()}

    def wipe(self):
        shutil.rmtree(self.comfy.store.root, ignore_errors=True)
        for file in self.models():
            file.unlink()
        self.host.seen.clear()


@pytest.fixture
def machine(comfy, tmp_path, monkeypatch):
    with mock_server() as host:
        monkeypatch.setenv("COMFY_APPS_MODEL_HOSTS", host.url)
        machine = Machine(comfy, host, tmp_path / "comfy-apps.lock.json")
        yield machine
        machine.wipe()


@on_stand_in
def test_a_sync_fetches_a_shared_model_once_and_locks_to_the_same_bytes(machine):
    shared = machine.model()
    unpinned = machine.model("unpinned", pinned=False)
    apps = [machine.publish(shared), machine.publish(shared), machine.publish(unpinned)]
    ids = [app["id"] for app in apps]
    assert "add --yes" in failure("install", *ids) and not machine.ids()
    machine.lock(*apps)
    assert as_json("setup", *ids, "--yes")["ready"] and len(machine.host.seen) == 2
    machine.comfy.add_joiner("Mine")
    assert '"Mine" is left out: it was never published' in comfy_apps("lock", "--file", machine.file).stderr
    locked = machine.file.read_bytes()
    assert str(machine.comfy.base).encode() not in locked

    machine.wipe()
    machine.publish(id=ids[0])
    assert len(machine.sync("--dry")["items"]) == 2
    assert "add --yes" in machine.refusal() and not machine.ids() and not machine.host.seen
    assert machine.sync("--yes")["ready"] and len(machine.host.seen) == 2
    comfy_apps("lock", "--file", machine.file)  # though the newer version has renamed an app
    assert machine.file.read_bytes() == locked

    comfy_apps("update", "--yes")
    mine = machine.comfy.add_joiner("Mine")
    assert machine.sync("--yes")["ready"] and machine.comfy.store.get(ids[0]).version == 1
    assert machine.ids() == {*ids, mine.id}
    assert machine.sync("--registry", machine.host.url)["ready"] and len(machine.host.seen) == 2


@on_stand_in
@pytest.mark.parametrize("pinned", [True, False])
def test_a_deleted_or_changed_model_is_never_in_sync(machine, tmp_path, pinned):
    model = machine.model(pinned=pinned)
    app = machine.publish(model)
    machine.lock(app)
    machine.sync("--yes")
    comfy_apps("lock", "--file", machine.file)
    [file] = machine.models()
    changed = file.read_bytes()[::-1]
    file.write_bytes(changed)
    assert model["name"] in machine.refusal()
    if not pinned:
        assert "move yours away" in machine.refusal("--yes") and machine.models() == [file]
    assert file.read_bytes() == changed
    file.unlink()
    assert "--yes would bring more" in machine.refusal()
    file.symlink_to(tmp_path / "deleted")
    assert model["name"] in machine.refusal()


@on_stand_in
def test_an_app_that_fails_is_named_and_the_rest_go_on(machine):
    site = machine.comfy.site
    yanked, removed, forged, mine = (machine.publish() for _ in range(4))
    reaching = machine.publish(prompt=reach_cases.card(n3=node("Evaluate", code=reach_cases.CODE)))
    machine.lock(yanked, removed, forged, mine, reaching)
    machine.wipe()
    machine.publish(id=yanked["id"])
    site.ok(f"/v1/apps/{yanked['id']}/versions/1/yank", headers=bearer(ADA))
    site.http.delete(f"/v1/apps/{removed['id']}", headers=bearer(ADA)).raise_for_status()
    machine.comfy.store.add(builders.bundle(id=mine["id"], name="Mine"))
    machine.edit(lambda lock: next(app for app in lock["apps"] if app["id"] == forged["id"]).update(sha256="0" * 64))

    told = comfy_apps("sync", "--file", machine.file, "--yes", ok=False).stderr
    error = told.splitlines()[-1]
    assert "has yanked" in told and yanked["slug"] not in error
    assert all(f"{app['slug']}@1 (" in error for app in (removed, forged, mine, reaching))
    assert machine.ids() == {yanked["id"], mine["id"]} and machine.comfy.store.get(mine["id"]).name == "Mine"
    assert reaching["slug"] not in machine.refusal("--yes", "--allow-reach") and reaching["id"] in machine.ids()

    error = failure("install", removed["slug"], forged["slug"], yanked["slug"], "--yes")
    assert removed["slug"] in error and yanked["slug"] not in error and forged["id"] in machine.ids()


@on_stand_in
def test_a_strangers_lock_file_widens_nothing(machine):
    model = machine.model(pinned=False)
    other = machine.model("other")
    locked = machine.lock(machine.publish(model))
    machine.wipe()
    with mock_server() as stranger:
        machine.edit(lambda lock: lock["apps"][0].update(registry=stranger.url))
        assert "not on the import allowlist" in machine.refusal("--yes")
        machine.file.write_bytes(locked)
        foreign = {"name": model["name"], "folder": "checkpoints", "url": f"{stranger.url}/x"}
        added = other | {"name": "../../custom_nodes/x.safetensors"}
        machine.edit(lambda lock: lock["apps"][0].update(models=[foreign, added], node_packs=[{"name": "extra"}]))
        assert [item["source"] for item in machine.sync("--dry")["items"]] == [model["url"]]
        assert stranger.seen == []

    machine.edit(lambda lock: lock["apps"][0]["models"][0].update(url=other["url"], sha256=other["sha256"]))
    assert "--allow-guesses would bring more" in machine.refusal("--yes") and not machine.models()
    assert machine.sync("--yes", "--allow-guesses")["ready"]
    assert [digest(file.read_bytes()) for file in machine.models()] == [other["sha256"]]


@on_stand_in
def test_clashes_are_reported_before_anything_is_fetched(machine, tmp_path):
    models = [machine.model(), machine.model()]
    apps = [machine.publish(model) for model in models]
    for version in ("1.0.0", "2.0.0"):
        apps.append(machine.publish(prompt={"1": node("Kit") | {"_meta": {"cnr_id": "kit", "ver": version}}}))
    machine.lock(*apps)
    conflicts = " ".join(machine.sync("--dry")["conflicts"])
    assert "different files under the name" in conflicts and "different versions of the pack kit" in conflicts
    assert all(app["slug"] in conflicts for app in apps) and not machine.host.seen

    assert "kit" in machine.refusal("--yes", "--allow-node-packs")
    for app, model in zip(apps, models, strict=False):
        loaded = as_json("run", app["id"], "--out", tmp_path)["outputs"][0]["text"]
        assert digest((machine.folder / loaded).read_bytes()) == model["sha256"]


@on_stand_in
def test_a_private_registrys_token_stays_out_of_the_file(machine, start, monkeypatch):
    site = start(access="private")
    request = builders.request(prompt={"1": node("PreviewAny", source="x")}, app_mode={})
    app = site.ok("/v1/apps", request, headers=with_token(ADMIN_TOKEN))
    token = site.token("ada")
    monkeypatch.setenv("COMFY_APPS_REGISTRY", f"{site.url}/t/{token}")
    assert token.encode() not in machine.lock(app)
    machine.wipe()
    assert "comfy-apps login" in failure("sync", "--file", machine.file, "--yes", env={"COMFY_APPS_REGISTRY": site.url})
    assert machine.sync("--yes")["ready"]


@on_stand_in
def test_an_app_of_your_own_is_locked_as_it_was_published(machine):
    mine = machine.comfy.add_joiner(f"Mine {machine.prefix}")
    slug = as_json("publish", mine.path)["slug"]
    app_folders.change(machine.comfy.store.root, mine.id, local=app_folders.publication(mine.id, slug, 1))
    [entry] = as_json("lock", "--file", machine.file)["lock"]["apps"]
    assert entry["sha256"] == machine.comfy.site.app(mine.id)["sha256"]
    assert "was made here" in machine.sync()["notes"][0]
    machine.file.write_text("my notes")
    assert "left as it is" in failure("lock", "--file", machine.file) and machine.file.read_text() == "my notes"


APP = {
    "slug": "ada/é",
    "id": str(uuid.UUID(int=1, version=4)),
    "registry": "http://a",
    "version": 1,
    "sha256": "a" * 64,
}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_that_windows_saved_reads_the_same(encoding):
    raw = LockFile.from_bytes(json.dumps({"format": 1, "apps": [APP]}).encode()).as_bytes()
    assert LockFile.from_bytes(raw.decode().replace("\n", "\r\n").encode(encoding)).as_bytes() == raw


@pytest.mark.parametrize(
    ("stated", "fault"),
    [
        ({"format": 2, "apps": "another shape"}, "has format 2, and this release reads 1: update"),
        ({"apps": []}, "no format number"),
        ({"format": 1, "apps": [APP, APP]}, "more than once"),
        ({"format": 1, "apps": [APP | {"id": "../up"}]}, "apps.0.id"),
        ({"format": 1, "apps": [APP | {"registry": "file:///etc"}]}, "apps.0.registry"),
        ({"format": 1, "apps": [APP | {"models": [{"name": "a", "url": "file:///a"}]}]}, "apps.0.models.0.url"),
    ],
)
def test_a_bad_file_is_refused_in_one_sentence(stated, fault):
    with pytest.raises(InvalidApp, match=fault):
        LockFile.from_bytes(json.dumps(stated).encode())


def test_a_link_loses_its_secrets():
    assert without_secrets("https://me:pw@a.example/1?type=Model&token=abc") == "https://a.example/1?type=Model"


@on_real
def test_ten_apps_give_the_same_outputs_on_a_bare_comfyui_after_a_killed_sync(machine, tmp_path):
    comfy = machine.comfy
    raw = tiny_upscaler()
    name = f"{machine.prefix}.safetensors"
    (folder := comfy.base / "models/upscale_models").mkdir(exist_ok=True)
    machine.host.routes["/tiny"] = serve_file(raw)
    model = {"name": name, "url": f"{machine.host.url}/tiny"}

    def prompt(number, colour):
        nodes = {"1": node("EmptyImage", width=4 + number, height=4, batch_size=1, color=colour)}
        nodes["2"] = node("UpscaleModelLoader", model_name=name)
        nodes["3"] = node("ImageUpscaleWithModel", upscale_model=["2", 0], image=["1", 0])
        return nodes | {"4": node("SaveImage", images=["3", 0], filename_prefix="locked")}

    def outputs(env):
        made = [as_json("run", app["id"], "--out", tmp_path / "out", env=env)["outputs"][0]["path"] for app in apps]
        return [(Image.open(path).size, Image.open(path).tobytes()) for path in made]

    def publish(number, colour, **parts):
        title = f"Locked {machine.prefix} {number}"
        return machine.publish(name=title, prompt=prompt(number, colour), deps={"models": [model]}, **parts)

    apps = [publish(number, 1000 * number) for number in range(10)]
    comfy_apps("install", *(app["id"] for app in apps), "--yes")
    comfy_apps("setup", *(app["id"] for app in apps), "--yes")
    comfy_apps("lock", "--file", machine.file)
    expected = outputs({})
    assert len(set(expected)) == 10
    (folder / name).unlink()
    for number, app in enumerate(apps):
        publish(number, 0xFFFFFF, id=app["id"])

    was_killed = threading.Event()

    def send_half(handler):
        handler.begin(content_length=len(raw), etag='"one"')
        handler.wfile.write(raw[: len(raw) // 2])
        was_killed.wait(120)

    machine.host.routes["/tiny"] = send_half
    machine.host.seen.clear()
    (base := tmp_path / "bare").mkdir()
    port = free_port()
    env = {"COMFYUI_URL": f"http://127.0.0.1:{port}", "COMFYUI_MCP_APPS_DIR": str(tmp_path / "bare-apps")}
    env["XDG_CONFIG_HOME"] = str(tmp_path / "bare-config")
    with real_comfyui(base, port, comfy.site.url):
        command = [*COMFY_APPS, "sync", "--file", machine.file, "--yes"]
        with running(command, tmp_path / "sync.log", env=os.environ | env) as process:
            wait_until(lambda: list(base.glob("models/upscale_models/.*.part")))
            process.kill()
        was_killed.set()
        assert not (base / "models/upscale_models" / name).exists()

        machine.host.routes["/tiny"] = serve_file(raw)
        assert "In sync: 10 apps." in comfy_apps(*command[len(COMFY_APPS) :], env=env).stdout
        assert machine.host.seen == ["/tiny", "/tiny"]
        assert {app.version for app in AppStore(tmp_path / "bare-apps").apps()} == {1}
        assert outputs(env) == expected
        comfy_apps("lock", "--file", tmp_path / "again.json", env=env)
    assert (tmp_path / "again.json").read_bytes() == machine.file.read_bytes()
