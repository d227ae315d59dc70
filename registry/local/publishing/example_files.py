"""Reads examples from this user's files, and adds them to those that an app has."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from ...bundle.errors import InvalidApp, TooLarge
from ...bundle.limits import MAX_EXAMPLE_BYTES
from ...bundle.sizes import in_mib
from ...client import RegistryClient, examples, identity
from ...client.examples import PreparedExample
from ...client.transport import Progress, transport_of
from ...protocol.examples import ExamplesBody, arrangement_of
from ..store.folder import read_file

ExampleFiles = Path | str | tuple[Path | str, Path | str]  # one example, or a before and an after
Groups = list[list[PreparedExample]]


def read(given: Sequence[ExampleFiles]) -> Groups:
    groups = []
    for files in given:
        paths = files if isinstance(files, tuple) else (files,)
        groups.append([_read_file(Path(path)) for path in paths])
    return examples.checked_groups(groups)


def ids_of(groups: Groups) -> list[list[str]]:
    ids = []
    for group in groups:
        ids.append([example.id for example in group])
    return ids


async def require_room(client: RegistryClient, app_id: str, new: Groups) -> None:
    """Refuse examples that would be too many beside those that the app has."""
    card = await client.get(app_id)
    try:
        ExamplesBody(add=ids_of(new)).applied_to(arrangement_of(card.examples))
    except InvalidApp as error:
        raise InvalidApp(f"{error}: remove some first, with comfy-apps examples") from None


async def change(
    client: RegistryClient,
    app_id: str,
    *,
    add: Groups,
    remove: Sequence[list[str]] = (),
    first: Sequence[list[str]] = (),
    progress: Progress | None = None,
) -> bool:
    """Change some of an app's examples with this user's key, and return whether anything changed."""
    key = await asyncio.to_thread(identity.creator_key, client.url)
    transport = transport_of(client)
    return await examples.change_examples(
        transport, app_id, key, add=add, remove=remove, first=first, progress=progress
    )


def _read_file(path: Path) -> PreparedExample:
    if path.is_file() and path.stat().st_size > MAX_EXAMPLE_BYTES:
        raise TooLarge(f"{path} is larger than {in_mib(MAX_EXAMPLE_BYTES)}: make it shorter or smaller")
    return examples.prepare_example(read_file(path), str(path))
