"""Small requests that are made to cost the server much. Any of them may be refused, but none may fail."""

import base64
import io
import json
import secrets
import struct
import uuid
import zlib
from collections.abc import Callable
from functools import partial

import httpx
from PIL import Image

from registry.bundle.jsonio import Json

_WIDE_TABLE = "|".join("a" * 180) + "\n" + "|".join("-" * 180) + "\n" + "b\n" * 385
_REPEATED_LINK = f"[a]: https://example.com/{'😀' * 1_990}\n\n" + "[a] " * 495

Send = Callable[[], httpx.Response]


def prepare(http: httpx.Client) -> list[Send]:
    """Publishes the apps that the costly reads need, and returns the requests."""
    key = secrets.token_hex(32)
    owner = {"authorization": f"Bearer {key}"}

    def publish(app_id: str | None = None, spelling: str = "thumbnail_b64", **parts: object) -> Send:
        top = {name: parts.pop(name) for name in ("prompt", "thumbnail_b64") if name in parts}
        app = {"id": app_id or str(uuid.uuid4()), "name": "Costly", "hide_workflow": True, **parts}
        body = json.dumps({"creator_key": key, "prompt": _with_input("a", 1), "app": app, **top})
        return partial(http.post, "/v1/apps", content=body.replace("thumbnail_b64", spelling).encode())

    pages = [publish(description=text)().raise_for_status().json()["slug"] for text in (_WIDE_TABLE, _REPEATED_LINK)]
    long_lived, folded = str(uuid.uuid4()), str(uuid.uuid4())
    for _ in range(33):
        publish(long_lived, changelog="😀" * 4_000)().raise_for_status()
    cursor = _end_of_changes(http)
    for _ in range(84):
        http.delete(f"/v1/apps/{long_lived}", headers=owner).raise_for_status()
        http.post(f"/v1/apps/{long_lived}/restore", headers=owner).raise_for_status()
    classes = {str(n): {"class_type": f"{n}" + "\ufdfa" * 250, "inputs": {}} for n in range(5_000)}
    return [
        *(partial(http.get, f"/apps/{slug}") for slug in pages),
        partial(http.get, "/feed.xml"),
        partial(http.get, "/v1/changes", params={"cursor": cursor}),
        partial(http.get, f"/v1/apps/{long_lived}/versions"),
        partial(http.post, f"/v1/apps/{long_lived}/report", json={"reason": "junk"}),
        publish(description=_WIDE_TABLE),
        publish(description=_REPEATED_LINK),
        publish(prompt=_with_input("n" * 150_000, ["/home/a"] * 15_000)),
        publish(prompt=_with_input("n" * 240_000, [f"{n}.safetensors" for n in range(1_000)])),
        publish(folded, prompt=classes),
        publish(folded),
        partial(http.post, f"/v1/apps/{folded}/versions/2/yank", headers=owner),
        publish(thumbnail_b64=_repeated_scans()),
        publish(thumbnail_b64=(tall := _tall_png())),
        publish(thumbnail_b64=tall, spelling="thumbnail\\u005fb64"),
        publish(pricing_json='"\\ud800"'),
    ]


def _with_input(name: str, value: object) -> Json:
    return {"1": {"class_type": "Note", "inputs": {name: value}}}


def _end_of_changes(http: httpx.Client) -> str:
    cursor = ""
    while (page := http.get("/v1/changes", params={"cursor": cursor}).raise_for_status().json())["changes"]:
        cursor = page["next_cursor"]
    return cursor


def _repeated_scans() -> str:
    Image.new("L", (5_800, 5_800)).save(file := io.BytesIO(), "JPEG", progressive=True)
    whole = file.getvalue()
    last_scan = whole[whole.rindex(b"\xff\xda") : -2]
    return base64.b64encode(whole[:-2] + last_scan * 200 + whole[-2:]).decode()


def _tall_png(height: int = 34_000_000) -> str:
    header = struct.pack(">IIBBBBB", 1, height, 8, 0, 0, 0, 0)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(bytes(2 * height)), b"IEND"]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return base64.b64encode(b"\x89PNG\r\n\x1a\n" + b"".join(framed)).decode()
