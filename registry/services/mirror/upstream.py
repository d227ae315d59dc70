"""Reads another registry, through the same bounded transport as an import."""

from collections.abc import AsyncIterator
from functools import partial

from ...bundle import jsonio
from ...bundle.errors import InvalidApp
from ...client import App, RegistryClient, RegistryError, Version
from ...client.dependencies import fetch_unchecked_sample
from ...client.download import check_bundle, fetch_bundle, fetch_picture
from ...client.transport import transport_of
from ...protocol.replies import Changes, MirroredApp
from ..context import Registry
from ..publishing import copied_apps, sample_uploads, submissions
from ..publishing.releases import Blob, Release, release_of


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


async def exact_release(registry: Registry, client: RegistryClient, app_id: str, version: Version) -> Release:
    raw = await fetch_bundle(transport_of(client), app_id, version.version, version.sha256)
    return await registry.offload(partial(_exact_release, app_id), raw)


def _exact_release(app_id: str, raw: bytes) -> Release:
    return release_of(check_bundle(raw, app_id), raw)


async def worker_release(registry: Registry, client: RegistryClient, card: App) -> Release:
    raw = await fetch_bundle(transport_of(client), card.id, card.version, None)
    listed: jsonio.Json = {"hosted_only": True} if card.hosted_only else {}
    if card.pricing is not None:
        listed["pricing_json"] = jsonio.dumps(card.pricing).decode()
    return await registry.offload(partial(copied_apps.worker_release, card.id, card.creator, listed), raw)


async def sample(registry: Registry, client: RegistryClient, app_id: str, digest: str) -> Blob | None:
    """None if the source lacks it. Its feed will say when it comes."""
    try:
        raw = await fetch_unchecked_sample(client, app_id, digest)
    except RegistryError as error:
        if error.status in (404, 410):
            return None
        raise
    return await sample_uploads.check(registry, digest, raw)


async def thumbnail(registry: Registry, client: RegistryClient, app_id: str) -> Blob | None:
    try:
        return await registry.offload(submissions.copied_thumbnail, await fetch_picture(transport_of(client), app_id))
    except InvalidApp:
        return None
    except RegistryError as error:
        if error.status == 404 or isinstance(error.__cause__, InvalidApp):
            return None
        raise
