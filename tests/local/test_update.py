"""An update changes only what it is told to: on a registry, and in a packed folder."""

import json
import shutil
from contextlib import contextmanager

import pytest

from registry.client import AppError, RegistryClient, creator_key
from registry.local import AppStore, Conflict, install, pack, publish
from tests.support import builders
from tests.support.builders import ADA, node, opened, picture
from tests.support.comfyui import painter, saved_workflow
from tests.support.fake_comfyui import definitions
from tests.support.mock_server import add_worker_app, mock_server
from tests.support.shared import read
from tests.support.site import ADMIN

pytestmark = pytest.mark.anyio
KNOWN = definitions()


@pytest.fixture
def site(shared_site):
    return shared_site


@pytest.fixture
async def publishing(site):
    async with RegistryClient(site.url) as client:
        yield lambda *sources, **told: publish(client, *sources, object_info=KNOWN, **told)


@pytest.fixture
def save(tmp_path):
    def save(content, name="card.json"):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return path

    return save


@contextmanager
def editing(path):
    yield (content := read(path))
    path.write_text(json.dumps(content))


def with_form(*widgets, colour=255, width=96, title="Card"):
    workflow = saved_workflow(title, colour)
    workflow["nodes"][0]["widgets_values"][0] = width
    workflow["extra"]["linearData"]["inputs"] = [[3 if w == "filename_prefix" else 1, w] for w in widgets]
    return workflow


def form_of(manifest):
    return [(item["widget"], item["label"], item["default"]) for item in manifest["appMode"]["inputs"]]


async def edited_folder(save, tmp_path, **options):
    source = save(with_form("width", "color", "batch_size"))
    (await pack(source, object_info=KNOWN, **options)).save(folder := tmp_path / "app")
    with editing(folder / "manifest.json") as manifest:
        width, colour, _ = manifest["appMode"]["inputs"]
        added = {"nodeId": 3, "widget": "filename_prefix", "label": "Prefix", "default": "card"}
        manifest["appMode"]["inputs"] = [colour | {"label": "Цвет"}, width | {"default": 40, "max": 500}, added]
        manifest["deps"]["models"].append({"name": "by-hand.pt"})
        manifest |= {"description": "By hand", "pricing_json": "{}", "tags": ["mine"]}
    return folder


NEW_SOURCE = with_form("width", "height", "color", "batch_size", colour=7, width=128)
MERGED = [("color", "Цвет", 7), ("width", "Width", 40), ("filename_prefix", "Prefix", "card"), ("height", "Height", 64)]


def assert_merged(manifest, prompt):
    assert form_of(manifest) == MERGED and manifest["appMode"]["inputs"][1]["max"] == 500
    assert prompt["1"]["inputs"] == {"width": 40, "height": 64, "batch_size": 1, "color": 7}
    assert (manifest["description"], manifest["pricing_json"]) == ("By hand", "{}")
    assert manifest["deps"]["models"] == [{"name": "by-hand.pt"}]


@pytest.mark.parametrize("hidden", [False, True])
async def test_edits_stay_and_the_rest_follows_the_source(site, publishing, save, tmp_path, hidden):
    first = await publishing(await edited_folder(save, tmp_path, hide_workflow=hidden))
    assert site.bundle(first.id)["prompt"]["1"]["inputs"]["width"] == 40
    shutil.rmtree(tmp_path / "config/comfy-apps/published")
    updates = [await publishing(save(NEW_SOURCE)) for _ in range(2)]
    assert [(update.id, update.version, update.changed) for update in updates] == [(first.id, 2, c) for c in (1, 0)]
    bundle = site.bundle(first.id)
    assert_merged(bundle["manifest"], bundle["prompt"])
    assert ("workflow" in bundle, site.app(first.id)["tags"]) == (not hidden, ["mine"])

    await publishing(save(NEW_SOURCE), reset_form=True, description="")
    manifest = site.bundle(first.id)["manifest"]
    assert (form_of(manifest)[0], len(form_of(manifest)), manifest["description"]) == (("width", "Width", 128), 4, "")


async def test_packing_again_keeps_the_folders_edits(save, tmp_path):
    folder = await edited_folder(save, tmp_path, name="Named", hide_workflow=True, creator_name="North")
    app_id = read(folder / "manifest.json")["id"]
    for _ in range(2):
        (await pack(save(NEW_SOURCE), object_info=KNOWN)).save(folder)
        assert_merged(manifest := read(folder / "manifest.json"), read(folder / "prompt.json"))
        assert (manifest["id"], manifest["name"], manifest["tags"]) == (app_id, "Named", ["mine"])
        assert not (folder / "workflow.json").exists()


async def test_a_field_whose_input_is_gone_is_dropped_with_a_warning(site, publishing, save, tmp_path):
    folder = await edited_folder(save, tmp_path)
    first, source = await publishing(folder), with_form("width", "color")
    source["nodes"][2].update(type="PreviewAny", widgets_values=[])
    source["nodes"][2]["inputs"][0]["name"] = "source"
    for warnings in (
        (await publishing(save(source))).warnings,
        (await pack(save(source), object_info=KNOWN)).save(folder),
    ):
        assert warnings == [
            'The default of "Width" stays "40", as you set it, though the workflow has "96".',
            'The form input "Prefix" was dropped: its input is gone from the source.',
        ]
    assert [widget for widget, *_ in form_of(site.bundle(first.id)["manifest"])] == ["color", "width"]


async def test_edits_are_found_in_an_app_that_has_no_record_of_them(site, publishing, save):
    """As the panel publishes one. Its form is on a node inside a subgraph, whose id is not the canvas's."""

    def source(width):
        workflow = with_form("width", "color", width=width)
        [subgraph], maker = workflow["definitions"]["subgraphs"], workflow["nodes"].pop(0)
        subgraph["nodes"].append(maker)
        subgraph["links"][0]["origin_id"] = 1
        return save(workflow)

    bundle = (await pack(source(96), object_info=KNOWN)).bundle
    del bundle.manifest["edited"]
    bundle.manifest["appMode"]["inputs"][1]["label"] = "Цвет"
    async with RegistryClient(site.url) as client:
        first = await client.publish(bundle, creator_key=creator_key(site.url))
    await publishing(source(128))
    assert form_of(site.bundle(first.id)["manifest"]) == [("width", "Width", 128), ("color", "Цвет", 255)]


async def test_a_default_and_its_prompt_value_are_one(save, tmp_path):
    (await pack(save(with_form("width")), object_info=KNOWN)).save(folder := tmp_path / "app")

    async def values(source=folder):
        bundle = (await pack(source)).bundle
        return bundle.prompt["1"]["inputs"]["width"], form_of(bundle.manifest)[0][2]

    with editing(folder / "prompt.json") as prompt:
        prompt["1"]["inputs"]["width"] = 10
    assert await values() == (10, 10)
    stored = AppStore(tmp_path / "store").add((await pack(folder)).bundle)
    for place in (folder, stored.path):
        with editing(place / "manifest.json") as manifest:
            manifest["appMode"]["inputs"][0]["default"] = 40
    assert (await values(), await values(stored.path)) == ((40, 40), (10, 10))
    (folder / "comfy-apps.json").unlink()
    assert await values() == (40, 40)
    with editing(folder / "manifest.json") as manifest:
        manifest["appMode"]["inputs"][0]["default"] = "wide"
    with pytest.raises(AppError, match='default of "Width" must be a number'):
        await pack(folder)


async def test_a_folder_undoes_nothing_that_was_told_since_unless_it_is_edited(site, publishing, save, tmp_path):
    folder = await edited_folder(save, tmp_path, thumbnail=save(picture(), "own.png"))
    first = await publishing(folder)
    told = {"name": "Told", "description": "Told", "tags": ["told"], "hide_workflow": True}
    await publishing(folder, thumbnail=save(picture((20, 10)), "told.png"), **told)
    again = await publishing(folder)
    assert (again.changed, again.version, "stays hidden" in again.warnings[0]) == (False, 2, True)
    with editing(folder / "manifest.json") as manifest:
        manifest["description"] = "Later"
    await publishing(folder)
    assert site.app(first.id).items() >= {**told, "description": "Later", "version": 3}.items()
    assert opened(site.get(f"/v1/apps/{first.id}/thumbnail").content).size == (20, 10)


async def test_a_chosen_name_and_thumbnail_stay_when_the_picture_is_published_again(site, publishing, save):
    def output(colour):
        graphs = {"prompt": json.dumps(painter()), "workflow": json.dumps({"nodes": []})}
        return save(picture(colour=colour, text=graphs), "ComfyUI_00001_.png")

    first = await publishing(output("red"), name="Chosen", thumbnail=save(picture((20, 10)), "chosen.png"))
    assert [(await publishing(output("blue"), **told)).slug for told in ({}, {"app_id": first.id})] == [first.slug] * 2
    assert opened(site.get(f"/v1/apps/{first.id}/thumbnail").content).size == (20, 10)


async def test_only_a_real_change_makes_a_version(site, publishing, tmp_path):
    folder = builders.bundle_folder(tmp_path / "app", thumbnail=picture())

    async def version(**told):
        shutil.rmtree(tmp_path / "config/comfy-apps/published", ignore_errors=True)
        return (await publishing(folder, **told)).version

    assert [await version(), await version(), await version(changelog="A"), await version(changelog="A")] == [
        1,
        1,
        2,
        2,
    ]
    (folder / "thumbnail.png").write_bytes(picture(colour="red"))
    assert await version() == 3
    async with RegistryClient(site.url) as client:
        installed = await install(client, AppStore(tmp_path / "store"), read(folder / "manifest.json")["id"])
        assert not (await publishing(installed.path)).changed
        await client.unpublish(installed.id, creator_key(site.url))
    assert (await version(), site.app(installed.id)["version"]) == (4, 4)


async def test_an_unpublished_app_keeps_its_edits_and_a_moderators_mark_stays_theirs(site, publishing, save, tmp_path):
    first = await publishing(await edited_folder(save, tmp_path))
    site.ok(f"/v1/admin/apps/{first.id}/nsfw", {"nsfw": True}, headers=ADMIN)
    async with RegistryClient(site.url) as client:
        await client.unpublish(first.id, creator_key(site.url))
    await publishing(save(NEW_SOURCE))
    assert form_of(site.bundle(first.id)["manifest"]) == MERGED
    await publishing(save(NEW_SOURCE), nsfw=True)
    site.ok(f"/v1/admin/apps/{first.id}/nsfw", {"nsfw": False}, headers=ADMIN)
    assert site.app(first.id)["nsfw"]


INVERTER = {"1": node("LoadImage", image="a.png"), "2": node("ImageInvert", image=["1", 0])}
INVERTER["7"] = node("SaveImage", images=["2", 0], filename_prefix="inverted")


@pytest.mark.parametrize("packed_first", [False, True])
async def test_a_files_name_never_replaces_an_unrelated_app(site, publishing, save, tmp_path, packed_first):
    async def source(prompt, place):
        path = save(prompt, f"{place}/api.json")
        if packed_first:
            (await pack(path)).save(path := tmp_path / f"{place}-{max(prompt)}")
        return path

    first = await publishing(await source(painter(), "a"))
    assert (await publishing(await source(painter(), "a"))).version == 2
    for prompt, place in ((INVERTER, "b"), (painter(), "b"), (INVERTER, "a")):
        with pytest.raises(Conflict, match=f"--name for a new app, or --id {first.id}"):
            await publishing(await source(prompt, place))
    shutil.rmtree(tmp_path / "config/comfy-apps/published")
    with pytest.raises(Conflict):
        await publishing(await source(INVERTER, "b"))
    assert (await publishing(await source(INVERTER, "b"), name="Inverter")).id != first.id
    assert (await publishing(await source(INVERTER, "c"), app_id=first.id)).version == 3


async def test_a_folder_is_never_packed_over_by_an_unrelated_file_of_the_same_name(save, tmp_path):
    (await pack(save(painter(), "api.json"))).save(tmp_path / "app")
    with pytest.raises(Conflict):
        (await pack(save(INVERTER, "api.json"))).save(tmp_path / "app")


async def test_a_renamed_apps_old_name_is_free_and_its_source_still_finds_it(site, publishing, save):
    first = await publishing(save(saved_workflow("Old")))
    await publishing(save(saved_workflow("Old")), app_id=first.id, name="New")
    other = await publishing(save(INVERTER, "other.json"), name="Old")
    assert (await publishing(save(saved_workflow("Old", colour=1)))).id == first.id != other.id
    assert (await publishing(save(INVERTER, "other.json"), name="Old", tags=["a"])).id == other.id
    assert (site.app(first.id)["name"], site.app(other.id)["version"]) == ("New", 2)


async def test_namesakes_under_two_creator_names_are_never_guessed_between(publishing, save, tmp_path):
    north, south = [await publishing(save(saved_workflow("Twin")), creator_name=name) for name in ("North", "South")]
    assert north.id != south.id and north.slug in south.warnings[0]
    shutil.rmtree(tmp_path / "config/comfy-apps/published")
    with pytest.raises(Conflict, match="--creator or --id"):
        await publishing(save(saved_workflow("Twin", colour=1)))


async def test_a_workflow_is_neither_withdrawn_nor_shown_by_accident(publishing, save):
    await publishing(save(painter(), "p.json"), save({"nodes": []}, "w.json"), name="Open")
    with pytest.raises(AppError, match="this update has none"):
        await publishing(save(painter(), "p.json"), name="Open")
    assert (await publishing(save(painter(), "p.json"), name="Open", hide_workflow=True)).version == 2
    with pytest.raises(AppError, match="no workflow to show"):
        await publishing(save(painter(), "p.json"), name="Open", hide_workflow=False)


async def test_on_the_worker_an_update_keeps_creator_description_and_mark(save, monkeypatch):
    monkeypatch.setenv("COMFY_APPS_CREATOR_KEY", ADA)
    sources, sent = [save(painter(), "p.json"), save({"nodes": []}, "w.json")], []
    app_id = (await pack(*sources, name="Old App")).bundle.manifest["id"]

    def receive(handler):
        sent.append(json.loads(handler.body))
        handler.reply({"ok": True, "id": app_id, "slug": "ada/old-app", "version": 4})

    with mock_server({"/v1/apps": receive}) as worker:
        add_worker_app(worker, app_id, painter(), description="Kept")["nsfw"] = True
        async with RegistryClient(worker.url) as client:
            await publish(client, *sources, name="Old App")
    [body] = sent
    assert (body["creator_name"], body["app"]["description"], body["app"]["nsfw"]) == ("Ada", "Kept", True)


async def test_edits_come_back_in_a_folder_and_on_a_registry_with_a_node_that_was_bypassed(
    site, publishing, save, tmp_path
):
    folder = await edited_folder(save, tmp_path)
    first, bypassed = await publishing(folder), with_form("width", "color")
    bypassed["nodes"][2]["mode"] = 4
    bypassed["nodes"].append({"id": 8, "type": "PreviewAny", "mode": 0})
    for source in (bypassed, NEW_SOURCE):
        await publishing(save(source))
        (await pack(save(source), object_info=KNOWN)).save(folder)
    assert form_of(site.bundle(first.id)["manifest"]) == form_of(read(folder / "manifest.json")) == MERGED


async def test_a_folder_withdraws_only_the_models_that_it_has_dropped(site, publishing, save, tmp_path):
    folder = await edited_folder(save, tmp_path)
    first = await publishing(folder, models={"loras/told.safetensors": "https://huggingface.co/a/b/resolve/main/t"})

    async def models():
        await publishing(folder)
        return [model["name"] for model in site.bundle(first.id)["manifest"]["deps"]["models"]]

    assert await models() == ["by-hand.pt", "told.safetensors"]
    with editing(folder / "manifest.json") as manifest:
        manifest["deps"]["models"] = []
    assert [await models(), await models()] == [["told.safetensors"]] * 2
