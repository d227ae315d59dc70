"""A user's program, written against the release's public API and relying on its defaults. Never adapt it.

It needs an empty registry and a ComfyUI, named by the usual settings, and writes into the current folder.
"""

import asyncio
import json
import uuid
from contextlib import contextmanager
from pathlib import Path

from PIL import Image

from registry.client import (
    AppError,
    InvalidApp,
    NotAllowed,
    RegistryClient,
    RegistryError,
    creator_key,
    make_bundle,
    star_key,
)
from registry.local import AppStore, ComfyUI, Conflict, NotFound, find_update, install, missing, pack, run

PROMPT = {
    "1": {"class_type": "EmptyImage", "inputs": {"width": 8, "height": 6, "batch_size": 1, "color": 255}},
    "2": {"class_type": "SaveImage", "inputs": {"images": ["1", 0], "filename_prefix": f"program-{uuid.uuid4()}"}},
}
FORM = {"inputs": [{"nodeId": 1, "widget": "width", "label": "Width"}], "outputs": [{"nodeId": 2, "kind": "images"}]}


@contextmanager
def raises(kind, status=None):
    try:
        yield
    except kind as error:
        assert isinstance(error, AppError) and str(error)
        assert status is None or error.status == status
    else:
        raise AssertionError(f"no {kind.__name__}")


def swatch(app_id, description=""):
    manifest = {"id": app_id, "name": "Swatch", "description": description, "appMode": FORM}
    return make_bundle(manifest, PROMPT, {"nodes": []})


async def publish_and_find(client):
    bundle = swatch(str(uuid.uuid4()))
    assert type(bundle.manifest) is dict and json.loads(json.dumps(bundle.manifest))["hideWorkflow"] is False
    assert bundle.manifest["appMode"]["inputs"][0]["kind"] == "text" and bundle.warnings == []
    assert bundle.requirements["node_classes"] == ["EmptyImage", "SaveImage"]
    published = await client.publish(bundle, creator_key=creator_key(), tags=["colour"], license="MIT")
    assert (published.id, published.slug, published.version) == (bundle.manifest["id"], "anonymous/swatch", 1)
    await client.publish(swatch(str(uuid.uuid4())), creator_key=creator_key(), creator_name="Night", nsfw=True)

    page = await client.search()
    assert ([app.id for app in page.apps], page.next_cursor, page.corrected_query) == ([published.id], None, None)
    assert [app.nsfw for app in (await client.search("swatch", nsfw=True)).apps].count(True) == 1
    app = await client.get(published.slug)
    assert (app.creator, app.nsfw, app.has_thumbnail, app.sha256) == ("anonymous", False, False, published.sha256)
    assert (app.inputs[0]["label"], app.outputs[0]["kind"], app.requirements["models"]) == ("Width", "images", [])
    assert app.model_dump()["tags"] == ["colour"]
    with raises(RegistryError, 404):
        await client.get("nobody/nothing")
    with raises(NotAllowed):
        client.at(client.url + "/elsewhere")
    return app


async def install_and_run(client, comfyui, card):
    store = AppStore()
    app = await install(client, store, card.slug)
    assert (app.id, app.name, app.slug, app.version, app.registry) == (card.id, "Swatch", card.slug, 1, client.url)
    assert (app.path, app.disabled, app.thumbnail()) == (store.root / app.id, False, None)
    assert app.manifest["source"]["type"] == "registry" and app.bundle().prompt == PROMPT
    with raises(Conflict):
        await install(client, store, card.id)
    assert not any(missing(app.bundle().requirements, await comfyui.object_info()).values())
    assert missing(app.bundle().requirements, {})["node_classes"] == ["EmptyImage", "SaveImage"]

    dry = await run(app, {"Width": 3}, comfyui=comfyui, dry=True)
    assert (dry.prompt["1"]["inputs"]["width"], dry.values, dry.prompt_id) == (3, {"1.width": 3}, None)
    with raises(InvalidApp):
        await run(app, {"Depth": 3}, comfyui=comfyui)
    plain = await run(app, comfyui=comfyui)
    assert (plain.files, [(output.node_id, output.kind) for output in plain.outputs]) == ([], [("2", "image")])
    assert (await client.get(card.id)).runs == 1
    saved = await run(app, {"Width": 12}, comfyui=comfyui, out="cards")
    assert [Image.open(file).size for file in saved.files] == [(12, 6)]


async def update_and_manage(client, card):
    store, key = AppStore(), creator_key()
    assert await find_update(client, store.get("Swatch")) is None
    assert (await client.publish(swatch(card.id, "Bluer"), creator_key=key)).version == 2
    updated = await client.get(card.id)
    assert (updated.description, updated.tags, updated.license) == ("Bluer", ["colour"], "MIT")
    download = await find_update(client, store.get(card.slug))
    with raises(Conflict):
        store.install(download)
    assert store.install(download, upgrade=True).version == 2
    assert (await client.download(f"{card.slug}@1")).sha256 == card.sha256

    await client.yank(card.id, 2, key)
    assert [(version.version, version.yanked) for version in await client.versions(card.id)] == [(2, True), (1, False)]
    await client.star(card.slug, star_key())
    assert await client.starred(card.id, star_key())
    await client.unstar(card.id, star_key())
    await client.ran(card.id)
    await client.report(card.id)
    await client.unpublish(card.id, key)
    assert {app.id: app.status for app in await client.own_apps(key)}[card.id] == "unpublished"
    await client.restore(card.slug, key)
    await client.revoke_key(await client.add_key(uuid.uuid4().hex * 2, key), key)
    assert sorted(entry.revoked_at is None for entry in (await client.account(key)).keys) == [False, True]


async def pack_and_keep():
    Path("Plain Colour.json").write_text(json.dumps(PROMPT))
    packed = await pack("Plain Colour.json")
    manifest = packed.bundle.manifest
    assert (manifest["name"], manifest["hideWorkflow"], packed.thumbnail) == ("Plain Colour", True, None)
    packed.save("packed")
    assert (await pack("packed")).bundle.manifest["id"] == manifest["id"]
    store = AppStore()
    assert store.add(packed.bundle).registry is None and store.set_disabled("plain colour", True).disabled
    assert [app.name for app in store.apps()] == ["Plain Colour", "Swatch"]
    store.remove(manifest["id"])
    with raises(NotFound):
        store.get(manifest["id"])


async def main():
    async with RegistryClient() as client, ComfyUI() as comfyui:
        card = await publish_and_find(client)
        await install_and_run(client, comfyui, card)
        await update_and_manage(client, card)
    await pack_and_keep()
    print("All as released.")


if __name__ == "__main__":
    asyncio.run(main())
