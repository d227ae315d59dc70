"""Under --multi-user the apps are shared, and each user has saved workflows of their own."""

import os
import uuid

import httpx
import pytest

from registry.agent import proof
from registry.client.permission import CODE_HEADER
from registry.local import AppStore
from tests.support.comfyui import saved_workflow, started
from tests.support.processes import as_json, comfy_apps, free_port

pytestmark = pytest.mark.comfyui


def test_an_app_follows_its_own_users_workflow(tmp_path):
    (tmp_path / "custom_nodes").mkdir()
    comfy_apps("node-pack", tmp_path)
    store = AppStore(tmp_path / "user/comfyui-mcp-panel/apps")
    port = free_port()
    with (
        started(tmp_path, port, os.environ, "--multi-user"),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as http,
    ):
        ada, bob = (http.post("/users", json={"username": name}).json() for name in ("ada", "bob"))

        def post(user, path, body):
            reply = http.post(path, json=body, headers={"comfy-user": user, CODE_HEADER: proof.own_code()})
            return reply.raise_for_status().json()

        def save(user, colour):  # both began as one template
            post(
                user, "/userdata/workflows%2Fcard.json", saved_workflow("Card", colour) | {"id": str(uuid.UUID(int=7))}
            )

        def refresh(user):
            [report] = post(user, "/comfy_apps/refresh", {})["reports"]
            [app] = store.apps()
            return report["status"], app.bundle().prompt["1"]["inputs"]["color"]

        save(ada, 1)
        save(bob, 2)
        post(ada, "/comfy_apps/extract", {})
        assert refresh(bob) == ("skipped", 1)
        save(ada, 3)
        assert refresh(ada) == ("refreshed", 3)

        (tmp_path / "models/loras").mkdir(exist_ok=True)
        (tmp_path / "models/loras/bobs.safetensors").write_bytes(b"weights")
        post(bob, "/userdata/workflows%2Flora.json", {"nodes": [{"widgets_values": ["bobs.safetensors"]}]})
        disk = as_json("disk", "--comfyui", http.base_url)
        assert ([file["kept"] for file in disk["files"]], disk["doubts"]) == (["workflow"], [])
