"""The `publish-all` command, for a folder of apps."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path

import click

from ..bundle.fields import one_line
from ..client import RegistryClient
from ..client.transport import transport_of
from ..disk import long_path
from ..local import ComfyUI
from ..local.collections import layout, publisher
from ..local.collections.record import RECORD, read_record
from ..local.store.folder import read_json
from ..protocol.publish_options import PublishOptions
from . import coroutines, options, output


@click.command("publish-all")
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--creator", "creator_name", help="Your display name. For a new app, by default the last you gave.")
@click.option("--license", help="Of every app, such as MIT.")
@click.option("--id", "ids", multiple=True, metavar="PATH=ID", help="Which app a file is, or PATH=new. Repeatable.")
@click.option(
    "--inputs",
    metavar="FOLDER",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Publish, as samples, the files in it that the workflows name.",
)
@click.option("--object-info", type=options.FILE, help="ComfyUI's /object_info, saved as a file.")
@options.comfyui
@options.registry
@options.as_json
@coroutines.asynchronous
async def publish_all(
    folder: Path,
    creator_name: str | None,
    license: str | None,
    ids: tuple[str, ...],
    inputs: Path | None,
    object_info: Path | None,
    as_json: bool,
) -> None:
    """Publish every app in a folder, with the pictures beside it and what an index.json says of it.

    Run again, it changes only what has changed. Which file is which app is kept in DIR's comfy-apps.collection.json,
    which belongs in version control with the files. It exits with 1 if any app failed.
    """
    folder = long_path(folder)
    inputs = inputs and long_path(inputs)
    members = layout.find(folder, inputs)
    if not members:
        raise click.ClickException(f"{folder} holds no workflows")
    definitions = read_json(object_info) if object_info else None
    chosen_ids = _parse_ids(ids)
    shared_options = PublishOptions(creator_name=creator_name, license=license, inputs_folder=inputs)
    record_before = read_record(folder)

    outcomes = []
    async with RegistryClient() as client, ComfyUI() as comfyui:
        transport_of(client).on_wait = lambda wait: output.say(f"Waiting {wait} s for a rate limit…", stderr=True)
        results = publisher.publish_all(client, folder, members, chosen_ids, shared_options, definitions, comfyui)
        async for outcome in results:
            outcomes.append(outcome)
            _show_outcome(outcome, f"{len(outcomes)}/{len(members)}", stderr=as_json)

    if read_record(folder) != record_before:
        output.say(f"{folder / RECORD} says which file is which app. Keep it with them, in git too.", stderr=True)
    counts = Counter(outcome.state for outcome in outcomes)
    summary = ", ".join(f"{count} {state}" for state, count in counts.most_common())
    output.done(as_json, summary, ok=not counts["failed"], apps=[asdict(outcome) for outcome in outcomes])
    if counts["failed"]:
        raise click.exceptions.Exit(1)


def _parse_ids(arguments: tuple[str, ...]) -> dict[str, str]:
    ids_by_path = {}
    for argument in arguments:
        path, _, app_id = argument.rpartition("=")
        ids_by_path[path] = app_id
    return ids_by_path


def _show_outcome(outcome: publisher.MemberOutcome, position: str, stderr: bool) -> None:
    detail = outcome.reason or f"{outcome.slug}@{outcome.version}"
    style = "red" if outcome.state == "failed" else ""
    output.say(one_line(f"[{position}] {outcome.path}: {outcome.state}: {detail}"), style, stderr)
    if outcome.state != "unchanged":
        output.warn(outcome.warnings)
