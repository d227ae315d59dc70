"""An app is fetched and checked here, in steps that a mirror takes too."""

import asyncio
import hashlib
from dataclasses import dataclass

from ..bundle import fields
from ..bundle.errors import AppError, InvalidApp
from ..bundle.fields import split_version
from ..bundle.limits import MAX_THUMBNAIL_BYTES
from ..bundle.model import CheckedApp
from ..bundle.public import Bundle, as_bundle
from ..bundle.validate import parse_bundle
from ..media.thumbnail import open_image
from ..protocol.app_info import App
from ..protocol.publish_request import check_creator_key
from ..protocol.replies import Version, Versions
from .errors import RegistryError
from .refs import app_path, id_in_ref
from .transport import Connected, Progress, Transport, transport_of

DOWNLOAD_SECONDS = 30.0  # for the card and the bundle together
_MAX_VERSION_PAGES = 20  # a registry must not keep a client asking for ever
THUMBNAIL_SECONDS = 15.0


@dataclass(frozen=True)
class Download:
    """A Download is a checked app, ready to install. `sha256` is of the bytes that came."""

    registry: str
    app: App
    version: int
    sha256: str
    bundle: Bundle
    thumbnail: bytes | None


async def fetch_app(transport: Transport, ref: str, progress: Progress | None = None) -> Download:
    """Fetch an app's card, bundle and thumbnail. A thumbnail that cannot be had only adds a warning."""
    clock = asyncio.get_running_loop().time
    deadline = clock() + DOWNLOAD_SECONDS
    _, wanted_version = split_version(ref)
    try:
        async with asyncio.timeout_at(deadline):
            card = await fetch_card(transport, ref)
            version, sha256 = await _choose_version(transport, card, wanted_version)
            app_id = id_in_ref(ref) or fields.app_id(card.id)
            raw = await fetch_bundle(transport, app_id, version, sha256, progress)
    except TimeoutError:
        raise RegistryError(f"{transport.base} took more than {DOWNLOAD_SECONDS:g} s to send the app") from None
    bundle = as_bundle(await asyncio.to_thread(check_bundle, raw, app_id))

    thumbnail = None
    if card.has_thumbnail is not False:  # the Worker does not say
        seconds_left = max(deadline - clock(), 0.1)
        try:
            thumbnail = await fetch_thumbnail(transport, card.id, seconds_left)
        except AppError as error:
            has_none = isinstance(error, RegistryError) and error.status == 404
            if not has_none:
                bundle.warnings.append(f"The thumbnail was left out: {error}.")
    return Download(transport.base, card, version, hashlib.sha256(raw).hexdigest(), bundle, thumbnail)


async def fetch_own_latest(client: Connected, card: App, creator_key: str) -> Download | None:
    """Return the latest version of an app from `own_apps`, or None if the registry cannot give it.

    An app that is not listed comes without its thumbnail.
    """
    transport = transport_of(client)
    try:
        if card.status in ("live", None):
            # It is asked for by number, since a cache may hold an older card than the owner's list.
            return await fetch_app(transport, f"{card.id}@{card.version}")
        path = f"/v1/me/apps/{fields.app_id(card.id)}/bundle"
        raw = await transport.fetch("GET", path, key=check_creator_key(creator_key))
    except RegistryError as error:
        if error.status in (403, 404, 410):  # as when a moderator has removed it
            return None
        raise
    _check_digest(raw, card.sha256)
    bundle = as_bundle(await asyncio.to_thread(check_bundle, raw, card.id))
    return Download(transport.base, card, card.version, hashlib.sha256(raw).hexdigest(), bundle, None)


async def fetch_card(transport: Transport, ref: str) -> App:
    reply = await transport.json("GET", app_path(ref))
    return transport.read(App, reply.get("app"))


async def fetch_versions(transport: Transport, app_id: str) -> list[Version]:
    """Return an app's versions from all pages, newest first."""
    path = f"/v1/apps/{fields.app_id(app_id)}/versions"
    by_number: dict[int, Version] = {}
    params = None
    for _ in range(_MAX_VERSION_PAGES):
        page = await transport.request(Versions, "GET", path, params=params)
        for version in page.versions:
            by_number[version.version] = version
        if not page.next_before:
            break
        params = {"before": page.next_before}
    return list(by_number.values())


async def _choose_version(transport: Transport, card: App, wanted: int | None) -> tuple[int, str | None]:
    """Return the number and the digest of the wanted version, or of the latest."""
    if wanted is None or wanted == card.version:
        return card.version, card.sha256
    if card.sha256 is None:  # the Worker, which would ignore ?version and send the latest
        raise RegistryError(f"this registry keeps only the latest version of an app, which is {card.version}", 404)
    for version in await fetch_versions(transport, card.id):
        if version.version == wanted:
            return wanted, version.sha256
    raise RegistryError(f"{card.slug} has no version {wanted}: its latest is {card.version}", 404)


async def fetch_bundle(
    transport: Transport, app_id: str, version: int, sha256: str | None, progress: Progress | None = None
) -> bytes:
    """Fetch a bundle by its number, since a cache may hold a card and a latest bundle of different ages."""
    path = f"/v1/apps/{fields.app_id(app_id)}/bundle"
    raw = await transport.fetch("GET", path, params={"version": version}, progress=progress)
    _check_digest(raw, sha256)
    return raw


def _check_digest(raw: bytes, sha256: str | None) -> None:
    if sha256 and hashlib.sha256(raw).hexdigest() != sha256:
        raise RegistryError("the bundle does not match its SHA-256 digest: it was damaged or changed on the way")


def check_bundle(raw: bytes, app_id: str) -> CheckedApp:
    """Validate a bundle that came from a registry, which must be of the app that was asked for."""
    app = parse_bundle(raw)
    if app.manifest.id != app_id.lower():
        raise InvalidApp("the bundle that came belongs to another app id")
    return app


async def fetch_unchecked_thumbnail(transport: Transport, app_id: str, seconds: float = THUMBNAIL_SECONDS) -> bytes:
    """Return whatever is served as the thumbnail, without opening it."""
    path = f"/v1/apps/{fields.app_id(app_id)}/thumbnail"
    return await transport.fetch("GET", path, limit=MAX_THUMBNAIL_BYTES, seconds=min(seconds, THUMBNAIL_SECONDS))


async def fetch_thumbnail(transport: Transport, app_id: str, seconds: float = THUMBNAIL_SECONDS) -> bytes:
    """Return the thumbnail, if it is a picture. The Worker stores any bytes that it is sent."""
    raw = await fetch_unchecked_thumbnail(transport, app_id, seconds)
    with open_image(raw, "the thumbnail"):
        return raw
