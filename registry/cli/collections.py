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
from . import options, output


@click.command("publish-all")
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--creator", "creator_name", help="Your display name. For a new app, by default the last you gave.")
@click.option("--license", help="Of every app, such as MIT.")
@click.option("--id", "ids", multiple=True, metavar="PATH=ID", help="Which app a file is, or PATH=new. Repeatable.")
@click.option("--object-info", type=options.FILE, help="ComfyUI's /object_info, saved as a file.")
@options.comfyui
@options.registry
@options.as_json
@options.asynchronous
async def publish_all(
    folder: Path,
    creator_name: str | None,
    license: str | None,
    ids: tuple[str, ...],
    object_info: Path | None,
    as_json: bool,
) -> None:
    """Publish every app in a folder, with the pictures beside it and what an index.json says of it.

    Run again, it changes only what has changed. Which file is which app is kept in DIR's comfy-apps.collection.json,
    which belongs in version control with the files. It exits with 1 if any app failed.
    """
    folder = long_path(folder)
    if not (members := layout.find(folder)):
        raise click.ClickException(f"{folder} holds no workflows")
    definitions, outcomes = read_json(object_info) if object_info else None, list[publisher.Outcome]()
    chosen_ids = {path: app_id for path, _, app_id in (given.rpartition("=") for given in ids)}
    had_record = read_record(folder)
    async with RegistryClient() as client, ComfyUI() as comfyui:
        transport_of(client).on_wait = lambda wait: output.say(f"Waiting {wait} s for a rate limit…", stderr=True)
        shared = PublishOptions(creator_name=creator_name, license=license)
        run = publisher.publish_all(client, folder, members, chosen_ids, shared, definitions, comfyui)
        async for outcome in run:
            outcomes.append(outcome)
            what = outcome.reason or f"{outcome.slug}@{outcome.version}"
            line = f"[{len(outcomes)}/{len(members)}] {outcome.path}: {outcome.state}: {what}"
            output.say(one_line(line), "red" if outcome.state == "failed" else "", stderr=as_json)
            output.warn([] if outcome.state == "unchanged" else outcome.warnings)
    if read_record(folder) != had_record:
        output.say(f"{folder / RECORD} says which file is which app. Keep it with them, in git too.", stderr=True)
    counts = Counter(outcome.state for outcome in outcomes)
    summary = ", ".join(f"{count} {state}" for state, count in counts.most_common())
    output.done(as_json, summary, ok=not counts["failed"], apps=[asdict(outcome) for outcome in outcomes])
    if counts["failed"]:
        raise click.exceptions.Exit(1)


COMMANDS = [publish_all]
