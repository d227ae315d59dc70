"""Example apps that use only ComfyUI's own nodes and need no model."""

import base64
import io
import secrets
import uuid
from dataclasses import dataclass
from typing import Any

from PIL import Image, ImageDraw, ImageFilter, ImageOps

from ...bundle import jsonio
from ...bundle.graphs.prompt import is_link
from ...bundle.jsonio import Json
from ...storage import apps
from ..context import Registry
from ..publishing import submissions, uploads


@dataclass(frozen=True)
class _Demo:
    name: str
    description: str
    tags: list[str]
    nodes: list[tuple[str, Json]]  # numbered from 1; the last is the output
    form: list[Json]
    picture: Image.Image | None = None
    tasks: tuple[str, ...] = ()  # where its words would mislead


async def add_demo_apps(registry: Registry) -> None:
    """Publish those of the example apps that the registry does not have."""
    key = secrets.token_hex(32)  # thrown away, so that nobody can publish as the examples' creator
    for demo in _demos():
        app_id = str(uuid.uuid5(uuid.NAMESPACE_URL, f"comfy-apps:demo:{demo.name}"))
        async with registry.db.autocommit() as connection:
            existing = await apps.find(connection, app_id)
        if existing is None:
            submission = await submissions.check(registry, _request(demo, app_id, key))
            await uploads.publish(registry, submission)


def _demos() -> list[_Demo]:
    scene = _landscape()
    load = ("LoadImage", {"image": "example.png"})
    photo = _field(1, "image", "Picture", "image")

    def save(source: int, prefix: str) -> tuple[str, Json]:
        return "SaveImage", {"filename_prefix": prefix, "images": [str(source), 0]}

    return [
        _Demo(
            "Join Two Texts",
            "Joins two pieces of text. The smallest app there is, and a quick check that a ComfyUI answers.",
            ["text", "utility"],
            [
                ("StringConcatenate", {"string_a": "Hello", "string_b": "ComfyUI", "delimiter": ", "}),
                ("PreviewAny", {"source": ["1", 0]}),
            ],
            [_field(1, "string_a", "First", "text"), _field(1, "string_b", "Second", "text")],
        ),
        _Demo(
            "Colour Card",
            "A plain card in **one colour**, for a backdrop or a placeholder.\n\n"
            "The colour is a number: `red × 65536 + green × 256 + blue`.",
            ["image", "utility"],
            [("EmptyImage", {"width": 512, "height": 512, "batch_size": 1, "color": 0x2A9D8F}), save(1, "card")],
            [
                _field(1, "width", "Width", "number", min=1, max=4096),
                _field(1, "height", "Height", "number", min=1, max=4096),
                _field(1, "color", "Colour", "number", min=0, max=0xFFFFFF),
            ],
            Image.new("RGB", scene.size, "#2a9d8f"),
        ),
        _Demo(
            "Negative",
            "Inverts a picture's colours, as on film.",
            ["image", "effect"],
            [load, ("ImageInvert", {"image": ["1", 0]}), save(2, "negative")],
            [photo],
            ImageOps.invert(scene),
        ),
        _Demo(
            "Soft Focus",
            "Blurs a picture, for a background that text can stand on.",
            ["image", "effect"],
            [load, ("ImageBlur", {"blur_radius": 12, "sigma": 1.0, "image": ["1", 0]}), save(2, "soft")],
            [photo, _field(2, "blur_radius", "Radius", "number", min=1, max=31)],
            scene.filter(ImageFilter.GaussianBlur(12)),
            ("image-edit",),
        ),
        _Demo(
            "Quick Upscale",
            "Enlarges a picture by resampling. It invents no detail, and takes no time.",
            ["image", "upscale"],
            [
                load,
                ("ImageScaleBy", {"upscale_method": "lanczos", "scale_by": 2.0, "image": ["1", 0]}),
                save(2, "upscaled"),
            ],
            [
                photo,
                _field(2, "scale_by", "Factor", "number", min=0.1, max=8, step=0.1),
                _field(2, "upscale_method", "Method", "combo", choices=["lanczos", "bicubic", "nearest-exact"]),
            ],
            scene,
        ),
    ]


def _field(node: int, widget: str, label: str, kind: str, **more: Any) -> Json:
    return {"nodeId": node, "widget": widget, "label": label, "kind": kind, **more}


def _request(demo: _Demo, app_id: str, key: str) -> bytes:
    prompt = {}
    for number, (class_type, inputs) in enumerate(demo.nodes, 1):
        prompt[str(number)] = {"class_type": class_type, "inputs": inputs}
    app = {
        "id": app_id,
        "name": demo.name,
        "description": demo.description,
        "tags": demo.tags,
        "license": "CC0-1.0",
        "tasks": list(demo.tasks),
        "app_mode": _form(demo),
    }
    body = {"creator_key": key, "creator_name": "Examples", "app": app, "prompt": prompt, "workflow": _workflow(demo)}
    if demo.picture:
        png = io.BytesIO()
        demo.picture.save(png, "PNG")
        body["thumbnail_b64"] = base64.b64encode(png.getvalue()).decode()
    return jsonio.dumps(body)


def _form(demo: _Demo) -> Json:
    form_inputs = []
    for field in demo.form:
        _, node_inputs = demo.nodes[field["nodeId"] - 1]
        form_inputs.append({**field, "default": node_inputs[field["widget"]]})
    output = {"nodeId": len(demo.nodes), "kind": "images" if demo.picture else "text"}
    return {"inputs": form_inputs, "outputs": [output]}


def _workflow(demo: _Demo) -> Json:
    """Return the graph for ComfyUI's canvas. Each example is a chain, so link N joins node N to the next."""
    data_type = "IMAGE" if demo.picture else "STRING"
    last = len(demo.nodes)
    nodes = [_canvas_node(demo, number, data_type) for number in range(1, last + 1)]
    links = [[number, number, 0, number + 1, 0, data_type] for number in range(1, last)]
    return {"last_node_id": last, "last_link_id": last - 1, "nodes": nodes, "links": links, "version": 0.4}


def _canvas_node(demo: _Demo, number: int, data_type: str) -> Json:
    class_type, inputs = demo.nodes[number - 1]
    linked_names = [name for name, value in inputs.items() if is_link(value)]
    outputs = []
    if number < len(demo.nodes):
        outputs.append({"name": data_type, "type": data_type, "links": [number]})
    return {
        "id": number,
        "type": class_type,
        "pos": [380 * number, 120],
        "size": [300, 180],
        "flags": {},
        "order": number - 1,
        "mode": 0,
        "inputs": [{"name": name, "type": data_type, "link": number - 1} for name in linked_names],
        "outputs": outputs,
        "properties": {},
        "widgets_values": [value for value in inputs.values() if not is_link(value)],
    }


def _landscape() -> Image.Image:
    sky = ImageOps.colorize(Image.linear_gradient("L").resize((1536, 1152)), "#33307a", "#ffd9a0", mid="#f0776c")
    draw = ImageDraw.Draw(sky)
    draw.ellipse((900, 380, 1200, 680), "#fff1c9")
    draw.polygon([(0, 820), (380, 480), (760, 800), (1050, 620), (1536, 880), (1536, 1152), (0, 1152)], "#5b3f86")
    draw.polygon([(0, 1000), (560, 760), (1100, 1010), (1536, 860), (1536, 1152), (0, 1152)], "#2b2350")
    return sky.reduce(2)
