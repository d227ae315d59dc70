"""Finding a ComfyUI, and getting past the proxy of a rented machine."""

import asyncio
import os
from contextlib import ExitStack

import pytest

from registry.comfyui import address
from registry.local import ComfyUI, ComfyUIError
from tests.support.builders import picture
from tests.support.mock_server import mock_server
from tests.support.processes import as_json, comfy_apps, failure, free_port, running
from tests.support.site import wait_until

TOKEN = "s3cret-token"
# One takes either kind of token but redirects to drop it from the address, and the other takes it only there.
CADDYFILE = """{{
  admin off
  persist_config off
}}
:{header_port} {{
  bind 127.0.0.1
  @allowed {{
    header Authorization "Bearer {token}"
    not query token=*
  }}
  handle @allowed {{
    reverse_proxy {target}
  }}
  handle {{
    redir * /login 302
  }}
}}
:{query_port} {{
  bind 127.0.0.1
  @allowed query token={token}
  handle @allowed {{
    reverse_proxy {target}
  }}
  handle {{
    respond 401
  }}
}}
"""


def definitions_at(url=None):
    async def ask():
        async with ComfyUI(url) as comfyui:
            return await comfyui.object_info()

    return asyncio.run(ask())


@pytest.mark.comfyui
@pytest.mark.parametrize("comfy_server", ["real"], indirect=True)
def test_a_run_goes_through_a_real_proxy_that_wants_a_token(comfy, tmp_path):
    ports = {"header_port": free_port(), "query_port": free_port()}
    (tmp_path / "Caddyfile").write_text(CADDYFILE.format(token=TOKEN, target=comfy.url, **ports))
    by_header, by_query = (f"http://127.0.0.1:{port}" for port in ports.values())
    (photo := tmp_path / "photo.png").write_bytes(picture())
    comfy.add_inverter()

    async def first_event(url):
        async with ComfyUI(url) as comfyui:
            return await anext(comfyui._events("listener"), None) if await comfyui.object_info(["LoadImage"]) else None

    with running(["caddy", "run", "--config", tmp_path / "Caddyfile"], tmp_path / "log", env=os.environ):
        wait_until(lambda: "serving initial configuration" in (tmp_path / "log").read_text())
        for number, url in enumerate((by_header, by_query)):
            run = ["run", "Inverter", "--set", f"picture={photo}", "--out", tmp_path / str(number), "--comfyui"]
            assert "wants a sign-in: set COMFYUI_TOKEN" in failure(*run, url)
            assert "refused the token" in failure(*run, f"{url}/?token=wrong")
            comfy_apps(*run, url, env={"COMFYUI_TOKEN": TOKEN})
            said = comfy_apps(*run, f"{url}/?token={TOKEN}#workflow-id")
            assert len(list((tmp_path / str(number)).glob("*.png"))) == 2
            assert TOKEN not in said.stdout + said.stderr
            assert asyncio.run(first_event(f"{url}?token={TOKEN}"))["type"] == "status"
    assert len(as_json("history")["runs"]) == 4
    assert not [path for path in comfy.store.root.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()]


def test_the_token_goes_only_to_the_comfyui_that_it_is_for(monkeypatch):
    def echo(handler):
        handler.reply({"authorization": handler.headers.get("authorization"), "path": handler.path})

    with mock_server({"/object_info": echo}) as own, mock_server({"/object_info": echo}) as other:
        monkeypatch.setenv("COMFYUI_URL", own.url + "/")
        monkeypatch.setenv("COMFYUI_TOKEN", TOKEN)
        assert (
            definitions_at() == definitions_at(own.url) == {"authorization": f"Bearer {TOKEN}", "path": "/object_info"}
        )
        assert definitions_at(other.url) == {"authorization": None, "path": "/object_info"}
        with_password = own.url.replace("//", "//ada:p%40ss@")
        assert definitions_at(with_password) == {
            "authorization": "Basic YWRhOnBAc3M=",
            "path": f"/object_info?token={TOKEN}",
        }


def test_a_redirect_to_https_names_the_address_to_use():
    with mock_server() as server:
        secure = server.url.replace("http", "https")
        server.routes["/object_info"] = lambda handler: handler.reply(b"", 308, location=f"{secure}/object_info")
        with pytest.raises(ComfyUIError, match=f"use {secure} as"):
            definitions_at(server.url)


@pytest.mark.parametrize(
    ("usual_is_up", "on_desktops_port", "chosen"),
    [
        (False, {"system": {"comfyui_version": "0.30.0"}}, "desktop"),
        (True, {"system": {"comfyui_version": "0.30.0"}}, "usual"),
        (False, b"<h1>Somebody's web project</h1>", "usual"),
        (False, {"system": "ok"}, "usual"),
    ],
)
def test_desktop_is_found_when_nothing_is_on_the_usual_port(monkeypatch, usual_is_up, on_desktops_port, chosen):
    with ExitStack() as stack:
        urls = {"desktop": stack.enter_context(mock_server({"/system_stats": on_desktops_port})).url}
        urls["usual"] = stack.enter_context(mock_server()).url if usual_is_up else os.environ["COMFYUI_URL"]
        monkeypatch.setattr(address, "USUAL_URL", urls["usual"])
        monkeypatch.setattr(address, "DESKTOP_URL", urls["desktop"])
        monkeypatch.delenv("COMFYUI_URL")
        assert ComfyUI().url == urls[chosen]
