"""These requests help to set an app up: they move its samples, and ask where its models and packs can be had."""

import hashlib

from ..bundle import fields
from ..bundle.dependencies.deps import Sample
from ..bundle.limits import MAX_SAMPLE_BYTES
from ..protocol.publish_request import check_creator_key
from ..protocol.sources import Sources, SourcesBody
from .errors import RegistryError
from .transport import Connected, transport_of

_SAMPLE_SECONDS = 120.0


async def fetch_sources(client: Connected, body: SourcesBody) -> Sources | None:
    """Return where the registry knows these models and node classes to be, or None from the Worker."""
    transport = transport_of(client)
    try:
        sources = await transport.request(Sources, "POST", "/v1/sources", body.model_dump())
    except RegistryError as error:
        if error.status == 404:
            return None
        raise
    if len(sources.models) != len(body.models) or len(sources.classes) != len(body.classes):
        raise RegistryError(f"{transport.base} does not answer as a registry: its sources do not fit the question")
    return sources


async def upload_sample(client: Connected, app_id: str, raw: bytes, creator_key: str) -> None:
    """Upload a sample, after the publish that names it. Sending it twice does no harm."""
    path = _sample_path(app_id, hashlib.sha256(raw).hexdigest())
    await transport_of(client).fetch("POST", path, raw, key=check_creator_key(creator_key), seconds=_SAMPLE_SECONDS)


async def fetch_sample(client: Connected, app_id: str, sample: Sample) -> bytes:
    """Fetch a sample, and check it against its digest."""
    raw = await fetch_unchecked_sample(client, app_id, sample.sha256)
    if hashlib.sha256(raw).hexdigest() != sample.sha256:
        raise RegistryError("the sample does not match its SHA-256 digest: it was damaged or changed on the way")
    return raw


async def fetch_unchecked_sample(client: Connected, app_id: str, sha256: str) -> bytes:
    path = _sample_path(app_id, sha256)
    return await transport_of(client).fetch("GET", path, limit=MAX_SAMPLE_BYTES, seconds=_SAMPLE_SECONDS)


async def has_sample(client: Connected, app_id: str, sample: Sample) -> bool:
    try:
        await transport_of(client).fetch("HEAD", _sample_path(app_id, sample.sha256))
    except RegistryError as error:
        if error.status in (404, 410):
            return False
        raise
    return True


def _sample_path(app_id: str, sha256: str) -> str:
    return f"/v1/apps/{fields.app_id(app_id)}/samples/{sha256}"
