"""Node packs are set up through the real ComfyUI-Manager."""

import json

import pytest

from registry.local import AppStore
from tests.support.builders import bundle, node
from tests.support.manager import comfyui_with_manager, offer_pack, pack_files, put_pack
from tests.support.mock_server import mock_server
from tests.support.processes import as_json, comfy_apps, failure

pytestmark = pytest.mark.comfyui


@pytest.fixture
def needing(tmp_path, monkeypatch):
    """Makes a local app of one node, whose `_meta` names its pack."""
    store = AppStore(tmp_path / "apps")
    monkeypatch.setenv("COMFYUI_MCP_APPS_DIR", str(store.root))

    def add(class_type, pack, version):
        marked = node(class_type) | {"_meta": {"cnr_id": pack, "ver": version}}
        return store.add(bundle(nodes={"1": marked}, appMode={})).id

    return add


def only_item(app_id, *flags):
    [item] = json.loads(comfy_apps("setup", app_id, "--json", *flags, ok=False).stdout)["items"]
    return item


@pytest.mark.parametrize("option", ["--enable-manager", "--enable-manager-legacy-ui"])
def test_packs_that_are_new_in_another_version_broken_or_refused(needing, tmp_path, monkeypatch, option):
    base = tmp_path / "comfyui"
    packs = base / "custom_nodes"
    put_pack(packs / "newer", pack_files("newer", "2.0.0", "Kept"))
    put_pack(packs / "broken", pack_files("broken", "1.0.0", "Broken", first_line="import absent_module\n"))
    put_pack(packs / "off.disabled", pack_files("off", "1.0.0", "Off"))
    new = needing("New", "new", "1.2.3")
    older = needing("Dropped", "newer", "1.0.0")

    with mock_server() as registry:
        offer_pack(registry, "new", "1.2.3", "New")
        offer_pack(registry, "newer", "1.0.0", "Kept", "Dropped")
        offer_pack(registry, "refused", "1.0.0", "Refused")
        with comfyui_with_manager(base, registry, option) as url:
            monkeypatch.setenv("COMFYUI_URL", url)
            [kept] = as_json("setup", needing("Kept", "newer", "1.0.0"), "--allow-node-packs")["items"]
            assert "Version 2.0.0 is here, and stays" in kept["note"]
            assert "--allow-pack-versions would bring more" in failure("setup", older, "--allow-node-packs")
            broken = failure("setup", needing("Broken", "broken", "1.0.0"), "--allow-node-packs")
            assert "fails to import: ModuleNotFoundError: No module named 'absent_module'" in broken
            assert "but disabled" in failure("setup", needing("Off", "off", "1.0.0"), "--allow-node-packs")
            assert "--allow-node-packs would bring more" in failure("setup", new, "--yes")
            assert registry.seen == []

            assert only_item(new, "--allow-node-packs")["state"] == "restart"
            assert "restart ComfyUI" in failure("setup", new, "--allow-node-packs")
            assert registry.seen.count("/nodes/new/install?version=1.2.3") == 1
            absent = only_item(needing("Absent", "absent", "1.0.0"), "--allow-node-packs")
            assert absent["state"] == "failed" and "Manager's own window" in absent["note"]
            assert only_item(older, "--allow-node-packs", "--allow-pack-versions")["state"] == "restart"

        with comfyui_with_manager(base, registry, option, security_level="strong") as url:
            monkeypatch.setenv("COMFYUI_URL", url)
            assert as_json("setup", new)["ready"] and as_json("setup", older)["ready"]
            refused = failure("setup", needing("Refused", "refused", "1.0.0"), "--allow-node-packs")
            assert "security_level = normal" in refused and not (packs / "refused").exists()
