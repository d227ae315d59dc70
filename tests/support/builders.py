"""Test data. Each builder gives a valid whole, and keywords replace its parts."""

import base64
import hashlib
import io
import json
import uuid

from PIL import Image, PngImagePlugin

from registry.bundle.credit import with_credit
from registry.client import make_bundle


def key(name):
    return hashlib.sha256(name.encode()).hexdigest()


ADA, BOB = key("ada"), key("bob")


def node(class_type, **inputs):
    return {"class_type": class_type, "inputs": inputs}


def prompt():
    return {
        "3": node("KSampler", seed=7, steps=20, positive=["6", 0]),
        "6": node("CLIPTextEncode", text="a lighthouse"),
        "9": node("SaveImage", filename_prefix="out", images=["3", 0]),
    }


def form():
    return {
        "inputs": [{"nodeId": 6, "widget": "text", "label": "Prompt", "kind": "text", "default": "a lighthouse"}],
        "outputs": [{"nodeId": 9, "kind": "images"}],
    }


def request(name="Portrait Studio", *, key=ADA, creator="Ada", hidden=False, **parts):
    """A publish request. Keywords other than the body's own go into `app`."""
    body = {"creator_key": key, "creator_name": creator, "prompt": prompt()}
    if not hidden:
        body["workflow"] = {"nodes": [{"id": 6, "type": "CLIPTextEncode"}], "links": []}
    body |= {part: parts.pop(part) for part in ("prompt", "workflow", "thumbnail_b64") if part in parts}
    return {
        **body,
        "app": {"id": str(uuid.uuid4()), "name": name, "hide_workflow": hidden, "app_mode": form(), **parts},
    }


def as_downloaded(workflow, app):
    return with_credit(workflow, app["id"], app["version"])


def bundle(name="Portrait Studio", *, nodes=None, workflow=None, **manifest):
    manifest = {"id": str(uuid.uuid4()), "name": name, "appMode": form(), **manifest}
    return make_bundle(manifest, nodes or prompt(), None if manifest.get("hideWorkflow") else workflow or {"nodes": []})


def bundle_folder(folder, app=None, thumbnail=None):
    app = app or bundle()
    folder.mkdir(parents=True, exist_ok=True)
    for name, value in (("manifest", app.manifest), ("prompt", app.prompt), ("workflow", app.workflow)):
        if value is not None:
            (folder / f"{name}.json").write_text(json.dumps(value))
    if thumbnail:
        (folder / "thumbnail.png").write_bytes(thumbnail)
    return folder


def picture(size=(64, 48), colour="teal", kind="PNG", mode="RGB", text=None, **options):
    if text:
        options["pnginfo"] = PngImagePlugin.PngInfo()
        for name, value in text.items():
            options["pnginfo"].add_text(name, value)
    Image.new("RGB", size, colour).convert(mode).save(out := io.BytesIO(), kind, **options)
    return out.getvalue()


def b64(data):
    return base64.b64encode(data).decode()


def opened(data):
    return Image.open(io.BytesIO(data))
