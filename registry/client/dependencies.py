"""What a registry has towards setting an app up: its samples, and where its models and packs can be had."""

import hashlib

from ..bundle import fields
from ..bundle.dependencies.samples import Sample
from ..bundle.limits import MAX_SAMPLE_BYTES
from ..protocol.publish_request import creator_key as checked_key
from ..protocol.sources import Sources, SourcesBody
from .errors import RegistryError
from .transport import Connected, transport_of

_SAMPLE_SECONDS = 120.0


async def fetch_sources(client: Connected, body: SourcesBody) -> Sources | None:
    """None from a registry without the route."""
    transport = transport_of(client)
    try:
        found = transport.read(Sources, await transport.json("POST", "/v1/sources", body.model_dump()))
    except RegistryError as error:
        if error.status == 404:
            return None
        raise
    if (len(found.models), len(found.classes)) != (len(body.models), len(body.classes)):
        raise RegistryError(f"{transport.base} does not answer as a registry: its sources do not fit the question")
    return found


async def upload_sample(client: Connected, app_id: str, raw: bytes, creator_key: str) -> None:
    """After the publish that names it. It may be sent twice."""
    path = _path(app_id, hashlib.sha256(raw).hexdigest())
    await transport_of(client).fetch("POST", path, raw, key=checked_key(creator_key), seconds=_SAMPLE_SECONDS)


async def fetch_sample(client: Connected, app_id: str, sample: Sample) -> bytes:
    raw = await fetch_unchecked_sample(client, app_id, sample.sha256)
    if hashlib.sha256(raw).hexdigest() != sample.sha256:
        raise RegistryError("the sample does not match its SHA-256 digest: it was damaged or changed on the way")
    return raw


async def fetch_unchecked_sample(client: Connected, app_id: str, sha256: str) -> bytes:
    path = _path(app_id, sha256)
    return await transport_of(client).fetch("GET", path, limit=MAX_SAMPLE_BYTES, seconds=_SAMPLE_SECONDS)


async def has_sample(client: Connected, app_id: str, sample: Sample) -> bool:
    try:
        await transport_of(client).fetch("HEAD", _path(app_id, sample.sha256))
    except RegistryError as error:
        if error.status in (404, 410):
            return False
        raise
    return True


def _path(app_id: str, sha256: str) -> str:
    return f"/v1/apps/{fields.app_id(app_id)}/samples/{sha256}"
