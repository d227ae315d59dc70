"""Sharing as the tab starts it, on loopback, and three apps: ready, with reach, and without its model."""

import uuid
from contextlib import contextmanager

import httpx

from .builders import node
from .reach_cases import FOLDER, card, save_note

LOOPBACK = {"host": "127.0.0.1", "port": 0}
PROMPTS = {
    "ready": card(),
    "reaching": card(n3=save_note(FOLDER)),
    "lacking": card(
        n3=node("CheckpointLoaderSimple", ckpt_name="absent.safetensors"), n4=node("PreviewAny", source=["3", 0])
    ),
}


def publish(site, kind, **parts):
    form = {"inputs": [], "outputs": [{"nodeId": 2, "kind": "images"}]}
    name = f"{kind.title()} {uuid.uuid4().hex[:6]}"
    return site.publish(name, prompt=PROMPTS[kind], hidden=True, app_mode=form, **parts) | {"name": name}


def manage(comfy, action, **body):
    reply = comfy.http.post(f"/comfy_apps/sharing/{action}", json=body)
    assert reply.status_code == 200, reply.text
    return reply.json()


@contextmanager
def shared_from_the_tab(comfy):
    try:
        yield manage(comfy, "start", **LOOPBACK)["url"]
    finally:
        manage(comfy, "stop")


@contextmanager
def paired(link, name="Phone"):
    address, _, secret = link.partition("/#pair=")
    with httpx.Client(base_url=f"{address}/comfy_apps", trust_env=False, timeout=60) as device:
        device.post("/pair", json={"secret": secret, "name": name}).raise_for_status()
        yield device
