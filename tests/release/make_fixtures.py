"""Has the release write `fixtures/`, and records what it answers about them. After `scripts/release`:

    PYTHONPATH=.tools/release .tools/release/.venv/bin/python tests/release/make_fixtures.py

`registry` and `tests.support` below are the release's own. Every key in the result was made for it.
"""

import asyncio
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import uuid
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import observe

import registry
from registry.client import creator_key, star_key
from registry.local import pack
from registry.services.settings import Settings
from registry.storage.embedded import embedded_postgres
from registry.storage.postgres_programs import find_programs
from tests.support import builders, comfyui, processes
from tests.support.builders import ADA, BOB, b64, key, node, picture
from tests.support.site import ADMIN, ADMIN_TOKEN, NOON, bearer, serving, wait_until

FIXTURES = Path(__file__).resolve().with_name("fixtures")
DAY = 86_400
SPARE, REVOKED, SPAMMER, NAMESAKE = map(key, ("spare", "revoked", "spammer", "namesake"))
COMFY_APPS = [Path(sys.executable).with_name("comfy-apps")]
command = partial(processes.as_json, program=COMFY_APPS)
CARD = {
    "1": node("EmptyImage", width=96, height=64, batch_size=1, color=255),
    "2:7": node("ImageInvert", image=["1", 0]),
    "3": node("SaveImage", filename_prefix="card", images=["2:7", 0]),
}


def main():
    assert "release" in Path(registry.__file__).parts, __doc__
    shutil.rmtree(FIXTURES, ignore_errors=True)
    for name in [name for name in os.environ if name.startswith("COMFY") and "POSTGRES_BIN" not in name]:
        del os.environ[name]
    with processes.reachable_folder() as work, running_registry(work / "data") as site:
        os.environ |= {"XDG_CONFIG_HOME": str(work / "config"), "COMFY_APPS_REGISTRY": site.url}
        site.now = NOON - 9 * DAY
        fill_registry(site)
        mirror_an_app(site, work)
        with comfyui.serving(False, work / "comfyui", site) as comfy:
            os.environ |= {"COMFYUI_URL": comfy.url, "COMFYUI_MCP_APPS_DIR": str(comfy.store.root)}
            published = publish_sources()
            runs = fill_store(comfy)
        site.advance(NOON - site.now)
        record("registry", observe.registry_answers(site.url, questions(site)))
        record("user", {"creator_key": creator_key(), "star_key": star_key(), "published": published})
        record_store(comfy.store, runs, site.url)
        shutil.copytree(comfy.store.root, FIXTURES / "apps")
        shutil.copytree(work / "config", FIXTURES / "config")
        shutil.copytree(work / "data/blobs", FIXTURES / "data/blobs")
        (FIXTURES / "data/rows.sql").write_text(dump(site.settings.database_url))
        command("admin", "backup", FIXTURES / "backup", "--data-dir", work / "data")


@contextmanager
def running_registry(folder):
    given = {"data_dir": folder, "rate_limits": False, "admin_token": ADMIN_TOKEN, "access_log": False}
    with embedded_postgres(folder) as url, serving(Settings(database_url=url, **given)) as site:
        yield site


def fill_registry(site):
    def publish(name, **parts):
        site.now += 60
        return site.publish(name, **parts)["id"]

    loader = {"4": node("CheckpointLoaderSimple", ckpt_name="xl/base.safetensors"), "5": node("FaceFixer", n=2**63 + 1)}
    model = {"name": "base.safetensors", "directory": "checkpoints", "url": "https://example.com/base.safetensors"}
    nodes = [
        {"id": 4, "type": "CheckpointLoaderSimple", "properties": {"models": [model]}},
        {"id": 5, "type": "FaceFixer", "properties": {"cnr_id": "face-tools", "ver": "1.2.0"}},
    ]
    needy = {"prompt": builders.prompt() | loader, "workflow": {"nodes": nodes, "links": []}}
    portrait = publish("Portrait", thumbnail_b64=b64(picture()), tags=["portrait", "Фото"], license="MIT")
    publish("Portrait Studio", id=portrait, description="**Soft** light,\n\tit's \\ café", changelog="Renamed", **needy)
    publish("Portrait Studio", id=portrait, version=5, changelog="Broken", thumbnail_b64=b64(picture(colour="red")))
    site.ok(f"/v1/apps/{portrait}/versions/5/yank", headers=bearer(ADA))

    secret = publish("Secret Sauce")
    publish("Secret Sauce", id=secret, hidden=True, pricing_json='{"credits": 2.5}', hosted_only=True)
    site.delete(f"/v1/apps/{publish('Old Sketch')}", headers=bearer(ADA)).raise_for_status()
    publish("Portrait Studio", key=NAMESAKE)
    deps = {"models": [{"fileName": "4x.pth", "widget": "model_name"}], "customNodes": ["Tiler", {"pack": "tiles"}]}
    upscaler = publish("图像放大", key=BOB, creator="Борис", description="Увеличение 画像を拡大", deps=deps)
    publish("Figure Study", key=BOB, creator="Борис", nsfw=True)
    publish("Nameless", key=key("nameless"), creator="")

    site.ok("/v1/me/keys", {"key": SPARE}, headers=bearer(ADA))
    revoked = site.ok("/v1/me/keys", {"key": REVOKED}, headers=bearer(ADA))["id"]
    site.delete(f"/v1/me/keys/{revoked}", headers=bearer(ADA)).raise_for_status()

    stolen, marked, gift = (publish(name, key=BOB, creator="Борис") for name in ("Stolen", "Beach", "Gift"))
    spam = publish("Spam", key=SPAMMER, creator="Spammer")
    for app_id, reason in ((stolen, "It is mine"), (upscaler, "Не работает"), (upscaler, "Too slow")):
        site.now += 60
        site.ok(f"/v1/apps/{app_id}/report", {"reason": reason})
    site.ok(f"/v1/admin/apps/{stolen}/takedown", {"reason": "Copied"}, headers=ADMIN)
    site.ok(f"/v1/admin/apps/{marked}/nsfw", {"nsfw": True}, headers=ADMIN)
    site.ok(f"/v1/admin/apps/{gift}/transfer", {"to": "ada"}, headers=ADMIN)
    site.ok(f"/v1/admin/creators/{spam}/ban", {"reason": "Spam"}, headers=ADMIN)
    site.ok("/v1/admin/blocklist", {"kind": "class", "name": "Miner", "reason": "It mines"}, headers=ADMIN)
    site.ok("/v1/admin/blocklist", {"kind": "pack", "name": "tiles"}, headers=ADMIN)

    # The first day's events have left the score by NOON.
    for days, app_id, fan in ((0, portrait, "early-fan"), (6, portrait, "late-fan"), (3, upscaler, "todays-fan")):
        site.advance(days * DAY - 3_600 * bool(days))
        site.star(app_id, fan)
        site.ok(f"/v1/apps/{app_id}/ran", {"star_key": fan})
    site.star(secret, "fickle-fan")
    site.ok(f"/v1/apps/{secret}/unstar", {"star_key": "fickle-fan"})


def mirror_an_app(site, work):
    with running_registry(work / "upstream") as upstream:
        upstream.now = NOON - 20 * DAY
        upstream.publish("From Afar", key=key("far"), creator="Far", thumbnail_b64=b64(picture(colour="navy")))
        command("admin", "mirror", upstream.url, "--data-dir", work / "data")


def publish_sources():
    """As a user does, under ids that follow from their key and the names."""
    (sources := FIXTURES / "sources").mkdir(parents=True)
    graphs = {"prompt": json.dumps(CARD), "workflow": json.dumps(comfyui.saved_workflow("Карточка"))}
    (sources / "card.png").write_bytes(picture(text=graphs))
    joiner = {"1": node("StringConcatenate", string_a="你好", string_b="cat", delimiter=" ")}
    (sources / "greeter.json").write_text(json.dumps(joiner | {"2": node("PreviewAny", source=["1", 0])}))
    published = {"card.png": command("publish", sources / "card.png", "--creator", "Студия Север", "--tag", "card")}
    published["greeter.json"] = command("publish", sources / "greeter.json")
    command("pack", sources / "card.png", "--name", "Packed Card", "--out", sources / "packed")
    published["packed"] = command("publish", sources / "packed")
    command("star", published["card.png"]["slug"])
    return published


def fill_store(comfy):
    """Returns the runs that the store remembers, as (app id, prompt id)."""
    for ref in ("ada/portrait-studio@1", "ada/secret-sauce", "studiya-sever/kartochka", "boris/tu-xiang-fang-da"):
        command("install", ref, "--yes")
    painter = comfy.add_painter(notes={"Usage": "Pick a colour."})
    comfy.store.set_disabled(comfy.add_joiner().id, True)
    comfy.store.add(builders.bundle("Hidden Here", hideWorkflow=True), picture())
    (workflows := comfy.base / "user/default/workflows/мои").mkdir(parents=True)
    (workflows / "saved.json").write_text(json.dumps(comfyui.saved_workflow("Saved Card")))
    comfy.http.post("/comfy_apps/extract", json={}).raise_for_status()

    def run(values):
        app = f"/comfyui_mcp_panel/apps/{painter.id}"
        prompt_id = comfy.http.post(f"{app}/run", json={"values": values}).json()["prompt_id"]
        wait_until(lambda: comfy.http.get(f"{app}/runs/{prompt_id}").json()["status"] == "done")
        return painter.id, prompt_id

    return [run({"1.width": 12}), run({"2.crash": True})]


def questions(site):
    public = ["/v1/changes", "/", "/feed.xml", "/creators/ada", f"/v1/apps/{uuid.UUID(int=0)}"]
    lists = ["", "nsfw=1", "sort=stars", "sort=trending", "q=portrait&sort=relevance", "q=放大", "q=увеличение"]
    lists += ["q=portriat", "tag=фото", "model=base", "node=face-tools", "output=text", "handle=ada", "creator=борис"]
    lists += [f"sort={s}&limit=3&cursor={site.page(sort=s, limit=3)['next_cursor']}" for s in ("new", "trending")]
    public += [f"/v1/apps?{query}" for query in lists]
    for (slug,) in site.sql("SELECT slug FROM slugs ORDER BY slug"):
        public += [f"/v1/apps/by-slug/{slug}", f"/apps/{slug}"]
    for (app_id,) in site.sql("SELECT id FROM apps ORDER BY number"):
        public += [f"/v1/apps/{app_id}{part}" for part in ("", "/bundle", "/thumbnail", "/versions")]
    for app_id, version in site.sql("SELECT id, v.version FROM versions v JOIN apps ON number = app ORDER BY 1, 2"):
        public.append(f"/v1/apps/{app_id}/bundle?version={version}")
    for app in site.page(sort="stars", limit=3)["apps"]:
        public += [f"/v1/apps/{app['id']}/starred?key={fan}" for fan in ("early-fan", star_key())]
        public.append(f"/v1/apps/{app['id']}/activity")
    keys = (ADA, SPARE, REVOKED, BOB, SPAMMER, NAMESAKE, creator_key())
    return [
        *((path, None) for path in public),
        *((path, owner) for owner in keys for path in ("/v1/me", "/v1/me/apps")),
        *((f"/v1/admin/{part}", ADMIN_TOKEN) for part in ("reports", "blocklist", "audit")),
    ]


def record_store(store, runs, registry_url):
    calls = [("list_templates", {}), ("apps", {"action": "list"})]
    calls += [("apps", {"action": "get", "app_id": app.id}) for app in store.apps()]
    calls += [("apps", {"action": "run_status", "app_id": app_id, "prompt_id": run}) for app_id, run in runs]
    with socket.socket() as closed:  # without a ComfyUI, only the store can know of the runs
        closed.bind(("127.0.0.1", 0))
        os.environ["COMFYUI_URL"] = f"http://127.0.0.1:{closed.getsockname()[1]}"
        agent = asyncio.run(observe.agent_answers(store.root, calls))
    packed = observe.bundle_parts(asyncio.run(pack(FIXTURES / "sources/packed")).bundle)
    apps = observe.stored_apps(store.root)
    record("local", {"installed_from": registry_url, "apps": apps, "agent": agent, "packed": packed})


def record(name, answers):
    (FIXTURES / "answers").mkdir(exist_ok=True)
    line = partial(json.dumps, ensure_ascii=False)
    text = "[\n" + ",\n".join(map(line, answers)) + "\n]" if isinstance(answers, list) else line(answers)
    (FIXTURES / f"answers/{name}.json").write_text(text + "\n")


def dump(database_url):
    """The schema and its rows as plain SQL, without pg_dump's comments and its commands for psql."""
    arguments = [find_programs(None) / "pg_dump", "--inserts", "--no-owner", "--no-privileges", database_url]
    text = subprocess.run(arguments, capture_output=True, text=True, check=True).stdout
    return re.sub(r"^(--.*|\\(un)?restrict .*|)\n", "", text, flags=re.MULTILINE)


if __name__ == "__main__":
    main()
