"""A ComfyUI for tests, real or a stand-in, and small apps that run on both."""

import asyncio
import itertools
import os
import shutil
import threading
import uuid
from contextlib import contextmanager
from pathlib import Path

import httpx
from aiohttp import web

from registry.agent import proof
from registry.client import make_bundle
from registry.client.permission import CODE_HEADER
from registry.local import AppStore
from registry.nodepack.server import mount

from .builders import node
from .fake_comfyui import FakeComfyUI
from .processes import answers, comfy_apps, free_port, running
from .shared import ROOT
from .site import wait_until

_SEEDS = itertools.count(1)
REAL_CODE = "0123-4567-89ab-cdef-0123"


class Server:
    def __init__(self, real, base, site, port):
        self.real, self.base, self.site, self.url = real, base, site, f"http://127.0.0.1:{port}"
        self.store = AppStore(base / "user/comfyui-mcp-panel/apps")
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=60, auth=self._as_user)

    def code(self):
        return REAL_CODE if self.real else proof.own_code()

    def _as_user(self, request):
        """A stranger's request is one with `auth=None`."""
        request.headers[CODE_HEADER] = self.code()
        return request

    def jobs(self, place="running"):
        return [job[1] for job in self.http.get("/queue").json()[f"queue_{place}"]]

    def reset(self):
        self.http.post("/queue", json={"delete": self.jobs("pending")})
        wait_until(lambda: not self.jobs() or not self.http.post("/interrupt", json={}))
        for folder in (self.store.root, self.base / "user/default/workflows"):
            shutil.rmtree(folder, ignore_errors=True)

    def add(self, name, prompt, inputs=(), notes=None):
        """A local app. `inputs` are (node, widget, label), and its outputs are its output nodes."""
        kinds = {"SaveImage": "images", "PreviewAny": "text"}
        form = {
            "inputs": [{"nodeId": n, "widget": widget, "label": label} for n, widget, label in inputs],
            "outputs": [
                {"nodeId": n, "kind": kinds[v["class_type"]]} for n, v in prompt.items() if v["class_type"] in kinds
            ],
        }
        workflow = {
            "nodes": [{"type": "MarkdownNote", "title": t, "widgets_values": [v]} for t, v in (notes or {}).items()]
        }
        return self.store.add(make_bundle({"id": str(uuid.uuid4()), "name": name, "appMode": form}, prompt, workflow))

    def add_painter(self, name="Painter", **options):
        inputs = [(1, "color", "colour"), (1, "width", "size"), (1, "height", "size"), (3, "filename_prefix", "prefix")]
        return self.add(name, painter(), inputs + [(2, w, w) for w in ("steps", "seed", "crash")], **options)

    def add_inverter(self, name="Inverter"):
        prompt = {"1": node("LoadImage", image="absent.png"), "2": node("ImageInvert", image=["1", 0])}
        prompt["3"] = node("SaveImage", images=["2", 0], filename_prefix="inverted")
        return self.add(name, prompt, [(1, "image", "picture")])

    def add_joiner(self, name="Joiner"):
        prompt = {"1": node("StringConcatenate", string_a="你好", string_b="cat", delimiter=" ")}
        return self.add(name, prompt | {"2": node("PreviewAny", source=["1", 0])}, [(1, "string_b", "subject")])


def painter():
    """Its seed is new each time, so that no test is answered from another's cached run."""
    return {
        "1": node("EmptyImage", width=8, height=6, batch_size=1, color=0xFF0000),
        "2": node("Slow", image=["1", 0], steps=0, seed=next(_SEEDS), crash=False),
        "3": node("SaveImage", images=["2", 0], filename_prefix="painted"),
    }


def saved_workflow(title=None, colour=255, app_mode=True):
    """A plain colour, inverted inside a subgraph, as the canvas would save it."""

    def canvas_node(number, kind, values, feed=None, link=None):
        inputs = [{"name": feed, "type": "IMAGE", "link": link}] if feed else []
        outputs = (
            [{"name": "IMAGE", "type": "IMAGE", "links": [number]}] if kind not in ("SaveImage", "MarkdownNote") else []
        )
        place = {"pos": [300 * number + 200, 200], "size": [260, 140], "flags": {}, "order": number, "mode": 0}
        return {
            "id": number,
            "type": kind,
            **place,
            "inputs": inputs,
            "outputs": outputs,
            "properties": {},
            "widgets_values": values,
        }

    def inner_link(number, origin, target):
        return {
            "id": number,
            "origin_id": origin,
            "origin_slot": 0,
            "target_id": target,
            "target_slot": 0,
            "type": "IMAGE",
        }

    subgraph = {
        "id": str(uuid.UUID(int=99, version=4)),
        "name": "Invert",
        "version": 1,
        "state": {"lastGroupId": 0, "lastNodeId": 7, "lastLinkId": 7, "lastRerouteId": 0},
        "inputNode": {"id": -10, "bounding": [0, 0, 120, 60]},
        "outputNode": {"id": -20, "bounding": [900, 0, 120, 60]},
        "inputs": [{"id": str(uuid.UUID(int=1, version=4)), "name": "image", "type": "IMAGE", "linkIds": [6]}],
        "outputs": [{"id": str(uuid.UUID(int=2, version=4)), "name": "IMAGE", "type": "IMAGE", "linkIds": [7]}],
        "nodes": [canvas_node(7, "ImageInvert", [], "image", 6)],
        "links": [inner_link(6, -10, 7), inner_link(7, 7, -20)],
    }
    nodes = [canvas_node(1, "EmptyImage", [96, 64, 1, colour]), canvas_node(2, subgraph["id"], [], "image", 1)]
    nodes.append(canvas_node(3, "SaveImage", ["card"], "images", 2))
    if title:
        nodes.append({**canvas_node(4, "MarkdownNote", [title]), "title": "title"})
    extra = {"linearData": {"inputs": [[1, "width"], ["1", "color"]], "outputs": [3]}} if app_mode else {}
    links = [[1, 1, 0, 2, 0, "IMAGE"], [2, 2, 0, 3, 0, "IMAGE"]]
    graph = {"last_node_id": 7, "last_link_id": 7, "nodes": nodes, "links": links, "groups": [], "version": 0.4}
    return {**graph, "extra": extra, "definitions": {"subgraphs": [subgraph]}}


@contextmanager
def serving(real, base, site):
    for folder in ("input", "output", "custom_nodes", "models/checkpoints/xl"):
        (base / folder).mkdir(parents=True, exist_ok=True)
    (base / "models/checkpoints/xl/a.safetensors").touch()
    server = Server(real, base, site, port := free_port())
    with server.http, real_comfyui(base, port, site.url) if real else _stand_in(server, port):
        yield server


@contextmanager
def real_comfyui(base, port, registry_url, prepare=lambda pack: None, settings=None):
    (base / "custom_nodes").mkdir(exist_ok=True)
    shutil.copy(Path(__file__).with_name("probe_nodes.py"), base / "custom_nodes")
    comfy_apps("node-pack", base)
    prepare(base / "custom_nodes/comfy-apps")
    env = {name: value for name, value in os.environ.items() if not name.startswith("COMFY")}
    env |= {"COMFY_APPS_REGISTRY": registry_url, "XDG_CONFIG_HOME": str(base / "config")}
    env |= {"XDG_DATA_HOME": str(base / "share"), "COMFY_APPS_MODEL_LOOKUP": "off", **(settings or {})}
    config = Path(env["XDG_CONFIG_HOME"], "comfy-apps")
    config.mkdir(parents=True, exist_ok=True)
    (config / "code").write_text(REAL_CODE)
    with started(base, port, env):
        yield


@contextmanager
def started(base, port, env, *options):
    with running([ROOT / "scripts/comfyui", "start", base, port, *options], base / "log", env=env) as process:

        def is_up():
            assert process.poll() is None, (base / "log").read_text()
            return answers(f"http://127.0.0.1:{port}/queue")

        wait_until(is_up, seconds=300, pause=0.5)
        yield


@contextmanager
def _stand_in(server, port):
    loop = asyncio.new_event_loop()
    (thread := threading.Thread(target=loop.run_forever)).start()

    async def start():
        mount(app := FakeComfyUI(server.base).app, server.store)
        await (runner := web.AppRunner(app, shutdown_timeout=1)).setup()
        await web.TCPSite(runner, "127.0.0.1", port).start()
        return runner

    try:
        runner = asyncio.run_coroutine_threadsafe(start(), loop).result()
        yield
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
