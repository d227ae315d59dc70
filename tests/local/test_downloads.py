"""One model's download, from sites on loopback."""

import asyncio
import os
import resource
import subprocess
import sys

import pytest

from registry.client import AppError
from registry.comfyui.folders import Folders
from registry.local.setup import download, sites
from registry.local.setup.model_items import place_for
from tests.support.mock_server import mock_server
from tests.support.model_site import digest, redirect, serve_file, weights

pytestmark = pytest.mark.anyio
MODEL = weights("a.safetensors", os.urandom(299_922))
OTHER = weights("a.safetensors", os.urandom(299_922))
DIGEST = digest(MODEL)


@pytest.fixture
def host(monkeypatch):
    monkeypatch.setattr(download, "_FIRST_PAUSE", 0)
    with mock_server() as server:
        monkeypatch.setenv("COMFY_APPS_MODEL_HOSTS", server.url)
        yield server


@pytest.fixture
def target(tmp_path):
    return tmp_path / "models/sub/a.safetensors"


async def fetch(url, target, sha256=DIGEST, size=None, progress=lambda *_: None):
    await download.download(download.ModelDownload(sites.allowed_link(url), target, sha256, size), progress)
    assert [path.name for path in target.parent.iterdir()] == [target.name]
    return target.read_bytes()


@pytest.mark.parametrize("sha256", [DIGEST, None], ids=["pinned", "unpinned"])
async def test_a_connection_that_is_cut_again_and_again_goes_on_where_it_was(host, target, sha256):
    file = host.routes["/a"] = serve_file(MODEL, cut_after=50_000)
    assert await fetch(f"{host.url}/a", target, sha256) == MODEL
    assert [headers["range"] for headers in file.asked] == [None, *(f"bytes={n}0000-" for n in (5, 10, 15, 20, 25))]


async def test_a_later_setup_resumes_but_not_into_a_file_that_has_changed(host, target):
    for etag, served, wanted in (('"one"', MODEL, "bytes=1000-"), ('"two"', OTHER, "bytes=1000-")):
        host.routes["/a"] = serve_file(MODEL, cut_after=1000, ranges=False)
        with pytest.raises(AppError, match="run setup again"):
            await fetch(f"{host.url}/a", target, None)
        assert not target.exists()
        file = host.routes["/a"] = serve_file(served, etag=etag)
        assert (await fetch(f"{host.url}/a", target, None), file.asked[0]["range"]) == (served, wanted)
        target.unlink()


async def test_cancelling_keeps_what_has_come(host, target):
    host.routes["/a"] = file = serve_file(MODEL)
    task = asyncio.create_task(fetch(f"{host.url}/a", target, progress=lambda *_: task.cancel()))
    await asyncio.wait([task])
    assert task.cancelled() and not target.exists()
    assert await fetch(f"{host.url}/a", target) == MODEL
    assert all(headers["range"] for headers in file.asked[1:])


@pytest.mark.parametrize(
    ("served", "known", "cause"),
    [
        (MODEL[::-1], {}, "does not match its SHA-256"),
        (MODEL + b"x", {"size": len(MODEL)}, "needs one of 300,000"),
        (b"<!DOCTYPE html>Sign in", {"sha256": None}, "not a model"),
        (b"version https://git-lfs.github.com/spec/v1", {"sha256": None}, "not a model"),
    ],
    ids=range(4),
)
async def test_wrong_bytes_never_appear(host, target, served, known, cause):
    host.routes["/a"] = serve_file(served)
    with pytest.raises(AppError, match=cause):
        await fetch(f"{host.url}/a", target, **known)
    assert not any(path.stat().st_size for path in target.parent.iterdir())


async def test_a_file_that_appears_meanwhile_is_not_overwritten(host, target):
    host.routes["/a"] = serve_file(MODEL)
    with pytest.raises(AppError, match="left as it is"):
        await fetch(f"{host.url}/a", target, progress=lambda *_: target.write_bytes(b"mine"))
    assert target.read_bytes() == b"mine"


async def test_a_full_disk_is_named_and_the_download_goes_on_later(host, target):
    host.routes["/a"] = file = serve_file(MODEL)
    program = (
        "import asyncio, pathlib, sys; from registry.local.setup import download as d, sites;"
        "model = d.ModelDownload(sites.allowed_link(sys.argv[1]), pathlib.Path(sys.argv[2]), sys.argv[3], None);"
        "asyncio.run(d.download(model, lambda *_: None))"
    )
    stopped = subprocess.run(
        [sys.executable, "-B", "-c", program, f"{host.url}/a", target, digest(MODEL)],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
        capture_output=True,
    )
    assert b"the disk is full" in stopped.stderr and not target.exists()
    assert (await fetch(f"{host.url}/a", target), file.asked[-1]["range"]) == (MODEL, "bytes=100000-")


async def test_a_token_goes_to_its_site_alone_and_a_gated_model_says_where_its_terms_are(host, target, monkeypatch):
    link, path = "https://huggingface.co/org/repo/resolve/main/a.safetensors", "/org/repo/resolve/main/a.safetensors"
    with mock_server() as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.delenv("HF_TOKEN", raising=False)
        monkeypatch.setenv("CIVITAI_API_TOKEN", "for-another-site")
        on_cdn = host.routes["/a"] = serve_file(MODEL)
        hub.routes[path] = lambda handler: (
            redirect(f"{host.url}/a")(handler)
            if handler.headers["authorization"] == "Bearer hf_mine"
            else handler.reply(b"", 401)
        )
        with pytest.raises(AppError, match=r"terms at https://huggingface.co/org/repo, then set HF_TOKEN"):
            await fetch(link, target)
        monkeypatch.setenv("HF_TOKEN", "hf_mine")
        assert (await fetch(link, target), on_cdn.asked[0]["authorization"]) == (MODEL, None)


@pytest.mark.parametrize(("scheme", "cause"), [("http", "not plain HTTPS"), ("https", "private address")])
async def test_a_redirect_never_leads_to_a_private_address(host, target, scheme, cause):
    with mock_server() as private:
        host.routes["/a"] = redirect(f"{scheme}://localhost:{private.server_port}/a")
        with pytest.raises(AppError, match=cause):
            await fetch(f"{host.url}/a", target)
        assert private.seen == []


def test_only_known_sites_are_allowed():
    refused = ["http://huggingface.co/a", "https://huggingface.co.example/a", "https://huggingface.co:8443/a"]
    refused += [
        "https://huggingface.co@example.com/a",
        "https://me:key@github.com/a",
        "ftp://github.com/a",
        "https://[",
    ]
    assert list(filter(sites.allowed_link, refused)) == []
    assert all(sites.allowed_link(f"https://{site}/a") for site in ("civitai.com", "www.modelscope.cn", "github.com"))


@pytest.mark.parametrize(
    "name", ["../a.pt", "/a.pt", "C:\\a.pt", "x\\..\\..\\a.pt", "a.py", "a.pt:b.pt", "CON.pt", "a\n.pt", "in/a.pt"]
)
def test_a_hostile_name_has_no_place(tmp_path, name):
    for folder in ("loras", "packs"):
        (tmp_path / folder).mkdir()
    (tmp_path / "loras/in").symlink_to(tmp_path / "packs")
    places = Folders({"loras": [str(tmp_path / "loras")], "custom_nodes": [str(tmp_path / "packs")]}, is_here=True)
    assert place_for(places, "loras", "xl\\猫.pt") == f"{tmp_path}/loras/xl/猫.pt"
    assert [places.named(folder) for folder in ("custom_nodes", "../loras", "models/loras")] == [None, None, "loras"]
    with pytest.raises(AppError):
        place_for(places, "loras", name)
