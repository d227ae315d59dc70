"""The steps of an import, which a mirror takes too."""

import hashlib

from ..bundle import fields
from ..bundle.errors import InvalidApp
from ..bundle.limits import MAX_THUMBNAIL_BYTES
from ..bundle.model import CheckedApp
from ..bundle.thumbnail import open_image
from ..bundle.validate import parse_bundle
from .errors import RegistryError
from .transport import Progress, Transport

THUMBNAIL_SECONDS = 15.0


async def fetch_bundle(
    transport: Transport, app_id: str, version: int, sha256: str | None, progress: Progress | None = None
) -> bytes:
    # By number, since a cache may hold a card and a latest bundle of different ages.
    path = f"/v1/apps/{fields.app_id(app_id)}/bundle"
    raw = await transport.fetch("GET", path, params={"version": version}, progress=progress)
    if sha256 and hashlib.sha256(raw).hexdigest() != sha256:
        raise RegistryError("the bundle does not match its SHA-256 digest: it was damaged or changed on the way")
    return raw


def check_bundle(raw: bytes, app_id: str) -> CheckedApp:
    bundle = parse_bundle(raw)
    if bundle.manifest.id != app_id.lower():
        raise InvalidApp("the bundle that came belongs to another app id")
    return bundle


async def fetch_thumbnail(transport: Transport, app_id: str, seconds: float = THUMBNAIL_SECONDS) -> bytes:
    path = f"/v1/apps/{fields.app_id(app_id)}/thumbnail"
    raw = await transport.fetch("GET", path, limit=MAX_THUMBNAIL_BYTES, seconds=min(seconds, THUMBNAIL_SECONDS))
    with open_image(raw, "the thumbnail"):  # the Worker stores any bytes that it is sent
        return raw
