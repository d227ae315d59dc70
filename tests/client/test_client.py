import json

import pytest

from registry.client import App, InvalidApp, RegistryClient, RegistryError
from registry.client.download import fetch_own_latest
from tests.support import builders
from tests.support.builders import ADA, node
from tests.support.mock_server import add_worker_app, mock_server
from tests.support.site import ADMIN

pytestmark = pytest.mark.anyio


async def test_the_client_speaks_to_a_real_registry(site):
    bundle, sent = builders.bundle(nodes=builders.prompt() | {"_note": "x"}), []
    async with RegistryClient(site.url) as client:
        first = await client.publish(
            bundle, creator_key=ADA, creator_name="Ada", tags=["face"], progress=lambda *done: sent.append(done)
        )
        assert "_note" in first.warnings[0] and sent[-1][0] == sent[-1][1]
        await client.publish(builders.bundle(id=first.id, description="two"), creator_key=ADA, creator_name="Ada")
        await client.star(first.slug, "abcd")
        await client.ran(first.id)
        [card] = (await client.search("portrait", tag="face", output="images", handle="ada", node="KSampler")).apps
        assert (card.version, card.score, await client.starred(first.id, "abcd")) == (2, 4, True)
        assert (await client.search(model="none")).apps == []
        old = await client.download(f"{first.slug}@1")
        assert (old.sha256, old.bundle, old.version) == (first.sha256, bundle, 1)
        with pytest.raises(RegistryError, match="no version 7"):
            await client.download(f"{first.slug}@7")
        with pytest.raises(RegistryError, match="another creator") as refused:
            await client.publish(bundle, creator_key=builders.BOB)
        assert refused.value.status == 403


async def test_a_secret_never_leaves_the_machine():
    bundle = builders.bundle(nodes={"4": node("Llm", api_key="sk-" + builders.key("token"))})
    with mock_server() as server:
        async with RegistryClient(server.url) as client:
            with pytest.raises(InvalidApp, match='node 4, field "api_key"'):
                await client.publish(bundle, creator_key=ADA)
    assert server.seen == []


@pytest.mark.parametrize("ref", ["../admin", "a/b/c", "a/b?x=1", "name", ""])
async def test_a_ref_is_an_id_or_a_slug(ref):
    async with RegistryClient() as client:
        with pytest.raises(InvalidApp, match="not an app id or a slug"):
            await client.get(ref)


async def test_an_update_keeps_what_it_does_not_mention(site):
    bundle = builders.bundle()
    async with RegistryClient(site.url) as client:

        async def update(**said):
            await client.publish(bundle, creator_key=ADA, **said)
            [card] = await client.own_apps(ADA)
            return card.creator, card.nsfw, card.license

        assert await update() == ("anonymous", False, None)
        assert await update(creator_name="North", nsfw=True, license="MIT") == ("North", True, "MIT")
        await client.unpublish(bundle.manifest["id"], ADA)
        assert await update() == ("North", True, "MIT")
        assert await update(creator_name="South", nsfw=False) == ("South", False, "MIT")


@pytest.mark.parametrize("declared", [False, True])
async def test_an_update_under_a_moderators_mark_keeps_the_creators_own_flag(site, declared):
    bundle = builders.bundle()
    async with RegistryClient(site.url) as client:
        app_id = (await client.publish(bundle, creator_key=ADA, nsfw=declared)).id
        site.ok(f"/v1/admin/apps/{app_id}/nsfw", {"nsfw": True}, headers=ADMIN)
        await client.publish(bundle, creator_key=ADA)
        assert [(card.nsfw, card.marked_nsfw) for card in await client.own_apps(ADA)] == [(True, True)]
    site.ok(f"/v1/admin/apps/{app_id}/nsfw", {"nsfw": False}, headers=ADMIN)
    assert site.app(app_id)["nsfw"] is declared


@pytest.mark.parametrize("has_own_list", [False, True], ids=["worker", "first-release"])
async def test_a_registry_that_resets_what_is_unsaid_is_told_it_again(has_own_list):
    bundle, sent = builders.bundle(), []

    def accept(request):
        body = json.loads(request.body)
        sent.append((body["creator_name"], body["app"]["nsfw"]))
        request.reply({"ok": True, "id": body["app"]["id"], "slug": "ada/old-app", "version": 4})

    with mock_server({"/v1/apps": accept}) as server:
        card = add_worker_app(server, bundle.manifest["id"], bundle.prompt)
        card["nsfw"] = True
        if has_own_list:
            server.routes = {"/v1/apps": accept, "/v1/me/apps": {"apps": [{**card, "status": "unpublished"}]}}
        async with RegistryClient(server.url) as client:
            await client.publish(bundle, creator_key=ADA)
            await client.publish(bundle, creator_key=ADA, nsfw=False)
            await client.publish(builders.bundle(), creator_key=ADA)
    assert sent == [("Ada", True), ("Ada", False), ("anonymous", False)]


async def test_an_owner_gets_the_latest_version_in_any_state_but_removed(site):
    bundle = builders.bundle()
    async with RegistryClient(site.url) as client:

        async def latest():
            [card] = await client.own_apps(ADA)
            return await fetch_own_latest(client, card, ADA)

        app = await client.publish(bundle, creator_key=ADA, thumbnail=builders.picture())
        assert await latest() == await client.download(app.id)
        await client.unpublish(app.id, ADA)
        hidden = await latest()
        assert (hidden.bundle, hidden.sha256, hidden.version) == (bundle, app.sha256, 1)
        site.ok(f"/v1/admin/apps/{app.id}/takedown", {"reason": "Spam"}, headers=ADMIN)
        assert await latest() is None


def test_a_card_gives_its_form_and_needs_typed():
    known = {"nodeId": 6, "widget": "text", "label": "Prompt", "kind": "text"}
    needs = {"models": [{"name": "a.pth", "directory": "loras", "url": None}], "node_packs": [], "node_classes": []}
    card = App(id="1", slug="a/b", name="B", inputs=[known, {**known, "kind": "hologram"}], requirements=needs)
    assert [item.key for item in card.form.inputs] == ["6.text"] and len(card.inputs) == 2
    assert [(model.path, model.folder) for model in card.needs.models] == [("a.pth", "loras")]
