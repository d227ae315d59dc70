"""What a plan says of ComfyUI itself, and of packs that Manager cannot be asked to install."""

import pytest

from registry.bundle.dependencies.requirements import NodePack
from registry.comfyui import manager
from registry.local import AppStore, ComfyUI, plan_setup, run_setup
from tests.support.builders import bundle, node
from tests.support.mock_server import mock_server

pytestmark = pytest.mark.anyio
SAMPLER = {"input": {"required": {"sampler_name": [["euler"]]}}, "output_node": True, "python_module": "nodes"}


@pytest.fixture
def server(monkeypatch):
    """An old ComfyUI with a card of 8 GB, which is also a registry that knows no sources."""
    stats = {"system": {"comfyui_version": "0.3.9"}, "devices": [{"type": "cuda", "vram_total": 8_354_660_352}]}
    with mock_server({"/object_info": {"KSamplerSelect": SAMPLER}, "/system_stats": stats}) as server:
        monkeypatch.setenv("COMFY_APPS_REGISTRY", server.url)
        yield server


@pytest.fixture
def plan_for(server, tmp_path):
    async def plan(*nodes, **deps):
        prompt = {str(number): node for number, node in enumerate(nodes, 1)}
        app = AppStore(tmp_path / "apps").add(bundle(nodes=prompt, appMode={}, deps=deps))
        async with ComfyUI(server.url) as comfyui:
            return await plan_setup(app, comfyui=comfyui)

    return plan


def marked(class_type, **marks):
    return node(class_type) | {"_meta": marks}


async def test_an_older_comfyui_and_less_vram_are_said(plan_for):
    euler = node("KSamplerSelect", sampler_name="euler")
    assert (await plan_for(euler, comfyui="0.3.9", vram_gb=8)).notes == []
    version, vram = (await plan_for(euler, comfyui="0.3.10", vram_gb=12)).notes
    assert "made with ComfyUI 0.3.10, and this is 0.3.9" in version
    assert "states 12 GB of VRAM, and this ComfyUI has 8 GB" in vram
    [by_node] = (await plan_for(euler | {"_meta": {"cnr_id": "comfy-core", "ver": "0.4.0"}})).notes
    assert "made with ComfyUI 0.4.0" in by_node


@pytest.mark.parametrize(
    ("lacking", "deps"),
    [
        (node("SaveImage"), {}),
        (marked("Future", cnr_id="comfy-core"), {}),
        (marked("Future", aux_id="comfyanonymous/ComfyUI"), {}),
        (node("Future"), {"comfyui": "9.0.0"}),
        (node("KSamplerSelect", sampler_name="future"), {"comfyui": "9.0.0"}),
    ],
)
async def test_a_missing_core_node_or_choice_means_update_comfyui(plan_for, lacking, deps):
    plan = await plan_for(lacking, **deps)
    [item] = plan.items
    assert (item.name, item.state, plan.ready) == (lacking["class_type"], "unavailable", False)
    assert item.note.endswith("update ComfyUI.")


async def test_a_missing_choice_is_not_ready_though_the_app_names_no_version(plan_for):
    plan = await plan_for(node("KSamplerSelect", sampler_name="future"))
    assert not plan.ready and "no choice future here: update ComfyUI, or add" in plan.items[0].note


def test_a_prompts_meta_names_the_pack_unless_the_workflow_does():
    nodes = {"1": marked("Kj", cnr_id="kj", ver="1.2.3"), "2": marked("Ada", aux_id="ada/nodes", ver="f" * 40)}
    nodes["3"] = marked("Both", cnr_id="from-prompt")
    workflow = {"nodes": [{"id": 3, "type": "Both", "properties": {"cnr_id": "from-workflow"}}]}
    packs = bundle(nodes=nodes, workflow=workflow).requirements["node_packs"]
    versions = {pack["name"]: pack["version"] for pack in packs}
    assert versions == {"kj": "1.2.3", "ada/nodes": "f" * 40, "from-workflow": None}


async def test_without_manager_4_the_plan_gives_the_steps(plan_for, server, tmp_path):
    nodes = [marked("Kj", cnr_id="kj", ver="1.2.3"), marked("Ada", aux_id="ada/nodes")]
    by_id, by_repository = (await plan_for(*nodes)).items
    assert by_id.state == "unavailable" and "--enable-manager" in by_id.note
    assert "git clone https://github.com/ada/nodes" in by_repository.note
    assert not manager.can_name(NodePack.named("--pip=evil"))

    (tmp_path / "custom_nodes/KJ").mkdir(parents=True)
    server.routes["/customnode/installed"] = {}  # as Manager 3 answers
    assert "Custom Nodes Manager; install kj" in (await plan_for(*nodes)).items[0].note
    server.routes["/internal/folder_paths"] = {"custom_nodes": [str(tmp_path / "custom_nodes")]}
    assert "It is in custom_nodes, and ComfyUI lacks Kj" in (await plan_for(*nodes)).items[0].note


async def test_a_yes_to_a_new_pack_is_no_yes_to_replacing_one_that_came_since(plan_for, server):
    server.routes["/v2/customnode/installed"] = {}
    plan = await plan_for(marked("Kj", cnr_id="kj", ver="1.2.3"))
    server.routes["/v2/customnode/installed"] = {"kj": {"ver": "2.0.0", "cnr_id": "kj", "enabled": True}}
    async with ComfyUI(server.url) as comfyui:
        [item] = (await run_setup(plan, comfyui=comfyui, allow=["node-packs"])).items
    assert "is left as it is" in item.note and not any("queue" in path for path in server.seen)
