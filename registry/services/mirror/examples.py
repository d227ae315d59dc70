"""Copies an app's examples. Each is checked here as an upload is, and keeps the id that it has at its source."""

from collections.abc import Callable

from msgspec.structs import replace

from ...client import RegistryClient
from ...client.examples import fetch_example
from ...client.transport import transport_of
from ...protocol.examples import arrangement_of, check_arrangement
from ...protocol.replies import Example
from ...storage import apps, examples
from .. import store_owner
from ..catalogue.examples import shown
from ..context import Registry
from ..publishing import example_uploads
from ..publishing.releases import store_blobs, take_turn


async def copy(
    registry: Registry,
    client: RegistryClient,
    app_id: str,
    remote: list[Example],
    ours: Callable[[apps.AppRow | None], apps.AppRow | None],
) -> None:
    """`ours` refuses an app that the mirror may not change."""
    wanted = check_arrangement(arrangement_of(remote))
    async with registry.db.autocommit() as connection:
        app = ours(await apps.find(connection, app_id))
        if app is None or wanted == arrangement_of(shown(app_id, await examples.of_app(connection, app.number))):
            return
        held = await example_uploads.held(connection, app.number)
    for example_id in dict.fromkeys(example.id for example in remote if example.id not in held):
        checked = await example_uploads.check(registry, await fetch_example(transport_of(client), app_id, example_id))
        await store_owner.require_may_add(registry)
        async with registry.write() as transaction:
            ours(await take_turn(transaction, app_id))
            await store_blobs(registry, transaction, *checked.blobs)
            ours(await apps.lock(transaction, app_id))
            await example_uploads.hold(transaction, app.number, replace(checked.example, id=example_id))
    async with registry.write() as transaction:
        await take_turn(transaction, app_id)
        if app := ours(await apps.lock(transaction, app_id)):
            await example_uploads.show(transaction, app, wanted, registry.now())
