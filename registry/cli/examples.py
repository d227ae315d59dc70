"""The `examples` command, for the pictures, videos and sounds on an app's page."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from ..bundle.errors import InvalidApp
from ..client import RegistryClient, creator_key
from ..client.examples import change_examples
from ..client.transport import transport_of
from ..local.publishing import example_files
from ..protocol.app_info import Example
from ..protocol.examples import Arrangement, arrangement_of, grouped
from . import coroutines, options, output
from .progress_bars import progress_bar

pairs_option: Callable[[Callable[..., None]], Callable[..., None]] = click.option(
    "--before-after",
    "pairs",
    type=(options.FILE, options.FILE),
    multiple=True,
    metavar="BEFORE AFTER",
    help="Add two pictures that are shown with a slider. Repeatable.",
)


@click.command()
@click.argument("ref")
@click.option("--add", "files", type=options.FILE, multiple=True, help="A picture, video or audio. Repeatable.")
@pairs_option
@click.option("--first", type=int, multiple=True, metavar="N", help="Move this one to the front. Repeatable, in order.")
@click.option("--remove", "removed", type=int, multiple=True, metavar="N", help="Repeatable.")
@options.registry
@options.as_json
@coroutines.asynchronous
async def examples(
    ref: str,
    files: tuple[Path, ...],
    pairs: tuple[tuple[Path, Path], ...],
    first: tuple[int, ...],
    removed: tuple[int, ...],
    as_json: bool,
) -> None:
    """List an app's examples, or change those of yours. It makes no new version."""
    added = example_files.read([*files, *pairs])
    async with RegistryClient() as client:
        app = await client.get(ref)
        if added or first or removed:
            first_ids = _ids_of(app.examples, first)
            removed_ids = _ids_of(app.examples, removed)
            with progress_bar(of_bytes=True) as report:
                await change_examples(
                    transport_of(client),
                    app.id,
                    creator_key(client.url),
                    add=added,
                    remove=removed_ids,
                    first=first_ids,
                    progress=partial(report, "Uploading"),
                )
            app = await client.get(app.id)
    if as_json:
        output.print_json({"examples": [example.model_dump() for example in app.examples]})
    elif app.examples:
        _show(app.examples, client.url)
    else:
        output.say(f"{app.slug} has no examples.")


def _show(app_examples: list[Example], registry_url: str) -> None:
    rows = []
    for number, group in enumerate(grouped(app_examples), 1):
        for example in group:
            rows.append((number, example.pair or example.kind, registry_url + example.url))
    output.table(("No.", "Kind", "Address"), rows)


def _ids_of(app_examples: list[Example], numbers: tuple[int, ...]) -> Arrangement:
    """Return the ids of the examples that the list shows under these numbers."""
    groups = arrangement_of(app_examples)
    for number in numbers:
        if not 1 <= number <= len(groups):
            raise InvalidApp(f"there is no example {number}: the app has {len(groups)}")
    return [groups[number - 1] for number in numbers]
