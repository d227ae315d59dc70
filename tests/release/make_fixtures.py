"""Has a release write its fixtures, and records what it answers about them. It made `fixtures_5bafb7c/`.

Run it with the Python of a checkout of that release, so that `registry` and `tests.support` are the release's own:

    PYTHONPATH=CHECKOUT CHECKOUT/.venv/bin/python tests/release/make_fixtures.py NEW_FOLDER
"""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import observe

from registry.client import creator_key, star_key
from registry.services.accounts import profiles
from registry.services.settings import Settings
from registry.storage.database.embedded import embedded_postgres
from registry.storage.database.postgres_programs import find_programs
from tests.support import comfyui
from tests.support.builders import node, picture
from tests.support.front_ends import Tab
from tests.support.processes import as_json, comfy_apps, reachable_folder
from tests.support.site import ADMIN_TOKEN, serving

BATCH = ["run", "Painter", "--each", "1.width=8..9", "--each", "crash=false,true"]


def main(fixtures):
    (fixtures / "answers").mkdir(parents=True)
    for name in list(os.environ):
        if name.startswith("COMFY"):
            del os.environ[name]
    with reachable_folder() as work, embedded_postgres(work / "data") as database_url:
        os.chdir(work)
        os.environ["XDG_CONFIG_HOME"] = str(work / "config")
        os.environ["XDG_DATA_HOME"] = str(work / "share")
        options = {"rate_limits": False, "admin_token": ADMIN_TOKEN, "access_log": False}
        settings = Settings(database_url=database_url, data_dir=work / "data", **options)
        with serving(settings) as site, comfyui.serving(False, work / "comfyui", site) as comfy:
            os.environ["COMFY_APPS_REGISTRY"] = site.url
            os.environ["COMFYUI_URL"] = comfy.url
            os.environ["COMFYUI_MCP_APPS_DIR"] = str(comfy.store.root)
            user = publish_apps(site, comfy, work)
            local = use_apps(comfy, work)
            site.advance(0)
            record(fixtures, "registry", observe.registry_answers(site.url, questions(site, user)))
            record(fixtures, "user", user)
            record(fixtures, "local", local)
            comfy_apps("admin", "backup", fixtures / "backup", "--data-dir", work / "data")
            shutil.copytree(work / "data/blobs", fixtures / "data/blobs")
            (fixtures / "data/rows.sql").write_text(dump(database_url))
        shutil.copytree(comfy.store.root, fixtures / "apps")
        shutil.copytree(comfy.base / "user/default/workflows", fixtures / "workflows")
        for name in ("config", "sources", "batch"):
            shutil.copytree(work / name, fixtures / name)


def publish_apps(site, comfy, work):
    """Publishes two versions of an app with a sample and examples, and hands out limited keys and tokens."""
    sources = work / "sources"
    sources.mkdir()
    (comfy.base / "input/photo.png").write_bytes(picture(colour="red"))
    (sources / "before.png").write_bytes(picture(colour="red"))
    (sources / "after.png").write_bytes(picture(colour="cyan"))
    prompt = {
        "1": node("LoadImage", image="photo.png"),
        "2": node("ImageInvert", image=["1", 0]),
        "3": node("SaveImage", images=["2", 0], filename_prefix="negative"),
    }
    (sources / "api.json").write_text(json.dumps(prompt))
    folder = sources / "negative"
    as_json("pack", sources / "api.json", "--name", "Негатив", "--creator", "North", "--out", folder)
    listing = ["--creator", "North", "--tag", "film", "--license", "MIT", "--task", "image-edit", "--vram", "2"]
    examples = ["--before-after", sources / "before.png", sources / "after.png"]
    app = as_json("publish", folder, "--with-samples", *listing, *examples)
    as_json("publish", folder, "--description", "As on film", "--changelog", "Described")
    as_json("star", app["slug"])

    site.call(profiles.write, observe.digest(creator_key().encode()), "north", "We paint the north.")
    tokens = {scope: site.token(f"{scope}-token", scope) for scope in ("read", "publish", "moderate")}
    comfy_apps("login", input=tokens["publish"])
    return {
        "registry": site.url,
        "app_id": app["id"],
        "slug": app["slug"],
        "creator_key": creator_key(),
        "star_key": star_key(),
        "publish_key": as_json("key", "add", "--scope", "publish", "--app", app["slug"])["key"],
        "recovery_key": as_json("key", "add", "--scope", "recovery")["key"],
        "tokens": tokens,
    }


def use_apps(comfy, work):
    """Leaves a pinned app, one that the tab made and published, past runs and a batch that half failed."""
    as_json("install", "north/negativ@1", "--yes")
    as_json("run", "north/negativ", "--out", work / "out")
    Tab(comfy, work).publish("Card", comfyui.saved_workflow("Card"))
    as_json("run", "Card", "--set", "width=20", "--out", work / "out")

    prompt = comfyui.painter()
    prompt["2"]["_meta"] = {"each_run": {"seed": {"control": "increment"}}}
    comfy.add("Painter", prompt, [(2, "seed", "seed"), (2, "crash", "crash")])
    comfy_apps(*BATCH, "--out", work / "batch", ok=False)
    return {
        "apps": observe.stored_apps(comfy.store.root),
        "listed": as_json("list", "--offline")["apps"],
        "tab": observe.tab_answers(comfy.http, comfy.store.get("Card").id),
        "history": as_json("history"),
        "agent": asyncio.run(observe.agent_answers(comfy.store.root, [("get_template", {"name": "Card"})])),
        "batch": BATCH,
        "rest_of_batch": as_json(*BATCH, "--out", work / "batch", "--dry"),
        "next_run": as_json("run", "Painter", "--dry"),
    }


def questions(site, user):
    paths = ["/v1/apps", "/v1/changes", "/v1/apps?q=film"]
    for card in site.everything():
        base = f"/v1/apps/{card['id']}"
        paths += [base, f"{base}/versions", f"{base}/bundle", f"{base}/bundle?version=1", f"{base}/thumbnail"]
        for example in site.app(card["id"])["examples"]:
            paths += [example["url"], example["poster"], example["still"]]
        for sample in site.bundle(card["id"])["manifest"]["deps"].get("samples", []):
            paths.append(f"{base}/samples/{sample['sha256']}")
    public = [(path, None) for path in paths]
    return [*public, ("/v1/me", user["creator_key"]), ("/v1/me/apps", user["creator_key"])]


def record(fixtures, name, answers):
    (fixtures / f"answers/{name}.json").write_text(json.dumps(answers, ensure_ascii=False) + "\n")


def dump(database_url):
    """Return the schema and its rows as plain SQL, without pg_dump's comments and its commands for psql."""
    arguments = [find_programs(None) / "pg_dump", "--inserts", "--no-owner", "--no-privileges", database_url]
    text = subprocess.run(arguments, capture_output=True, text=True, check=True).stdout
    return re.sub(r"^(--.*|\\(un)?restrict .*|)\n", "", text, flags=re.MULTILINE)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
