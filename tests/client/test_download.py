import gzip
import json
import time
import tracemalloc
import uuid
import zlib

import pytest

from registry.client import AppError, NotAllowed, RegistryClient, RegistryError, download, transport
from registry.local import AppStore, install
from tests.support.builders import node, picture, prompt
from tests.support.mock_server import add_worker_app, mock_server

pytestmark = pytest.mark.anyio
APP = str(uuid.UUID(int=7))
BUNDLE, THUMBNAIL = f"/v1/apps/{APP}/bundle", f"/v1/apps/{APP}/thumbnail"


@pytest.fixture
def worker():
    with mock_server() as server:
        server.card = add_worker_app(server, APP, prompt())
        yield server


@pytest.fixture
def store(tmp_path):
    return AppStore(tmp_path / "apps")


async def installed(worker, store, ref=APP):
    async with RegistryClient(worker.url) as client:
        return await install(client, store, ref)


async def refusal(worker, store, ref=APP):
    with pytest.raises(AppError) as caught:
        await installed(worker, store, ref)
    assert not store.root.exists()
    return str(caught.value)


async def test_the_worker_works_without_digest_or_thumbnail_and_its_subgraph_ids_are_mended(worker, store):
    add_worker_app(worker, APP, {"5:2": node("A"), "4": node("B", image=["5:2", 0])})
    app = await installed(worker, store, "ada/old-app@3")
    assert (app.id, app.version, app.thumbnail()) == (APP, 3, None)
    assert all(map(str.isdigit, json.loads((app.path / "prompt.json").read_text())))


async def test_an_older_version_from_the_worker_is_an_error(worker, store):
    assert "only the latest" in await refusal(worker, store, f"{APP}@2")


async def test_the_cards_version_is_asked_for_and_its_digest_checked(worker, store):
    worker.card["sha256"] = "0" * 64
    assert "digest" in await refusal(worker, store)
    assert worker.seen[-1] == f"{BUNDLE}?version=3"


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
@pytest.mark.parametrize("path", [f"/v1/apps/{APP}", BUNDLE])
async def test_no_redirect_is_followed(worker, store, status, path):
    worker.routes["/elsewhere"] = worker.routes[path]
    worker.routes[path] = lambda h: h.reply(b"", status, location="/elsewhere")
    assert "redirect" in await refusal(worker, store)
    assert "/elsewhere" not in worker.seen


def send_bomb(handler):
    packer = zlib.compressobj(1, wbits=31)
    handler.reply(b"".join(packer.compress(bytes(2**20)) for _ in range(200)) + packer.flush(), content_encoding="gzip")


def stream(handler, chunk, count, pause=0.0, **headers):
    handler.begin(**headers)
    for _ in range(count):
        handler.wfile.write(chunk)
        time.sleep(pause)


@pytest.mark.parametrize(
    "reply",
    [
        lambda h: h.begin(content_length=16 * 2**20 + 1),
        lambda h: stream(h, b" " * 2**20, 40),
        send_bomb,
    ],
    ids=["declared", "counted", "inflated"],
)
async def test_a_bundle_stops_at_16_mib(worker, store, reply):
    worker.routes[BUNDLE] = reply
    tracemalloc.start()
    try:
        assert "larger than 16 MiB" in await refusal(worker, store)
        assert tracemalloc.get_traced_memory()[1] < 64 * 2**20
    finally:
        tracemalloc.stop()


async def test_a_trickle_stops_at_the_total_deadline(worker, store, monkeypatch):
    assert transport.REQUEST_SECONDS == 30
    monkeypatch.setattr(download, "DOWNLOAD_SECONDS", 0.5)
    worker.routes[BUNDLE] = lambda h: stream(h, b" ", 400, pause=0.05)
    assert "took more than 0.5 s" in await refusal(worker, store)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (lambda h: stream(h, b"{", 1, content_length=99), "cannot reach"),
        (lambda h: h.reply(gzip.compress(b"{}" * 99)[:-9], content_encoding="gzip"), "cut off"),
        (lambda h: h.reply(b"x", content_encoding="br"), "encoding"),
        (lambda h: h.reply({"error": "no\x1b[2J way"}, 403), "no[2J way"),
        (b"<html>", "not valid JSON"),
        ({"format": 2}, "upgrade"),
        ({"manifest": {"id": "../../x", "name": "n"}}, "UUID"),
        ({"manifest": {"id": str(uuid.UUID(int=8)), "name": "n", "hideWorkflow": True}, "prompt": prompt()}, "another"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_broken_reply_is_a_sentence_and_leaves_nothing(worker, store, reply, cause):
    worker.routes[BUNDLE] = reply
    assert cause in await refusal(worker, store)


@pytest.mark.parametrize(
    "reply",
    [b"<svg/>", picture() + bytes(5 * 2**20), lambda h: h.reply(b"", 302, location="/x"), lambda h: h.reply(b"", 500)],
    ids=["no-image", "too-large", "redirect", "error"],
)
async def test_an_unusable_thumbnail_is_no_failure(worker, store, reply):
    worker.routes[THUMBNAIL] = reply
    assert (await installed(worker, store)).thumbnail() is None
    assert "/x" not in worker.seen


async def test_the_allowlist_compares_parsed_addresses(monkeypatch):
    """`at` only makes a client, so nothing here is looked up or contacted."""
    monkeypatch.setenv("COMFYUI_MCP_REGISTRY_URLS", " https://staging.example/reg/ ,, http://[::1]:9")
    client = RegistryClient("https://own.example")
    for url in ("HTTPS://Own.Example:443/", "https://staging.example/reg", "http://[::1]:9"):
        assert client.at(url).url == url.lower().replace(":443/", "")
    assert client.at("https://cmcp-apps-registry.artokun.workers.dev")
    for url in (
        *("http://own.example", "https://own.example:444", "https://own.example.evil.example", "https://own.example/x"),
        *(
            "https://own.example@evil.example",
            "https://evil.example@own.example",
            "https://own.example?x",
            "own.example",
        ),
        *(
            "https://staging.example",
            "https://staging.example/registry",
            "https://staging.example/reg/../x",
            "file:///",
        ),
        *("https://evil.example#https://own.example", "https://own.example\\@evil.example", "", "http://[::1"),
    ):
        with pytest.raises(NotAllowed):
            client.at(url)


async def test_an_unreachable_registry_is_named():
    async with RegistryClient() as client:
        with pytest.raises(RegistryError, match=f"cannot reach the registry at {client.url}"):
            await client.search()
