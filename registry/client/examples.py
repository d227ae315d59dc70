"""An app's examples are sent and fetched here. Their metadata is taken out first, so it never leaves the machine."""

import asyncio
import hashlib
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from ..bundle import fields
from ..bundle.errors import InvalidApp
from ..bundle.limits import MAX_EXAMPLE_BYTES
from ..media.playable import make_playable
from ..protocol.app_info import App, Example
from ..protocol.examples import Arrangement, ExamplesBody, arrangement_of, check_count, example_path
from ..protocol.publish_request import check_creator_key
from ..protocol.replies import Uploaded
from .download import fetch_card
from .errors import RegistryError
from .transport import Progress, Transport
from .upload import fetch_own_apps

_TRANSFER_SECONDS = 300.0

ExampleSource = bytes | str  # a file's bytes, or the id of one that the app has
ExampleEntry = ExampleSource | tuple[ExampleSource, ExampleSource]  # a pair is a before and an after


class PreparedExample(NamedTuple):
    """A PreparedExample is one file, ready to send. A list of one, or of a before and an after, is a group."""

    id: str
    is_picture: bool = True
    data: bytes | None = None  # None if the registry has it


def prepare_example(raw: bytes, what: str) -> PreparedExample:
    playable = make_playable(raw, what)
    digest = hashlib.sha256(playable.data).hexdigest()
    return PreparedExample(digest, playable.media_type.startswith("image/"), playable.data)


def existing_groups(examples: Sequence[Example]) -> list[list[PreparedExample]]:
    """Return the examples on an app's card as groups that need no upload."""
    groups = []
    for ids in arrangement_of(examples):
        groups.append([PreparedExample(example_id) for example_id in ids])
    return groups


def checked_groups(groups: list[list[PreparedExample]]) -> list[list[PreparedExample]]:
    """Return the groups, unless they are too many or a pair holds something other than pictures."""
    check_count(sum(len(group) for group in groups))
    for group in groups:
        if len(group) > 1 and not all(example.is_picture for example in group):
            raise InvalidApp("a before and an after must both be pictures")
    return groups


async def prepare_entries(entries: Sequence[ExampleEntry]) -> list[list[PreparedExample]]:
    """Return what a program passed as `examples` as checked groups."""
    source_groups = [entry if isinstance(entry, tuple) else (entry,) for entry in entries]
    check_count(sum(len(sources) for sources in source_groups))
    groups = []
    for number, sources in enumerate(source_groups, 1):
        groups.append([await _prepare_source(source, f"example {number}") for source in sources])
    return checked_groups(groups)


async def _prepare_source(source: ExampleSource, what: str) -> PreparedExample:
    if isinstance(source, str):
        return PreparedExample(source)
    return await asyncio.to_thread(prepare_example, source, what)


async def replace_examples(
    transport: Transport, ref: str, groups: list[list[PreparedExample]], key: str, progress: Progress | None = None
) -> bool:
    """Replace all of an app's examples, and say whether anything changed."""
    body = ExamplesBody(examples=_ids(checked_groups(groups)))
    return await _arrange(transport, ref, body, groups, key, progress)


async def change_examples(
    transport: Transport,
    ref: str,
    key: str,
    *,
    add: Sequence[list[PreparedExample]] = (),
    remove: Sequence[list[str]] = (),
    first: Sequence[list[str]] = (),
    progress: Progress | None = None,
) -> bool:
    """Change some of an app's examples, and say whether anything changed. What others do meanwhile stays."""
    added = checked_groups(list(add))
    body = ExamplesBody(add=_ids(added), remove=list(remove), first=list(first))
    return await _arrange(transport, ref, body, added, key, progress)


def _ids(groups: list[list[PreparedExample]]) -> Arrangement:
    arrangement = []
    for group in groups:
        arrangement.append([example.id for example in group])
    return arrangement


async def fetch_card_as_owner(transport: Transport, ref: str, key: str) -> App:
    """Return an app's public card, or the key's own if the app is held for review. That one lists no examples."""
    try:
        return await fetch_card(transport, ref)
    except RegistryError as error:
        if error.status != 404:
            raise
        with suppress(RegistryError):  # as for a key that owns nothing
            for card in await fetch_own_apps(transport, key):
                if card.status == "held" and ref in (card.id, card.slug):
                    return card
        raise


async def _arrange(
    transport: Transport,
    ref: str,
    body: ExamplesBody,
    groups: list[list[PreparedExample]],
    key: str,
    progress: Progress | None,
) -> bool:
    card = await fetch_card_as_owner(transport, ref, key)
    is_held = card.status == "held"
    current = arrangement_of(card.examples)
    try:
        if not is_held and body.applied_to(current) == current:
            return False
    except InvalidApp as error:  # they would be too many
        raise InvalidApp(f"{error}: remove some first, with comfy-apps examples") from None
    if not is_held and "examples" not in card.model_fields_set:  # the Worker
        raise RegistryError(f"{transport.base} is an older registry, which keeps no examples")

    path = f"/v1/apps/{fields.app_id(card.id)}"
    key = check_creator_key(key)
    for data in _files_to_upload(groups, card):
        reply = await transport.fetch(
            "POST", f"{path}/example-files", data, key=key, seconds=_TRANSFER_SECONDS, progress=progress
        )
        transport.read(Uploaded, transport.parse(reply))
    await transport.json("POST", f"{path}/examples", body.model_dump(exclude_unset=True), key=key)
    return True


def _files_to_upload(groups: list[list[PreparedExample]], card: App) -> list[bytes]:
    uploaded = {example.id for example in card.examples}
    files = {}
    for group in groups:
        for example in group:
            if example.data and example.id not in uploaded:
                files[example.id] = example.data
    return list(files.values())


async def fetch_example(transport: Transport, app_id: str, example_id: str, rendition: str = "") -> bytes:
    """Fetch an example by its id, and never by the address that a reply gave."""
    path = example_path(app_id, example_id, rendition)
    return await transport.fetch("GET", path, limit=MAX_EXAMPLE_BYTES, seconds=_TRANSFER_SECONDS)
