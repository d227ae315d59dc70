"""Reads another registry, through the same bounded transport as an import."""

import asyncio
from collections.abc import AsyncIterator

from ...bundle import jsonio
from ...bundle.errors import InvalidApp
from ...bundle.thumbnail import is_thumbnail, make_thumbnail
from ...client import App, RegistryClient, RegistryError, Version
from ...client.download import check_bundle, fetch_bundle, fetch_thumbnail
from ...client.transport import transport_of
from ...protocol.replies import Changes, MirroredApp
from ..publishing import copied_apps
from ..publishing.releases import Blob, Release, blob_of, release_of


async def changes_after(client: RegistryClient, cursor: str) -> Changes | None:
    """None from the Worker, which has no feed."""
    try:
        reply = await transport_of(client).json("GET", "/v1/changes", params={"cursor": cursor})
    except RegistryError as error:
        if error.status == 404:
            return None
        raise
    return transport_of(client).read(Changes, reply)


async def worker_cards(client: RegistryClient) -> AsyncIterator[App]:
    seen, cursor = set[str](), None
    while True:
        page = await client.search(sort="new", nsfw=True, limit=100, cursor=cursor)
        fresh = [card for card in page.apps if card.id not in seen]
        for card in fresh:
            seen.add(card.id)
            yield card
        # The Worker starts again from the top when it cannot read its own cursor.
        if not fresh or not (cursor := page.next_cursor):
            return


def remote_app(card: App) -> MirroredApp:
    created_at, updated_at = (min(max(at or 0, 0), 2**39) for at in (card.created_at, card.updated_at))
    return MirroredApp(
        slug=card.slug,
        creator=card.creator,
        handle=card.slug.partition("/")[0],
        nsfw=card.nsfw,
        created_at=created_at or updated_at,
        updated_at=updated_at,
    )


async def exact_release(client: RegistryClient, app_id: str, version: Version) -> Release:
    raw = await fetch_bundle(transport_of(client), app_id, version.version, version.sha256)
    return await asyncio.to_thread(lambda: release_of(check_bundle(raw, app_id), raw))


async def worker_release(client: RegistryClient, card: App) -> Release:
    raw = await fetch_bundle(transport_of(client), card.id, card.version, None)
    listed: jsonio.Json = {"hosted_only": True} if card.hosted_only else {}
    if card.pricing is not None:
        listed["pricing_json"] = jsonio.dumps(card.pricing).decode()
    return await asyncio.to_thread(copied_apps.worker_release, raw, card.id, card.creator, listed)


async def thumbnail(client: RegistryClient, app_id: str) -> Blob | None:
    try:
        raw = await fetch_thumbnail(transport_of(client), app_id)
        return blob_of(raw if is_thumbnail(raw) else await asyncio.to_thread(make_thumbnail, raw))
    except InvalidApp:
        return None
    except RegistryError as error:
        if error.status == 404 or isinstance(error.__cause__, InvalidApp):
            return None
        raise
