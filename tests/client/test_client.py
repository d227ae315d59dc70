import pytest

from registry.client import InvalidApp, RegistryClient, RegistryError
from tests.support import builders
from tests.support.builders import ADA, node
from tests.support.mock_server import mock_server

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
