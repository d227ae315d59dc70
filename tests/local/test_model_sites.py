"""What the model sites answer, well and badly, and what is made of it. They are all mocks on loopback."""

import asyncio
import gzip
import json
import os
import socket
import subprocess

import pytest

from registry.bundle.dependencies.deps import SiteFacts
from registry.bundle.dependencies.requirements import file_link
from registry.client import AppError, RegistryClient
from registry.client.addresses import is_public_or_proxied
from registry.local import publish
from registry.local.setup import download, lookup, remote_script, sites
from registry.local.setup.lookup import ModelLookup, Question
from registry.local.setup.plan import PlanItem
from tests.support.builders import node
from tests.support.mock_server import mock_server
from tests.support.model_site import digest, redirect, serve_file, serve_hub_file, weights

pytestmark = pytest.mark.anyio
NAME = "a.safetensors"
MODEL = weights(NAME, os.urandom(5000))
PATH = f"/org/repo/resolve/main/{NAME}"
LINK = f"https://huggingface.co{PATH}"


@pytest.fixture
def hub(monkeypatch):
    """One mock for both Hugging Face and Civitai."""
    monkeypatch.setattr(download, "_FIRST_PAUSE", 0)
    monkeypatch.delenv("COMFY_APPS_MODEL_LOOKUP")
    with mock_server() as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("CIVITAI_ENDPOINT", server.url)
        yield server


async def fetch(folder, name=NAME, link=LINK):
    await download.download(
        download.ModelDownload(sites.allowed_link(link), folder / name, None, None), lambda *_: None
    )
    return (folder / name).read_bytes()


async def ask(link, name=NAME, sha256=None):
    question = Question(sites.allowed_link(file_link(link)), name, sha256)
    return (await ModelLookup().ask([question])).get(question)


def without_length(raw):
    def answer(handler):
        handler.begin()
        handler.wfile.write(raw)

    return answer


def in_short_ranges(raw):
    def answer(handler):
        start = int(handler.headers.get("range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
        part = raw[start : start + 1000]
        handler.reply(part, 206, content_range=f"bytes {start}-{start + len(part) - 1}/{len(raw)}", etag='"one"')

    return answer


def compressed(raw):
    return lambda handler: handler.reply(gzip.compress(raw), content_encoding="gzip")


@pytest.mark.parametrize("name", [NAME, "a.gguf", "a.pth"])
async def test_a_model_without_a_digest_is_whole_or_not_kept(hub, tmp_path, name):
    raw = weights(name, os.urandom(5000))
    error = json.dumps({"error": "Нет доступа"}, ensure_ascii=False).encode()
    for route in (error, b"Unauthorized", b"", gzip.compress(raw), raw[:-1], without_length(raw[:-1]), raw[:20]):
        hub.routes[PATH] = route
        with pytest.raises(AppError):
            await fetch(tmp_path, name)
        assert not (tmp_path / name).exists()
    for serve in (without_length, in_short_ranges, compressed):
        hub.routes[PATH] = serve(raw)
        assert await fetch(tmp_path, name) == raw
        (tmp_path / name).unlink()


async def test_a_format_without_a_length_needs_one_from_its_site(hub, tmp_path):
    raw = b"\x08\x07\x12" + bytes(100)
    hub.routes[PATH] = without_length(raw)
    with pytest.raises(AppError, match="may not be all of it"):
        await fetch(tmp_path, "a.onnx")
    hub.routes[PATH] = raw
    assert await fetch(tmp_path, "a.onnx") == raw


@pytest.mark.parametrize(
    ("status", "headers", "cause"),
    [
        (404, {"x_error_code": "EntryNotFound"}, "no such file"),
        (404, {"x_error_code": "RevisionNotFound"}, "no such branch"),
        (401, {"x_error_code": "RepoNotFound"}, "gone or private"),
        (403, {"x_error_code": "GatedRepo"}, "accept its terms at https://huggingface.co/org/repo"),
        (401, {"x_error_message": "Invalid credentials in Authorization header"}, "does not accept your token"),
        (403, {"x_error_message": "Access to this resource is disabled."}, "is disabled"),
        (429, {"retry_after": "3000"}, "again in 51 minutes"),
    ],
)
async def test_a_refusal_says_its_cause_at_once(hub, tmp_path, status, headers, cause):
    hub.routes[PATH] = lambda handler: handler.reply(b"", status, **headers)
    with pytest.raises(AppError, match=cause):
        await fetch(tmp_path)
    assert len(hub.seen) == 1


async def test_a_rate_limit_is_waited_out(hub, tmp_path, monkeypatch):
    limits = [{"ratelimit": '"resolvers";r=0;t=55'}, {"retry_after": "7"}]
    hub.routes[PATH] = lambda handler: handler.reply(b"", 429, **limits.pop(0)) if limits else handler.reply(MODEL)
    pauses = []
    sleep, own_loop = asyncio.sleep, asyncio.get_running_loop()

    def skip_pause(seconds):
        if asyncio.get_running_loop() is not own_loop:  # a server that other tests share
            return sleep(seconds)
        pauses.append(seconds)
        return sleep(0)

    monkeypatch.setattr(asyncio, "sleep", skip_pause)
    assert await fetch(tmp_path) == MODEL
    assert list(filter(None, pauses)) == [55, 7]


async def test_the_token_of_hf_auth_login_is_used(hub, tmp_path, monkeypatch):
    monkeypatch.delenv("HF_TOKEN_PATH")
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    (tmp_path / "token").write_text("hf_saved\n")
    file = hub.routes[PATH] = hub.routes["/api/download/models/1"] = serve_file(MODEL)
    await fetch(tmp_path)
    await fetch(tmp_path, "b.safetensors", "https://civitai.com/api/download/models/1")
    monkeypatch.setenv("HF_TOKEN", "hf_set")
    await fetch(tmp_path, "c.safetensors")
    assert [headers["authorization"] for headers in file.asked] == ["Bearer hf_saved", None, "Bearer hf_set"]


async def test_a_name_with_a_proxys_address_goes_through_the_proxy(hub, tmp_path, monkeypatch):
    resolve = socket.getaddrinfo
    names = {"cdn.example": "198.18.0.7"}
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *rest: resolve(names.get(host, host), *rest))
    hub.routes[PATH] = redirect("https://cdn.example/a")
    with mock_server() as proxy:
        tunnels = []
        refuse = lambda handler: tunnels.append(handler.path) or handler.reply(b"", 502)  # noqa: E731
        monkeypatch.setattr(proxy.RequestHandlerClass, "do_CONNECT", refuse, raising=False)
        monkeypatch.setenv("HTTPS_PROXY", proxy.url)
        with pytest.raises(AppError, match="502"):
            await fetch(tmp_path)
    assert set(tunnels) == {"cdn.example:443"}
    assert not is_public_or_proxied("198.18.0.7", "198.18.0.7")
    assert not is_public_or_proxied("cdn.example", "192.168.0.7")


def test_the_script_for_another_machine_keeps_the_rules_of_a_download(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_mine")
    with mock_server({"/a": serve_file(MODEL, cut_after=2000)}) as cdn, mock_server() as private:
        monkeypatch.setenv("COMFY_APPS_MODEL_HOSTS", cdn.url)
        routes = {
            "resumed": redirect(f"{cdn.url}/a"),
            "whole": serve_file(MODEL),
            "error": {"error": "sign in"},
            "plain": redirect(f"{private.url}/a"),
            "private": redirect(f"https://localhost:{private.server_port}/a"),
        }
        items = []
        for name, route in routes.items():
            hub.routes[f"/{name}"] = route
            link = sites.allowed_link(f"https://huggingface.co/{name}")
            path = str(tmp_path / "pod" / f"{name}.safetensors")
            sha256 = digest(MODEL) if name == "resumed" else None
            items.append(PlanItem("model", name, "missing", sha256=sha256, path=path, _from=(link,)))
        script = remote_script.write(items)
        result = subprocess.run(["sh"], input=script, text=True, capture_output=True)
    assert result.returncode == 1 and "hf_mine" not in script
    assert all(cause in result.stderr for cause in ("not a model", "not plain HTTPS", "a private address"))
    kept = {path.stem: path.read_bytes() for path in (tmp_path / "pod").iterdir()}
    assert kept == {"resumed": MODEL, "whole": MODEL}
    assert routes["whole"].asked[0]["authorization"] == "Bearer hf_mine"
    assert {headers["authorization"] for headers in cdn.routes["/a"].asked} == {None}


async def test_hugging_face_tells_the_digest_the_size_and_the_licence(hub):
    hub.routes[PATH] = serve_hub_file(MODEL)
    assert (await ask(LINK)).facts == SiteFacts(digest(MODEL), len(MODEL))
    assert "/cdn" not in hub.seen
    hub.routes[PATH] = lambda handler: handler.reply(b"", 401, x_error_code="GatedRepo")
    hub.routes["/api/models/org/repo"] = {"gated": "auto", "cardData": {"license": "other", "license_name": "flux-1"}}
    assert (await ask(LINK)).facts == SiteFacts(license="flux-1", gated=True)
    hub.routes[PATH] = lambda handler: handler.reply(b"", 302, x_linked_etag=f'"{"a" * 40}"', location="/cdn")
    hub.routes["/api/models/org/repo"] = {"cardData": {"license": {"junk": 1}}}
    assert (await ask(LINK)).facts == SiteFacts()


def civitai_file(name, query, fp, primary=False):
    return {
        "name": name,
        "type": "Model",
        "primary": primary,
        "sizeKB": 5001 / 1024,
        "metadata": {"fp": fp},
        "hashes": {"SHA256": digest(query.encode()).upper()},
        "downloadUrl": f"https://civitai.com/api/download/models/{query}",
    }


@pytest.mark.parametrize(
    ("link", "name", "pinned", "chosen"),
    [
        ("https://civitai.com/models/1/a-title", "old.safetensors", False, "7"),
        ("https://civitai.com/api/v1/models/1", "renamed.safetensors", True, "8?fp=fp32"),
        ("https://civitai.com/models/1", "renamed.safetensors", False, None),
        ("https://www.civitai.com/models/1?modelVersionId=8", "vae.safetensors", False, "8?type=VAE"),
        ("https://civitai.com/api/v1/model-versions/8", "renamed.safetensors", False, "8"),
        ("https://www.civitai.com/api/download/models/8?fp=fp32", NAME, False, "8?fp=fp32"),
    ],
)
async def test_civitais_file_is_chosen_by_digest_or_name(hub, link, name, pinned, chosen):
    files = [civitai_file(NAME, "8?fp=fp32", "fp32"), civitai_file(NAME, "8", "fp16", primary=True)]
    version = {"modelId": 1, "files": [*files, civitai_file("vae.safetensors", "8?type=VAE", "fp16")]}
    versions = [version, {"files": [civitai_file("old.safetensors", "7", "fp16", primary=True)]}]
    hub.routes["/api/v1/model-versions/8"] = version
    hub.routes["/api/v1/models/1"] = {
        "modelVersions": versions,
        "allowCommercialUse": ["Image"],
        "allowNoCredit": False,
    }
    answer = await ask(link, name, digest(chosen.encode()) if pinned else None)
    if chosen is None:
        assert answer.link.is_page
        return
    assert answer.link.url == f"{hub.url}/api/download/models/{chosen}"
    assert answer.facts == SiteFacts(digest(chosen.encode()), 5001, "commercial use: Image; credit required")


async def test_a_silent_site_is_given_up_for_the_rest_of_a_collection(hub, monkeypatch):
    monkeypatch.setattr(lookup, "_APP_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{silent.getsockname()[1]}")
        asked = []
        ask_site = lookup._ask_site
        monkeypatch.setattr(lookup, "_ask_site", lambda question: asked.append(question) or ask_site(question))
        model_lookup = ModelLookup()
        for number in range(5):
            assert await model_lookup.ask([Question(sites.allowed_link(f"{LINK}?{number}"), NAME, None)]) == {}
    assert len(asked) == 2


async def test_a_publish_pins_what_the_site_says_and_a_site_is_no_reason_for_a_version(hub, site, tmp_path):
    source = tmp_path / "app.json"
    source.write_text(json.dumps({"1": node("CheckpointLoaderSimple", ckpt_name=NAME)}))
    about = {"gated": "manual", "cardData": {"license": "<b>mit"}}
    up = {PATH: serve_hub_file(MODEL), "/api/models/org/repo": about}
    down = {PATH: lambda handler: handler.reply(b"", 503)}

    async def published(routes, **options):
        hub.routes = routes
        async with RegistryClient(site.url) as client:
            result = await publish(client, source, creator_name="Ada", **options)
        [model] = site.app(result.id)["requirements"]["models"]
        return result, (result.version, model["sha256"], model["size"], model["license"], model.get("gated", False))

    unknown = (None, None, None, False)
    known = (digest(MODEL), len(MODEL), "<b>mit", True)
    result, state = await published(down, models={NAME: LINK})
    assert state == (1, *unknown) and "No answer came" in str(result.warnings)
    assert (await published(up))[1] == (1, *unknown)
    assert (await published(up, description="Two"))[1] == (2, *known)
    assert (await published(down))[1] == (2, *known)
    assert (await published(up))[1] == (2, *known)
    result, state = await published(down, description="Three")
    assert state == (3, *known) and not result.gaps
    for page in (f"/apps/{result.slug}", f"/models/{NAME}"):
        assert "Licence: <bdi>&lt;b&gt;mit</bdi>" in site.get(page).text and "Gated" in site.get(page).text

    result, state = await published({PATH: serve_hub_file(b"new")}, description="Four")
    assert state[:3] == (4, digest(b"new"), 3) and "another file than before" in str(result.warnings)
    assert (await published(down, models={NAME: f"{LINK}?other"}))[1] == (5, *unknown)
