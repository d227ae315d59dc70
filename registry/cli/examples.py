from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from ..client import RegistryClient
from ..local.publishing import example_files
from ..protocol.examples import grouped
from . import options, output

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
@options.asynchronous
async def examples(
    ref: str,
    files: tuple[Path, ...],
    pairs: tuple[tuple[Path, Path], ...],
    first: tuple[int, ...],
    removed: tuple[int, ...],
    as_json: bool,
) -> None:
    """List an app's examples, or change those of yours. It makes no new version."""
    new = example_files.read([*files, *pairs])
    async with RegistryClient() as client:
        app = await client.get(ref)
        if new or first or removed:
            wanted = example_files.added(example_files.rearranged(app.examples, first, removed), new)
            with output.progress_bar(of_bytes=True) as report:
                await example_files.send(client, app.id, wanted, partial(report, "Uploading"))
            app = await client.get(app.id)
    if as_json:
        return output.print_json({"examples": [example.model_dump() for example in app.examples]})
    numbered = enumerate(grouped(app.examples), 1)
    rows = [(number, one.pair or one.kind, client.url + one.url) for number, group in numbered for one in group]
    return output.table(("No.", "Kind", "Address"), rows) if rows else output.say(f"{app.slug} has no examples.")


COMMANDS = [examples]
