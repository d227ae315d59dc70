"""Checks a version that is to be stored byte for byte. It is refused where a publish would rewrite it."""

import base64
import json
from typing import Any

from ..bundle import jsonio
from ..bundle.errors import InvalidApp, TooLarge
from ..bundle.jsonio import Json
from ..bundle.limits import MAX_BUNDLE_BYTES
from ..bundle.model import CheckedApp
from ..bundle.validate import FORMAT
from .publish_request import REQUEST_NAMES, PublishRequest, check_request

_PARTS = {"format", "manifest", "prompt", "workflow"}
_LISTING_KEYS = ("nsfw", "tags", "tasks", "license", "changelog")


def parse_exact(raw: bytes, key: str, app_id: str, version: int) -> tuple[PublishRequest, bytes]:
    """Return the checked request, and the bundle's bytes."""
    body = jsonio.loads_object(raw, "the request body")
    exact = _decoded(body.get("bundle_b64"))
    bundle = jsonio.loads_object(exact, "the bundle")
    json.loads(exact, object_pairs_hook=_without_repeats, parse_int=str)
    manifest = jsonio.member(bundle, "manifest")
    has_other_keys = bundle.keys() - _PARTS or manifest.keys() - REQUEST_NAMES.keys()
    if has_other_keys or bundle.get("format") != FORMAT:
        raise _rewritten("it has keys that a bundle does not, or another format")

    app = {REQUEST_NAMES[name]: value for name, value in manifest.items()}
    app.update((name, body.get(name)) for name in _LISTING_KEYS)
    app["version"] = version
    parts = {"creator_key": key, "app": app, "prompt": bundle.get("prompt"), "workflow": bundle.get("workflow")}
    request = check_request(body | parts)
    if request.app.manifest.id != app_id:
        raise InvalidApp("the bundle belongs to another app id")
    _require_unchanged(bundle, request.app)
    return request, exact


def _require_unchanged(bundle: Json, app: CheckedApp) -> None:
    sent = {**bundle["manifest"], "prompt": bundle["prompt"], "workflow": bundle.get("workflow")}
    checked = {**app.manifest.as_json(), "prompt": app.prompt, "workflow": app.workflow}
    for part in (*REQUEST_NAMES, "prompt", "workflow"):
        # Newer rules may find more needs than the bundle names, and its readers find those too.
        if part != "deps" and sent.get(part) != checked.get(part):
            raise _rewritten(f"its {part} is not as a publish would leave it")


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
    members = dict(pairs)
    if len(members) < len(pairs):
        raise _rewritten("it repeats a key")
    return members


def _rewritten(why: str) -> InvalidApp:
    return InvalidApp(f"this bundle cannot be taken as it is, since {why}: publish it anew instead")
