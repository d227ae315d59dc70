"""Examples from this user's files, beside those that an app has."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from ...bundle.errors import InvalidApp, TooLarge
from ...bundle.limits import MAX_EXAMPLE_BYTES, MIB
from ...client import RegistryClient, examples, identity
from ...client.examples import Ready
from ...client.transport import Progress, transport_of
from ...protocol.replies import Example
from ..store.folder import read_file

File = Path | str
Entry = File | tuple[File, File]  # one example, or a before and an after
Groups = list[list[Ready]]


def read(entries: Sequence[Entry]) -> Groups:
    groups = [entry if isinstance(entry, tuple) else (entry,) for entry in entries]
    return examples.check([[_ready(Path(file)) for file in group] for group in groups])


async def of_app(client: RegistryClient, app_id: str) -> Groups:
    return examples.held((await client.get(app_id)).examples)


def added(held: Groups, new: Groups) -> Groups:
    """One that is there already takes its new place."""
    fresh = {_ids(group): group for group in new}
    try:
        return examples.check([*(group for group in held if _ids(group) not in fresh), *fresh.values()])
    except InvalidApp as error:
        raise InvalidApp(f"{error}: remove some first, with comfy-apps examples") from None


def rearranged(held: Sequence[Example], first: Sequence[int], removed: Sequence[int]) -> Groups:
    """By their numbers from 1, where a pair has one. Those in `first` lead, and the rest keep their order."""
    groups = dict(enumerate(examples.held(held), 1))
    if unknown := [number for number in (*first, *removed) if number not in groups]:
        raise InvalidApp(f"there is no example {unknown[0]}: the app has {len(groups)}")
    return [groups[number] for number in dict.fromkeys([*first, *groups]) if number not in removed]


async def send(client: RegistryClient, app_id: str, groups: Groups, progress: Progress | None = None) -> bool:
    """Says whether anything changed."""
    key = await asyncio.to_thread(identity.creator_key, client.url)
    return await examples.send(transport_of(client), app_id, groups, key, progress)


async def change(
    client: RegistryClient,
    app_id: str,
    *,
    add: Groups,
    remove: Sequence[list[str]] = (),
    first: Sequence[list[str]] = (),
    progress: Progress | None = None,
) -> bool:
    """Leaves the app's other examples alone, and says whether anything changed."""
    key = await asyncio.to_thread(identity.creator_key, client.url)
    transport = transport_of(client)
    return await examples.change(transport, app_id, key, add=add, remove=remove, first=first, progress=progress)


def _ready(path: Path) -> Ready:
    if path.is_file() and path.stat().st_size > MAX_EXAMPLE_BYTES:
        raise TooLarge(f"{path} is larger than {MAX_EXAMPLE_BYTES // MIB} MiB: make it shorter or smaller")
    return examples.ready(read_file(path), str(path))


def _ids(group: list[Ready]) -> tuple[str, ...]:
    return tuple(one.id for one in group)
