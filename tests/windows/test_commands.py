"""The command line on Windows, against a registry and a real ComfyUI."""

import json
import socket

import pytest
from mcp import Client, StdioServerParameters

from registry.local import AppStore
from tests.support import builders
from tests.support.builders import node, opened, picture
from tests.support.comfyui import painter
from tests.windows.wine import COMMAND, SCRIPT, on_linux, on_windows

pytestmark = pytest.mark.windows


def with_field(name, prompt, widget):
    form = {"inputs": [{"nodeId": 1, "widget": widget, "label": "поле"}]}
    return builders.bundle(name, nodes=prompt, appMode=form)


def inverter():
    prompt = {"1": node("LoadImage", image="absent.png"), "2": node("ImageInvert", image=["1", 0])}
    return with_field("Inverter", prompt | {"3": node("SaveImage", images=["2", 0], filename_prefix="a:b?")}, "image")


def test_a_pipe_gets_utf_8(windows, registry):
    registry.publish("Портрет 猫")
    assert windows.python("-c", "import sys; print(sys.stdout.encoding)").stdout == "cp1252\n"
    assert "Портрет 猫" in windows.run("search", "портрет").stdout
    assert "Щука" in windows.failure("run", "Щука")


def test_arguments_arrive_as_typed(windows, comfy):
    prompt = {"1": node("StringConcatenate", string_a="", string_b="", delimiter="")}
    AppStore(windows.apps).add(with_field("Echo", prompt | {"2": node("PreviewAny", source=["1", 0])}, "string_b"))
    text = 'цена $$5, %PATH% and "*"\nagain'
    [output] = windows.json("run", "Echo", "--set", f"поле={text}")["outputs"]
    assert (windows.home / on_linux(output["path"])).read_bytes() == text.encode()


@pytest.mark.parametrize("command", [["serve"], ["admin", "verify"]], ids=" ".join)
def test_the_servers_commands_say_what_they_need(windows, command):
    assert "needs Linux" in windows.failure(*command)


def test_from_an_output_to_a_published_app_and_back(windows, comfy):
    (windows.home / "граф.json").write_text(json.dumps(painter()))
    windows.run("pack", "граф.json", "--name", 'CON: "a/b"?', "--out", "моя папка")
    [output] = windows.json("run", "моя папка")["outputs"]
    published = windows.json("publish", output["path"], "--name", "NUL", "--creator", "AUX")
    assert published["slug"] == "aux/nul"
    assert "add --yes" in windows.failure("install", "aux/nul")
    windows.run("install", "aux/nul", "--yes")
    assert windows.json("publish", output["path"], "--name", "NUL", "--description", "Новое")["version"] == 2
    assert [app["name"] for app in windows.json("list")["apps"]] == ["NUL"]


def test_an_upload_and_an_output_whose_name_windows_forbids(windows, comfy):
    AppStore(windows.apps).add(inverter())
    (source := windows.home / "кот 1.png").write_bytes(picture(colour="red"))
    [output] = windows.json("run", "Inverter", "--set", f"поле={on_windows(source)}")["outputs"]
    assert (comfy.base / "input/кот 1.png").read_bytes() == source.read_bytes()
    assert output["filename"].startswith("a:b?") and output["path"].startswith("outputs\\a_b_")
    assert opened((windows.home / on_linux(output["path"])).read_bytes()).getpixel((0, 0)) == (0, 255, 255)


@pytest.mark.anyio
async def test_mcp_over_standard_input_and_output(windows, comfy):
    app = inverter()
    app_id = comfy.site.publish("Негатив", prompt=app.prompt, app_mode=app.manifest["appMode"])["id"]
    (source := windows.home / "пёс.png").write_bytes(picture(colour="blue"))
    arguments = ["run", *COMMAND, "mcp"]
    server = StdioServerParameters(command=SCRIPT, args=arguments, env=windows.environment(), cwd=windows.home)
    async with Client(server) as client:

        async def call(tool, /, **arguments):
            result = await client.call_tool(tool, arguments)
            assert not result.is_error, result.content[0].text
            return result.structured_content

        await call("apps", action="import", registry_url=comfy.site.url, app_id=app_id)
        uploaded = await call("upload_image", source=on_windows(source))
        result = await call("run_template", name="Негатив", params={"поле": uploaded["name"]})
    [output] = result["outputs"].values()
    assert opened(comfy.http.get(output["media"][0]["url"]).content).getpixel((0, 0)) == (255, 255, 0)
    assert (uploaded["name"], AppStore(windows.apps).get(app_id).name) == ("пёс.png", "Негатив")


def test_a_port_that_is_in_use_is_refused(windows):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot listen" in windows.failure("mcp", "--http", "--port", taken.getsockname()[1])
