"""Reads a mirror's source, through the same bounded transport as an install."""

from collections.abc import AsyncIterator
from functools import partial

from ...bundle import jsonio
from ...bundle.errors import InvalidApp
from ...client import App, RegistryClient, RegistryError, Version
from ...client.download import check_bundle, fetch_bundle, fetch_unchecked_thumbnail
from ...client.transport import transport_of
from ...protocol.replies import Changes, MirroredApp
from ..attachments import thumbnails
from ..attachments.blobs import Blob
from ..context import Registry
from ..publishing import copied_apps
from ..publishing.releases import Release, release_of

_LATEST_TIME = 2**39


async def changes_after(client: RegistryClient, cursor: str) -> Changes | None:
    """Return a page of the source's change feed, or None if the source is the Worker, which has no feed."""
    transport = transport_of(client)
    try:
        reply = await transport.json("GET", "/v1/changes", params={"cursor": cursor})
    except RegistryError as error:
        if error.status == 404:
            return None
        raise
    return transport.read(Changes, reply)


async def worker_cards(client: RegistryClient) -> AsyncIterator[App]:
    """Yield the card of each app that the Worker lists."""
    seen_ids: set[str] = set()
    cursor = None
    while True:
        page = await client.search(sort="new", nsfw=True, limit=100, cursor=cursor)
        new_cards = [card for card in page.apps if card.id not in seen_ids]
        if not new_cards:  # the Worker starts again from the top when it cannot read its own cursor
            return
        for card in new_cards:
            seen_ids.add(card.id)
            yield card
        cursor = page.next_cursor
        if not cursor:
            return


def app_of_card(card: App) -> MirroredApp:
    """Return what a Worker's card tells of its app, as a change feed would give it."""
    created_at = _storable_time(card.created_at)
    updated_at = _storable_time(card.updated_at)
    return MirroredApp(
        slug=card.slug,
        creator=card.creator,
        handle=card.slug.partition("/")[0],
        nsfw=card.nsfw,
        created_at=created_at or updated_at,
        updated_at=updated_at,
    )


def _storable_time(seconds: int | None) -> int:
    return min(max(seconds or 0, 0), _LATEST_TIME)


async def fetch_release(registry: Registry, client: RegistryClient, app_id: str, version: Version) -> Release:
    """Fetch and check a version's bundle, which keeps its bytes."""
    raw = await fetch_bundle(transport_of(client), app_id, version.version, version.sha256)
    return await registry.offload(partial(_check_release, app_id), raw)


def _check_release(app_id: str, raw: bytes) -> Release:
    return release_of(check_bundle(raw, app_id), raw)


async def fetch_worker_release(registry: Registry, client: RegistryClient, card: App) -> Release:
    """Fetch and check a Worker's bundle, and add the parts of its manifest that only its card has."""
    raw = await fetch_bundle(transport_of(client), card.id, card.version, None)
    manifest_keys: jsonio.Json = {}
    if card.hosted_only:
        manifest_keys["hosted_only"] = True
    if card.pricing is not None:
        manifest_keys["pricing_json"] = jsonio.dumps(card.pricing).decode()
    return await registry.offload(partial(copied_apps.worker_release, card.id, card.creator, manifest_keys), raw)


async def fetch_thumbnail(registry: Registry, client: RegistryClient, app_id: str) -> Blob | None:
    """Fetch and check an app's thumbnail. Return None if it has none that is a picture."""
    try:
        raw = await fetch_unchecked_thumbnail(transport_of(client), app_id)
        return await registry.offload(thumbnails.copied_thumbnail, raw)
    except InvalidApp:
        return None
    except RegistryError as error:
        if error.status == 404 or isinstance(error.__cause__, InvalidApp):
            return None
        raise
