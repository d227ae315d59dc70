import base64
from typing import Any

from ..bundle import jsonio
from ..bundle.public import Bundle
from ..bundle.request import REQUEST_NAMES, parse_request
from ..bundle.thumbnail import make_thumbnail
from ..bundle.validate import encode_bundle


def publish_body(bundle: Bundle, key: str, creator_name: str, thumbnail: bytes | None, **extras: Any) -> bytes:
    """The request, after every check that the server will make, so that a secret never leaves the machine."""
    app = {theirs: bundle.manifest[ours] for ours, theirs in REQUEST_NAMES.items() if ours in bundle.manifest}
    app |= {name: value for name, value in extras.items() if value is not None}
    body = {"creator_key": key, "creator_name": creator_name, "app": app, "prompt": bundle.prompt}
    if bundle.workflow is not None:
        body["workflow"] = bundle.workflow
    if thumbnail is not None:  # shrunk here, which also keeps an embedded workflow from being uploaded
        body["thumbnail_b64"] = base64.b64encode(make_thumbnail(thumbnail)).decode()
    raw = jsonio.dumps(body)
    encode_bundle(parse_request(raw).app)
    return raw
