import pytest

from registry.client import make_bundle
from tests.support.builders import bundle, node

VAE = {"name": "ae.safetensors", "url": "https://example.com/ae", "directory": "vae"}


def test_the_prompt_decides_and_the_workflow_annotates():
    unused = {"name": "unused.safetensors", "url": "https://example.com/unused", "directory": "loras"}
    inner = [
        {"id": 1, "type": "VAELoader", "properties": {"cnr_id": "comfy-core", "models": [VAE]}},
        {"id": 2, "type": "Resize", "properties": {"cnr_id": "comfyui-kjnodes", "ver": "1.1.0"}},
        {"id": 3, "type": "Lora", "mode": 4, "properties": {"aux_id": "a/bypassed", "models": [unused]}},
    ]
    workflow = {"nodes": [], "definitions": {"subgraphs": [{"definitions": {"subgraphs": [{"nodes": inner}]}}]}}
    nodes = {"5:1": node("VAELoader", vae_name="flux\\ae.safetensors"), "5:2": node("Resize")}
    app = bundle(nodes=nodes, workflow=workflow)
    assert app.requirements == {
        "models": [{**VAE, "name": "flux\\ae.safetensors", "sha256": None, "size": None, "license": None}],
        "node_packs": [{"name": "comfyui-kjnodes", "version": "1.1.0"}],
        "node_classes": ["Resize", "VAELoader"],
    }
    assert app.manifest["deps"]["models"][0].items() >= {"directory": "vae", "url": VAE["url"]}.items()
    assert app.manifest["deps"]["customNodes"] == [{"pack": "comfyui-kjnodes", "version": "1.1.0"}]


def test_what_the_creator_sent_is_kept_and_completed():
    sent = {
        "models": [{"fileName": "ae.safetensors", "directory": "mine", "note": 1}, {"name": "extra.pt"}],
        "customNodes": ["Custom", {"pack": "theirs"}],
        "other": True,
    }
    workflow = {"nodes": [{"type": "VAELoader", "properties": {"models": [VAE]}}]}
    app = bundle(nodes={"1": node("VAELoader", vae_name="ae.safetensors")}, workflow=workflow, deps=sent)
    assert app.manifest["deps"] == {**sent, "models": [{**sent["models"][0], "url": VAE["url"]}, sent["models"][1]]}
    assert [model["name"] for model in app.requirements["models"]] == ["ae.safetensors", "extra.pt"]
    assert app.requirements["node_classes"] == ["Custom", "VAELoader"]


def test_only_model_inputs_count():
    stack = node("Stack", a={"on": True, "lora": "on.safetensors"}, b={"on": False, "lora": "off.safetensors"})
    nodes = {"1": stack, "2": node("CLIPTextEncode", text="a poster of example.pt")}
    assert [model["name"] for model in bundle(nodes=nodes).requirements["models"]] == ["on.safetensors"]


def test_a_source_is_a_web_address_or_nothing():
    app = bundle(deps={"models": [{"name": "m.pt", "url": "javascript:alert(1)"}]})
    assert app.requirements["models"] == [
        {"name": "m.pt", "directory": None, "url": None, "sha256": None, "size": None, "license": None}
    ]


def test_files_of_one_name_in_two_places_are_two_models_each_with_its_own_link():
    paths = ["high/model.safetensors", "low/model.safetensors"]
    nodes = {str(n): node("UNETLoader", unet_name=path) for n, path in enumerate(paths)}
    nodes["2"] = node("VAELoader", vae_name=paths[0])
    declared = [{"name": "model.safetensors", "url": f"https://example.com/{path}"} for path in paths]
    on_canvas = [
        {"type": "UNETLoader", "widgets_values": [path], "properties": {"models": [model]}}
        for path, model in zip(paths, declared, strict=True)
    ]
    # As a bundle that was stored with only the first of them has it.
    for sent in ([], [{"name": paths[0], "directory": "diffusion_models"}]):
        app = bundle(nodes=nodes, workflow={"nodes": on_canvas}, deps={"models": sent})
        assert [tuple(model.values())[:3] for model in app.requirements["models"]] == [
            (paths[0], "diffusion_models", declared[0]["url"]),
            (paths[1], "diffusion_models", declared[1]["url"]),
            (paths[0], "vae", None),
        ]
        assert bundle(nodes=nodes, workflow=app.workflow, deps=app.manifest["deps"]).requirements == app.requirements


def test_a_default_is_the_prompts_value():
    form = {"inputs": [{"nodeId": 1, "widget": "denoise", "default": 0.4}]}
    app = bundle(nodes={"1": node("KSampler", denoise=0.1)}, appMode=form)
    assert app.manifest["appMode"]["inputs"][0]["default"] == 0.1 and "1.denoise" in app.warnings[0]


@pytest.mark.parametrize("sent", [[], ["Mystery"]])
def test_the_panels_list_of_classes_stays_as_it_was_sent_and_the_packs_are_still_known(sent):
    workflow = {"nodes": [{"id": 1, "type": "Mystery", "properties": {"cnr_id": "mystery-pack"}}]}
    first = bundle(nodes={"1": node("Mystery")}, workflow=workflow, deps={"customNodes": sent})
    assert first.manifest["deps"]["customNodes"] == sent
    assert [pack["name"] for pack in first.requirements["node_packs"]] == ["mystery-pack"]
    assert make_bundle(first.manifest, first.prompt, first.workflow) == first
