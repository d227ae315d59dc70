"""Each guide's walk-through runs as its page has it, in a real shell. Only the addresses are replaced."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from mcp import Client, StdioServerParameters

from registry.services.operations import demo
from tests.support.builders import BOB, node, opened, picture
from tests.support.comfyui import saved_workflow
from tests.support.mock_server import mock_server
from tests.support.model_site import serve_file
from tests.support.processes import as_json, free_port
from tests.support.shared import ROOT

pytestmark = pytest.mark.parametrize("comfy_server", ["stand-in"], indirect=True)

INSTALL_LINE = "curl -fsSL https://apps.example.com/install.sh | sh"  # test_packaging.py runs it


class Reader:
    """A Reader follows a page in an empty folder, with a registry and a ComfyUI of its own."""

    def __init__(self, folder, addresses):
        self.folder = folder
        self.addresses = addresses

    def blocks(self, page, language, section="## Walk-through"):
        text = (ROOT / page).read_text().partition(f"{section}\n")[2].partition("\n## ")[0]
        blocks = re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
        assert blocks
        address = "|".join(map(re.escape, self.addresses))
        return [re.sub(address, lambda match: self.addresses[match[0]], block) for block in blocks]

    def type(self, *blocks):
        """Run the blocks in one shell, which stops at the first failure, and return what they printed."""
        log = self.folder / "shell.log"
        script = "".join(blocks) + "wait\n"
        with log.open("wb") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            command = ["bash", "-e", "-o", "pipefail", "-c", script]
            shell = subprocess.Popen(command, cwd=self.folder, start_new_session=True, **streams)
        try:
            status = shell.wait(300)
        finally:
            with suppress(ProcessLookupError):  # a failure may leave a server in the background
                os.killpg(shell.pid, signal.SIGTERM)
        assert status == 0, log.read_text()
        return log.read_text()

    def pictures(self, folder):
        """Return the size and the colour of each picture in a folder."""
        images = [opened(path.read_bytes()) for path in (self.folder / folder).glob("*.png")]
        return sorted((image.size, image.getpixel((0, 0))) for image in images)


@pytest.fixture
def reader(comfy, site, open_folder, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("COMFY_APPS_REGISTRY", site.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return Reader(open_folder, {"http://127.0.0.1:8100": site.url, "http://127.0.0.1:8188": comfy.url})


def output_of(prompt):
    return picture(text={"prompt": json.dumps(prompt)})


def test_using_apps(reader, site):
    site.call(demo.add_demo_apps)
    printed = reader.type(*reader.blocks("docs/using-apps.md", "sh"))
    assert "examples/colour-card" in printed
    assert reader.pictures("cards") == [((256, 512), (255, 136, 0))]
    assert [size for size, _ in reader.pictures("sizes")] == [(64, 512), (128, 512)]
    assert [run["state"] for run in as_json("history")["runs"]] == ["done"] * 3


def test_making_apps(reader, site, comfy, monkeypatch):
    weights = b"weights" * 300
    model = comfy.base / "models/checkpoints/dusk.safetensors"
    model.write_bytes(weights)
    photo = comfy.base / "input/hills.png"
    photo.write_bytes(picture(colour="blue"))
    prompt = {
        "1": node("LoadImage", image=photo.name),
        "2": node("ImageInvert", image=["1", 0]),
        "3": node("SaveImage", images=["2", 0], filename_prefix="evening"),
        "4": node("ModelName", ckpt_name=model.name),
        "5": node("PreviewAny", source=["4", 0]),
    }
    (reader.folder / "evening.png").write_bytes(output_of(prompt))

    with mock_server({"/my-studio/dusk/resolve/main/dusk.safetensors": serve_file(weights)}) as model_site:
        monkeypatch.setenv("COMFY_APPS_MODEL_HOSTS", model_site.url)
        reader.addresses["https://huggingface.co"] = model_site.url
        *as_creator, as_stranger = reader.blocks("docs/making-apps.md", "sh")
        reader.type(*as_creator)
        model.unlink()
        photo.unlink()
        reader.type(as_stranger)

    assert model.read_bytes() == weights
    model.unlink()
    assert reader.pictures("tried") == [((64, 48), (255, 255, 0))]
    [card] = site.everything()
    app = site.app(card["id"])
    assert (app["version"], app["license"], len(app["examples"])) == (2, "CC-BY-4.0", 1)


@pytest.mark.anyio
async def test_agents(reader, site, comfy):
    site.call(demo.add_demo_apps)
    reader.type(*reader.blocks("docs/agents.md", "sh"))
    configuration, pipeline = map(json.loads, reader.blocks("docs/agents.md", "json"))
    server = configuration["mcpServers"]["comfy-apps"]
    server["env"] = os.environ | server["env"]
    async with Client(StdioServerParameters(**server)) as agent:
        result = await agent.call_tool("run_templates", {"pipeline": pipeline})
    assert not result.is_error, result.content
    assert "image" in [part.type for part in result.content]
    [link] = set(re.findall(r'"url": ?"([^"]*negative[^"]*)"', result.content[0].text))
    assert opened(comfy.http.get(link).content).getpixel((0, 0)) == (0, 0, 255)


def test_running_a_registry(reader, site):
    prompt = {
        "1": node("EmptyImage", width=8, height=6, batch_size=1, color=255),
        "2": node("SaveImage", images=["1", 0], filename_prefix="card"),
    }
    (reader.folder / "card.png").write_bytes(output_of(prompt))
    reader.addresses["8101"] = str(free_port())
    reader.type(*reader.blocks("docs/running-a-registry.md", "sh"))
    [card] = site.everything()
    assert card["slug"] == "north/card"
    assert list(reader.folder.glob(f"restored/blobs/*/{card['sha256']}"))


def test_the_python_example(reader, site):
    site.call(demo.add_demo_apps)
    [program] = reader.blocks("docs/reference/python.md", "python", section="# Python API")
    (reader.folder / "example.py").write_text(program)
    assert "/orange-card 1" in reader.type("python example.py\n")
    assert reader.pictures("cards") == [((256, 512), (255, 136, 0))]


def test_the_start_up_script_of_a_rented_machine(reader, site, comfy):
    """The test's ComfyUI is running already, and has the client's requirements."""
    site.call(demo.add_demo_apps)
    reader.type("comfy-apps install examples/colour-card --yes\ncomfy-apps lock --file desk.json\n")
    comfy.reset()
    (reader.folder / "ComfyUI/custom_nodes").mkdir(parents=True)
    with mock_server({"/comfy-apps.lock.json": (reader.folder / "desk.json").read_bytes()}) as files:
        reader.addresses |= {INSTALL_LINE: "true", "https://files.example.com": files.url}
        reader.addresses |= {"/workspace": ".", "python -m pip": "true", "$HOME": ".", "python ComfyUI": "true "}
        script = reader.blocks("docs/automation.md", "sh", "## Start a rented machine")
        reader.type(*script)
        reader.type(*script)
    assert reader.pictures("results") and [run["state"] for run in as_json("history")["runs"]] == ["done"] * 2


def test_the_job_that_publishes_a_collection(reader, site, comfy):
    reader.addresses[INSTALL_LINE] = "echo"
    [workflow] = reader.blocks("docs/automation.md", "yaml", "## Publish a collection from GitHub Actions")
    steps = [step["run"] + "\n" for step in yaml.safe_load(workflow)["jobs"]["publish"]["steps"] if "run" in step]
    (reader.folder / "work/apps/input").mkdir(parents=True)
    (reader.folder / "work/apps/input/photo.png").write_bytes(picture())
    (reader.folder / "work/apps/card.json").write_text(json.dumps(saved_workflow("Card")))
    (reader.folder / "work/object_info.json").write_bytes(comfy.http.get("/object_info").content)
    reader.type(
        "git init -q --bare -b main origin\ncd work\ngit init -q -b main\ngit add .\n",
        "git -c user.name=a -c user.email=a@example.com commit -qm first\ngit push -q ../origin main\n",
    )
    for clone in ("first", "second"):
        printed = reader.type(f"git clone -q origin {clone}\ncd {clone}\nexport COMFY_APPS_CREATOR_KEY={BOB}\n", *steps)
    assert "1 unchanged" in printed and [card["version"] for card in site.everything()] == [1]
    assert (reader.folder / "second/apps/comfy-apps.collection.json").is_file()
