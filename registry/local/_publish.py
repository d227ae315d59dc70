"""Publishing as this machine's user: with their key, under their name, and as an update where it is one."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..bundle.fields import caseless
from ..client import App, Bundle, Published, RegistryClient, RegistryError, identity
from ._pack import derived_id


async def publish(
    client: RegistryClient, bundle: Bundle, creator_name: str, nsfw: bool | None = None, **extras: Any
) -> Published:
    """With `nsfw` None, an update stays as it was."""
    key = await asyncio.to_thread(identity.creator_key)
    if earlier := await _earlier(client, key, bundle, creator_name):
        bundle = replace(bundle, manifest={**bundle.manifest, "id": earlier.id})
    nsfw = bool(earlier and earlier.nsfw) if nsfw is None else nsfw
    published = await client.publish(bundle, creator_key=key, creator_name=creator_name, nsfw=nsfw, **extras)
    with suppress(OSError):  # the publish has happened, even if the config folder is read-only
        await asyncio.to_thread(identity.remember_creator_name, creator_name)
    return published


async def _earlier(client: RegistryClient, key: str, bundle: Bundle, creator_name: str) -> App | None:
    """The app that this updates. A derived id differs for a creator's second key, so names are tried too."""
    try:
        own = await client.own_apps(key)
    except RegistryError as error:
        if error.status not in (403, 404):  # a new key; the Worker
            raise
        return None
    app_id, name = bundle.manifest["id"], bundle.manifest["name"]
    matches = [app for app in own if app.id == app_id]
    if not matches and app_id == derived_id(creator_name, name):
        names = (caseless(creator_name), caseless(name))
        matches = [app for app in own if (caseless(app.creator), caseless(app.name)) == names]
    return matches[0] if matches else None
