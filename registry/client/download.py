"""Fetching an app, and the steps of that, which a mirror takes too."""

import asyncio
import hashlib
from dataclasses import dataclass

from ..bundle import fields
from ..bundle.errors import AppError, InvalidApp
from ..bundle.limits import MAX_THUMBNAIL_BYTES
from ..bundle.model import CheckedApp
from ..bundle.public import Bundle, as_bundle
from ..bundle.validate import parse_bundle
from ..media.thumbnail import open_image
from ..protocol.publish_request import creator_key as checked_key
from ..protocol.replies import App, Version, Versions
from .errors import RegistryError
from .refs import app_path, named_id, split_version
from .transport import Connected, Progress, Transport, transport_of

DOWNLOAD_SECONDS = 30.0  # for the card and the bundle together
_MOST_VERSION_PAGES = 20  # a registry must not keep a client asking for ever
THUMBNAIL_SECONDS = 15.0


@dataclass(frozen=True)
class Download:
    """A checked app, ready to install. `sha256` is of the bytes that came."""

    registry: str
    app: App
    version: int
    sha256: str
    bundle: Bundle
    thumbnail: bytes | None


async def fetch_app(transport: Transport, ref: str, progress: Progress | None = None) -> Download:
    clock = asyncio.get_running_loop().time
    deadline = clock() + DOWNLOAD_SECONDS
    try:
        async with asyncio.timeout_at(deadline):
            app = await fetch_card(transport, ref)
            version, sha256 = await _choose_version(transport, app, split_version(ref)[1])
            app_id = named_id(ref) or fields.app_id(app.id)
            raw = await fetch_bundle(transport, app_id, version, sha256, progress)
    except TimeoutError:
        raise RegistryError(f"{transport.base} took more than {DOWNLOAD_SECONDS:g} s to send the app") from None
    bundle = as_bundle(await asyncio.to_thread(check_bundle, raw, app_id))
    thumbnail = None
    if app.has_thumbnail is not False:
        try:
            thumbnail = await fetch_thumbnail(transport, app.id, max(deadline - clock(), 0.1))
        except AppError as error:
            if getattr(error, "status", None) != 404:
                bundle.warnings.append(f"The thumbnail was left out: {error}.")
    return Download(transport.base, app, version, hashlib.sha256(raw).hexdigest(), bundle, thumbnail)


async def own_latest(client: Connected, card: App, creator_key: str) -> Download | None:
    """The latest version of an app from `own_apps`, or None if the registry cannot give it.

    One that is not listed comes without its thumbnail.
    """
    transport = transport_of(client)
    try:
        if card.status in ("live", None):
            # By number, since a cache may hold an older card than the owner's list.
            return await fetch_app(transport, f"{card.id}@{card.version}")
        path = f"/v1/me/apps/{fields.app_id(card.id)}/bundle"
        raw = _matching(await transport.fetch("GET", path, key=checked_key(creator_key)), card.sha256)
    except RegistryError as error:
        if error.status in (403, 404, 410):  # removed by a moderator, or on a registry without that route
            return None
        raise
    bundle = as_bundle(await asyncio.to_thread(check_bundle, raw, card.id))
    return Download(transport.base, card, card.version, hashlib.sha256(raw).hexdigest(), bundle, None)


async def fetch_card(transport: Transport, ref: str) -> App:
    return transport.read(App, (await transport.json("GET", app_path(ref))).get("app"))


async def fetch_versions(transport: Transport, app_id: str) -> list[Version]:
    path, found, before = f"/v1/apps/{fields.app_id(app_id)}/versions", dict[int, Version](), None
    for _ in range(_MOST_VERSION_PAGES):
        page = transport.read(
            Versions, await transport.json("GET", path, params={"before": before} if before else None)
        )
        found |= {version.version: version for version in page.versions}
        if not (before := page.next_before):
            break
    return list(found.values())


async def _choose_version(transport: Transport, app: App, wanted: int | None) -> tuple[int, str | None]:
    if wanted is None or wanted == app.version:
        return app.version, app.sha256
    if app.sha256 is None:  # the Worker, which would ignore ?version and send the latest
        raise RegistryError(f"this registry keeps only the latest version of an app, which is {app.version}", 404)
    for version in await fetch_versions(transport, app.id):
        if version.version == wanted:
            return wanted, version.sha256
    raise RegistryError(f"{app.slug} has no version {wanted}: its latest is {app.version}", 404)


async def fetch_bundle(
    transport: Transport, app_id: str, version: int, sha256: str | None, progress: Progress | None = None
) -> bytes:
    # By number, since a cache may hold a card and a latest bundle of different ages.
    path = f"/v1/apps/{fields.app_id(app_id)}/bundle"
    return _matching(await transport.fetch("GET", path, params={"version": version}, progress=progress), sha256)


def _matching(raw: bytes, sha256: str | None) -> bytes:
    if sha256 and hashlib.sha256(raw).hexdigest() != sha256:
        raise RegistryError("the bundle does not match its SHA-256 digest: it was damaged or changed on the way")
    return raw


def check_bundle(raw: bytes, app_id: str) -> CheckedApp:
    bundle = parse_bundle(raw)
    if bundle.manifest.id != app_id.lower():
        raise InvalidApp("the bundle that came belongs to another app id")
    return bundle


async def fetch_picture(transport: Transport, app_id: str, seconds: float = THUMBNAIL_SECONDS) -> bytes:
    """Whatever is served as the thumbnail, unopened."""
    path = f"/v1/apps/{fields.app_id(app_id)}/thumbnail"
    return await transport.fetch("GET", path, limit=MAX_THUMBNAIL_BYTES, seconds=min(seconds, THUMBNAIL_SECONDS))


async def fetch_thumbnail(transport: Transport, app_id: str, seconds: float = THUMBNAIL_SECONDS) -> bytes:
    raw = await fetch_picture(transport, app_id, seconds)
    with open_image(raw, "the thumbnail"):  # the Worker stores any bytes that it is sent
        return raw
