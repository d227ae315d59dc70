"""An app's examples. Their metadata is taken out here, so that it never leaves the machine."""

import asyncio
import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from ..bundle import fields
from ..bundle.errors import InvalidApp
from ..bundle.limits import MAX_EXAMPLE_BYTES
from ..media.playable import playable
from ..protocol.examples import Arrangement, ExamplesBody, arrangement_of, check_count, example_path
from ..protocol.publish_request import creator_key as checked_key
from ..protocol.replies import Example, Uploaded
from .download import fetch_card
from .errors import RegistryError
from .transport import Progress, Transport

_SECONDS = 300.0

Given = bytes | str  # a file's bytes, or the id of one that the app has


class Ready(NamedTuple):
    id: str
    is_picture: bool = True
    data: bytes | None = None  # None if the registry has it


def ready(raw: bytes, what: str) -> Ready:
    bare = playable(raw, what)
    return Ready(hashlib.sha256(bare.data).hexdigest(), bare.media_type.startswith("image/"), bare.data)


def held(examples: Sequence[Example]) -> list[list[Ready]]:
    return [[Ready(example_id) for example_id in ids] for ids in arrangement_of(examples)]


def check(wanted: list[list[Ready]]) -> list[list[Ready]]:
    check_count(sum(map(len, wanted)))
    if any(len(group) > 1 and not all(one.is_picture for one in group) for group in wanted):
        raise InvalidApp("a before and an after must both be pictures")
    return wanted


async def prepare(examples: Sequence[Given | tuple[Given, Given]]) -> list[list[Ready]]:
    def one(given: Given, place: int) -> Ready:
        return Ready(given) if isinstance(given, str) else ready(given, f"example {place}")

    groups = [entry if isinstance(entry, tuple) else (entry,) for entry in examples]
    check_count(sum(map(len, groups)))
    return check(
        await asyncio.to_thread(lambda: [[one(g, place) for g in group] for place, group in enumerate(groups, 1)])
    )


async def send(
    transport: Transport, ref: str, wanted: list[list[Ready]], key: str, progress: Progress | None = None
) -> bool:
    """Replace all of an app's examples, and say whether anything changed."""
    body = ExamplesBody(examples=_ids(check(wanted)))
    return await _arrange(transport, ref, body, wanted, key, progress)


async def change(
    transport: Transport,
    ref: str,
    key: str,
    *,
    add: Sequence[list[Ready]] = (),
    remove: Sequence[list[str]] = (),
    first: Sequence[list[str]] = (),
    progress: Progress | None = None,
) -> bool:
    """Change some of an app's examples, and say whether anything changed. What others do meanwhile stays."""
    body = ExamplesBody(add=_ids(check(list(add))), remove=list(remove), first=list(first))
    return await _arrange(transport, ref, body, add, key, progress)


def _ids(groups: Sequence[list[Ready]]) -> Arrangement:
    return [[one.id for one in group] for group in groups]


async def _arrange(
    transport: Transport,
    ref: str,
    body: ExamplesBody,
    wanted: Sequence[list[Ready]],
    key: str,
    progress: Progress | None,
) -> bool:
    card = await fetch_card(transport, ref)
    shown = arrangement_of(card.examples)
    try:
        if body.applied_to(shown) == shown:
            return False
    except InvalidApp as error:  # they would be too many
        raise InvalidApp(f"{error}: remove some first, with comfy-apps examples") from None
    if "examples" not in card.model_fields_set:
        raise RegistryError(f"{transport.base} is an older registry, which keeps no examples")
    there, path, key = {example.id for example in card.examples}, f"/v1/apps/{fields.app_id(card.id)}", checked_key(key)
    for data in {one.id: one.data for group in wanted for one in group if one.data and one.id not in there}.values():
        reply = await transport.fetch(
            "POST", f"{path}/example-files", data, key=key, seconds=_SECONDS, progress=progress
        )
        transport.read(Uploaded, transport.parse(reply))
    await transport.json("POST", f"{path}/examples", body.model_dump(exclude_unset=True), key=key)
    return True


async def fetch_example(transport: Transport, app_id: str, example_id: str, rendition: str = "") -> bytes:
    """By its id, and never by the address that a reply gave."""
    return await transport.fetch(
        "GET", example_path(app_id, example_id, rendition), limit=MAX_EXAMPLE_BYTES, seconds=_SECONDS
    )
