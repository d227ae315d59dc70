import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import datetime
from pathlib import Path

import pytest

from registry.client import AppError, NotAllowed, RegistryClient
from registry.local import AppStore, Conflict, ConsentNeeded, NotFound, find_update, install
from registry.local.store import atomic_dir
from registry.local.store.folder import with_facts
from tests.support import builders
from tests.support.builders import b64, opened, picture
from tests.support.graphs import panel_installs, shape
from tests.support.shared import CORPUS, needs_shared, pairs, read

pytestmark = pytest.mark.anyio


@pytest.fixture
def store(tmp_path):
    return AppStore(tmp_path / "apps")


def tree(root):
    return {
        str(path.relative_to(root)): path.is_file() and path.read_bytes()
        for path in root.rglob("*")
        if path.suffix != ".lock"
    }


async def test_an_import_writes_the_panels_layout_once(site, store):
    published = site.publish(version=3, pricing_json="{}", thumbnail_b64=b64(picture()))
    app_id = published["id"]
    async with RegistryClient(site.url) as client:
        app = await install(client, store, published["slug"])
        before = tree(store.root)
        with pytest.raises(Conflict, match="app id already exists"):
            await install(client, store, app_id)
    files = ("manifest.json", "prompt.json", "workflow.json", "thumbnail.png", "comfy-apps.json")
    assert tree(store.root) == before and set(before) == {app_id, *(f"{app_id}/{name}" for name in files)}
    manifest = read(app.path / "manifest.json")
    assert datetime.fromisoformat(manifest.pop("createdAt")) == datetime.fromisoformat(manifest.pop("updatedAt"))
    assert manifest == {
        **site.bundle(app_id)["manifest"],
        "version": 3,
        "source": {"type": "registry", "workflowUuid": None, "registryId": app_id},
        "published": {"registryId": app_id, "slug": "ada/portrait-studio", "publishedVersion": 3},
    }
    assert (app.registry, app.version, app.sha256) == (site.url, 3, published["sha256"])
    assert opened(app.thumbnail()).size == (64, 48)


async def test_an_update_goes_by_what_was_really_installed(site, store):
    app_id = site.publish()["id"]
    async with RegistryClient(site.url) as client:
        app = await install(client, store, app_id)
        assert await find_update(client, app) is None
        site.publish(id=app_id, hidden=True)
        app.manifest["published"]["publishedVersion"] = app.manifest["version"] = 2  # as the panel does
        (app.path / "manifest.json").write_text(json.dumps(app.manifest))
        (app.path / "notes.txt").write_text("mine")
        store.set_disabled(app_id, True)
        new = store.install(await find_update(client, store.get(app_id)), upgrade=True)
        assert (new.version, new.disabled, new.manifest["createdAt"]) == (2, True, app.manifest["createdAt"])
        assert (app.path / "notes.txt").exists() and not (app.path / "workflow.json").exists()
        (app.path / "comfy-apps.json").unlink()
        assert (await find_update(client, store.get(app_id))).version == 2
    async with RegistryClient() as elsewhere:
        with pytest.raises(NotAllowed):
            await find_update(elsewhere, new)


def test_it_reads_what_the_panel_wrote_and_passes_over_the_rest(store):
    bundle = builders.bundle("Панель")
    builders.bundle_folder(store.root / bundle.manifest["id"], bundle)
    (store.root / "torn").mkdir()
    (store.root / "torn" / "manifest.json").write_text("{")
    assert [app.name for app in store.apps()] == ["Панель"]
    assert store.get("панель").bundle() == bundle
    store.add(builders.bundle("Панель"))
    with pytest.raises(AppError, match="several apps"):
        store.get("Панель")
    with pytest.raises(NotFound):
        store.remove("..")


@pytest.mark.parametrize("fault", [OSError("disk full"), KeyboardInterrupt()])
def test_an_interrupted_write_changes_nothing(store, monkeypatch, fault):
    app = store.add(builders.bundle())
    before, rename = tree(store.root), Path.rename

    def fail_at_the_last_step(path, target):
        if path.name == "new":
            raise fault
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", fail_at_the_last_step)
    for change in (lambda: store.add(builders.bundle()), lambda: store.set_disabled(app.id, True)):
        with pytest.raises(type(fault)):
            change()
        assert tree(store.root) == before


def test_an_app_survives_a_kill_in_the_middle_of_its_swap(store, monkeypatch):
    app = store.add(builders.bundle())
    before = tree(store.root)
    script = """if True:
        import os, pathlib, sys
        from registry.local import AppStore
        rename = pathlib.Path.rename
        pathlib.Path.rename = lambda path, target: os._exit(9) if path.name == "new" else rename(path, target)
        AppStore(sys.argv[1]).set_disabled(sys.argv[2], True)"""
    assert subprocess.run([sys.executable, "-c", script, store.root, app.id]).returncode == 9
    assert list(store.root.glob("*/manifest.json")) == []
    assert store.get(app.id) == app
    monkeypatch.setattr(atomic_dir, "_ABANDONED_SECONDS", -1)
    assert store.apps() == [app] and tree(store.root) == before


def test_of_simultaneous_imports_one_wins(store):
    bundle = builders.bundle()
    with ThreadPoolExecutor(6) as threads:
        errors = [job.exception() for job in [threads.submit(AppStore(store.root).add, bundle) for _ in range(6)]]
    assert sorted(type(error).__name__ for error in errors) == ["Conflict"] * 5 + ["NoneType"]
    assert [path.name for path in store.root.glob("*/")] == [bundle.manifest["id"]]


def test_a_listing_waits_for_another_processs_change_and_does_not_undo_it(store):
    app = store.add(builders.bundle())
    script = """if True:
        import pathlib, sys
        from registry.local import AppStore
        rename = pathlib.Path.rename
        def pause_with_the_app_moved_aside(path, target):
            if path.name == "new":
                print(flush=True)
                input()
            return rename(path, target)
        pathlib.Path.rename = pause_with_the_app_moved_aside
        AppStore(sys.argv[1]).set_disabled(sys.argv[2], True)"""
    command, pipes = (
        [sys.executable, "-c", script, store.root, app.id],
        dict.fromkeys(("stdin", "stdout"), subprocess.PIPE),
    )
    with ThreadPoolExecutor(2) as threads, subprocess.Popen(command, **pipes) as writer:
        writer.stdout.readline()
        reads = [threads.submit(store.apps), threads.submit(app.bundle)]
        assert not wait(reads, timeout=0.3).done
        writer.communicate(b"\n")
    assert (writer.returncode, [found.disabled for found in reads[0].result()]) == (0, [True])
    assert reads[1].result() == app.bundle()


def test_a_stored_default_is_shown_as_the_prompt_has_it(store):
    app = store.add(builders.bundle())
    app.manifest["appMode"]["inputs"][0]["default"] = "something else"
    (app.path / "manifest.json").write_text(json.dumps(app.manifest))
    for manifest in (store.get(app.id).bundle().manifest, with_facts(store.get(app.id))):
        assert manifest["appMode"]["inputs"][0]["default"] == "a lighthouse"


@needs_shared
async def test_the_corpus_publishes_installs_and_is_the_same_graph(site, store):
    apps = [*pairs(), *((path.stem, read(path), None) for path in CORPUS.glob("api/*.json"))]
    assert len(apps) == 170 + 69
    asked_about = []
    async with RegistryClient(site.url) as client:
        for name, prompt, workflow in apps:
            published = site.publish(name, prompt=prompt, workflow=workflow, hidden=workflow is None, app_mode={})
            assert panel_installs(site.bundle(published["id"])), name
            try:
                app = await install(client, store, published["slug"])
            except ConsentNeeded:
                asked_about.append(name)
                app = await install(client, store, published["slug"], allow_reach=True)
            assert shape(read(app.path / "prompt.json")) == shape(prompt), name
            assert app.bundle().workflow == workflow, name
            shutil.rmtree(app.path)
    assert len(asked_about) == 2, asked_about  # both contact Ollama
