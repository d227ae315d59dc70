"""Reads another registry, through the same bounded transport as an import."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated

from pydantic import BaseModel, Field

from ...bundle import jsonio
from ...bundle.errors import InvalidApp
from ...bundle.thumbnail import is_thumbnail, make_thumbnail
from ...client import App, RegistryClient, RegistryError, Version
from ...client.download import check_bundle, fetch_bundle, fetch_thumbnail
from ..publishing import copied_apps
from ..publishing.releases import Blob, Release, blob_of, release_of

_Time = Annotated[int, Field(ge=0, lt=2**40)]


class RemoteApp(BaseModel):
    slug: str
    slugs: list[str] = []
    creator: str
    handle: str
    tags: list[str] = []
    license: str = ""
    nsfw: bool
    thumbnail_sha256: str | None = None
    created_at: _Time
    updated_at: _Time
    versions: list[Version] = []


class Change(BaseModel):
    id: str
    app: RemoteApp | None


class Changes(BaseModel):
    changes: list[Change]
    next_cursor: str = Field(pattern=r"^[\w=-]{1,200}$")


async def changes_after(client: RegistryClient, cursor: str) -> Changes | None:
    """None from the Worker, which has no feed."""
    try:
        reply = await client._transport.json("GET", "/v1/changes", params={"cursor": cursor})
    except RegistryError as error:
        if error.status == 404:
            return None
        raise
    return client._read(Changes, reply)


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


def remote_app(card: App) -> RemoteApp:
    created_at, updated_at = (min(max(at or 0, 0), 2**39) for at in (card.created_at, card.updated_at))
    return RemoteApp(
        slug=card.slug,
        creator=card.creator,
        handle=card.slug.partition("/")[0],
        nsfw=card.nsfw,
        created_at=created_at or updated_at,
        updated_at=updated_at,
    )


async def exact_release(client: RegistryClient, app_id: str, version: Version) -> Release:
    raw = await fetch_bundle(client._transport, app_id, version.version, version.sha256)
    return await asyncio.to_thread(lambda: release_of(check_bundle(raw, app_id), raw))


async def worker_release(client: RegistryClient, card: App) -> Release:
    raw = await fetch_bundle(client._transport, card.id, card.version, None)
    listed: jsonio.Json = {"hosted_only": True} if card.hosted_only else {}
    if card.pricing is not None:
        listed["pricing_json"] = jsonio.dumps(card.pricing).decode()
    return await asyncio.to_thread(copied_apps.worker_release, raw, card.id, card.creator, listed)


async def thumbnail(client: RegistryClient, app_id: str) -> Blob | None:
    try:
        raw = await fetch_thumbnail(client._transport, app_id)
        return blob_of(raw if is_thumbnail(raw) else await asyncio.to_thread(make_thumbnail, raw))
    except InvalidApp:
        return None
    except RegistryError as error:
        if error.status == 404 or isinstance(error.__cause__, InvalidApp):
            return None
        raise
