"""A signed-in visitor without a browser."""

import html
import json
import re
import uuid
from contextlib import contextmanager

import httpx

from registry.client.transport import certificates

from .builders import picture, prompt


def output(nodes=None, colour="teal", **more):
    """A picture as ComfyUI saves it."""
    graphs = {"prompt": nodes or prompt(), "workflow": {"nodes": [{"id": 6, "type": "CLIPTextEncode"}], "links": []}}
    return picture(colour=colour, text={name: json.dumps(graph) for name, graph in (graphs | more).items() if graph})


@contextmanager
def signed_in(site, key=None, token=None):
    options = {"trust_env": False, "verify": certificates(), "follow_redirects": True, "timeout": 60}
    with httpx.Client(base_url=site.url, **options) as http:
        if token:
            http.post("/sign-in", data={"token": token}).raise_for_status()
        if key:
            http.post("/dashboard/sign-in", data={"key": key}).raise_for_status()
        yield http


def publish(http, *files, path="/publish", examples=(), **form):
    """Each file is its bytes, or a name and its bytes."""
    parts = [("files", file if isinstance(file, tuple) else ("Lighthouse.png", file)) for file in files]
    parts += [("examples", example) for example in examples]
    return http.post(path, data={"new_id": str(uuid.uuid4())} | form, files=parts)


def text(reply):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", reply.text)).split())


def field(reply, name):
    return html.unescape(re.search(f'name="{name}" value="([^"]*)"', reply.text)[1])
