"""Changes to the examples of a local app that its user has published."""

import asyncio

from ..bundle.errors import Conflict, InvalidApp
from ..client import App, RegistryClient, examples, identity
from ..client.transport import transport_of
from ..comfyui import files
from ..comfyui.connection import ComfyUI
from ..protocol.examples import arrangement_of
from .publishing import publish_status
from .runs import past_runs
from .store.app_store import AppStore
from .store.folder import LocalApp


async def published_app(client: RegistryClient, store: AppStore, app: LocalApp) -> App:
    """Return the registry's copy of a local app, with its examples."""
    target = await publish_status.target_of(client, store, app)
    if target.listing is None:
        raise Conflict("examples are shown on the app's page, so publish it first")
    return await client.get(target.listing.id)


async def add_output(
    client: RegistryClient, store: AppStore, app: LocalApp, comfyui: ComfyUI, run_id: str, index: int, before: str
) -> None:
    """Publish an output of a run as an example. `before` may name an input file, to show the two as a pair."""
    published = await published_app(client, store, app)
    record = await past_runs.get(store, comfyui, run_id)
    output = await past_runs.output_of(record, index, comfyui)
    sources = [files.as_input(before), output] if before else [output]
    group = []
    for source in sources:
        raw = await files.read(comfyui, source)
        group.append(await asyncio.to_thread(examples.prepare_example, raw, "it"))
    key = await asyncio.to_thread(identity.creator_key, client.url)
    await examples.change_examples(transport_of(client), published.id, key, add=[group])


async def arrange(client: RegistryClient, store: AppStore, app: LocalApp, ids: list[str], remove: bool) -> None:
    """Move the example or pair with these ids to the front, or remove it."""
    published = await published_app(client, store, app)
    if ids not in arrangement_of(published.examples):
        raise InvalidApp("the app no longer has that example")
    key = await asyncio.to_thread(identity.creator_key, client.url)
    if remove:
        await examples.change_examples(transport_of(client), published.id, key, remove=[ids])
    else:
        await examples.change_examples(transport_of(client), published.id, key, first=[ids])
