"""A version from another registry. It gets every check of a publish, and is refused where that would rewrite it."""

import base64
import json
from typing import Any

from ..bundle import jsonio
from ..bundle.errors import InvalidApp, TooLarge
from ..bundle.jsonio import Json
from ..bundle.limits import MAX_BUNDLE_BYTES
from ..bundle.validate import FORMAT
from .publish_request import REQUEST_NAMES, PublishRequest, check_request

_PARTS = {"format", "manifest", "prompt", "workflow"}
_BESIDE = ("nsfw", "tags", "tasks", "license", "changelog")


def parse_exact(raw: bytes, key: str, app_id: str, version: int) -> tuple[PublishRequest, bytes]:
    """The request, and the bundle's bytes."""
    body = jsonio.loads_object(raw, "the request body")
    bundle = jsonio.loads_object(exact := _decoded(body.get("bundle_b64")), "the bundle")
    json.loads(exact, object_pairs_hook=_without_repeats, parse_int=str)
    manifest = jsonio.member(bundle, "manifest")
    if bundle.get("format") != FORMAT or bundle.keys() - _PARTS or manifest.keys() - REQUEST_NAMES.keys():
        raise _rewritten("it has keys that a bundle does not, or another format")
    app = {REQUEST_NAMES[name]: value for name, value in manifest.items()} | {name: body.get(name) for name in _BESIDE}
    request = check_request(
        {**body, "workflow": None, "prompt": None, **bundle, "creator_key": key, "app": app | {"version": version}}
    )
    if request.app.manifest.id != app_id:
        raise InvalidApp("the bundle belongs to another app id")
    checked = request.app.manifest.as_json()
    # Newer rules may find more needs than the bundle names, and readers find those too.
    pairs = {name: (manifest.get(name), checked.get(name)) for name in REQUEST_NAMES if name != "deps"}
    pairs |= {
        "prompt": (bundle["prompt"], request.app.prompt),
        "workflow": (bundle.get("workflow"), request.app.workflow),
    }
    if differing := [name for name, (sent, made) in pairs.items() if sent != made]:
        raise _rewritten(f"its {differing[0]} is not as a publish would leave it")
    return request, exact


def _decoded(text: Any) -> bytes:
    try:
        exact = base64.b64decode(text, validate=True)
    except (TypeError, ValueError):
        raise InvalidApp("bundle_b64 is required, in base64") from None
    if len(exact) > MAX_BUNDLE_BYTES:
        raise TooLarge("the bundle is larger than 16 MiB")
    if not exact.startswith(b"{"):
        raise _rewritten("it does not begin as a JSON object in UTF-8")
    return exact


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    """A value under a repeated key would be stored without having been checked."""
    if len(found := dict(pairs)) < len(pairs):
        raise _rewritten("it repeats a key")
    return found


def _rewritten(why: str) -> InvalidApp:
    return InvalidApp(f"this bundle cannot be taken as it is, since {why}: publish it anew instead")
