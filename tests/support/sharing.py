"""The share server on loopback, and devices that are paired with it."""

import asyncio
import threading
from contextlib import ExitStack, contextmanager

import httpx

from registry.local import ComfyUI
from registry.local.sharing.state import Sharing
from registry.nodepack.share import server

from .site import wait_until


class Phone(httpx.Client):
    def __init__(self, url):
        super().__init__(base_url=f"{url}/comfy_apps", trust_env=False, timeout=60, verify=False)

    def pair(self, link, name="Phone"):
        return self.post("/pair", json={"secret": link.partition("#pair=")[2], "name": name})

    def json(self, path, **params):
        return self.get(path, params=params).raise_for_status().json()

    def upload(self, content, name="photo.png"):
        return self.post("/upload", files={"image": (name, content)}).raise_for_status().json()["value"]

    def submit(self, app, values=None, **body):
        return self.post(f"/apps/{app.id}/run", json={"values": values or {}, **body})

    def start(self, app, values=None, **body):
        reply = self.submit(app, values, **body)
        assert reply.is_success, reply.text
        return reply.json()["prompt_id"]

    def ended(self, run_id):
        wait_until(lambda: self.json(f"/runs/{run_id}")["ended_at"])
        return self.json(f"/runs/{run_id}")

    def run(self, app, values=None, **body):
        return self.ended(self.start(app, values, **body))

    def output(self, run):
        return self.get(f"/runs/{run['id']}/outputs/0")


class Door:
    def __init__(self, url, store, stack):
        self.url = url
        self.sharing = Sharing(store)
        self._stack = stack

    def link(self, kind="guest"):
        return self.sharing.invite(kind).url

    def stranger(self):
        return self._stack.enter_context(Phone(self.url))

    def pair(self, kind="guest"):
        phone = self.stranger()
        phone.id = phone.pair(self.link(kind)).raise_for_status().json()["id"]
        return phone


@contextmanager
def sharing(comfy, apps, port=0, **options):
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()

    def in_loop(work):
        return asyncio.run_coroutine_threadsafe(work, loop).result()

    with ExitStack() as stack:
        stack.callback(loop.close)
        stack.callback(thread.join)
        stack.callback(loop.call_soon_threadsafe, loop.stop)
        options["app_ids"] = [app.id for app in apps]
        running = in_loop(server.start(comfy.store, lambda: ComfyUI(comfy.url), "127.0.0.1", port, **options))
        stack.callback(lambda: in_loop(running.stop()))
        yield Door(running.url, comfy.store, stack)
