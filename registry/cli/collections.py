from collections import Counter
from dataclasses import asdict
from pathlib import Path

import click

from ..bundle.fields import one_line
from ..client import RegistryClient
from ..client.transport import transport_of
from ..disk import long_path
from ..local import ComfyUI
from ..local.collections import finding, publishing
from ..local.store.folder import read_json
from . import options, output


@click.command("publish-all")
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--creator", "creator_name", help="Your display name. For a new app, by default the last you gave.")
@click.option("--license", help="Of every app, such as MIT.")
@click.option("--object-info", type=options.FILE, help="ComfyUI's /object_info, saved as a file.")
@options.comfyui
@options.registry
@options.as_json
@options.asynchronous
async def publish_all(
    folder: Path, creator_name: str | None, license: str | None, object_info: Path | None, as_json: bool
) -> None:
    """Publish every app in a folder, with the pictures beside it and what an index.json says of it.

    Run again, it changes only what has changed. It exits with 1 if any app failed.
    """
    if not (members := finding.find(long_path(folder))):
        raise click.ClickException(f"{folder} holds no workflows")
    definitions, outcomes = read_json(object_info) if object_info else None, list[publishing.Outcome]()
    async with RegistryClient() as client, ComfyUI() as comfyui:
        transport_of(client).on_wait = lambda wait: output.say(f"Waiting {wait} s for a rate limit…", stderr=True)
        async for outcome in publishing.publish_all(client, members, creator_name, license, definitions, comfyui):
            outcomes.append(outcome)
            what = outcome.reason or f"{outcome.slug}@{outcome.version}"
            line = f"[{len(outcomes)}/{len(members)}] {outcome.path}: {outcome.state}: {what}"
            output.say(one_line(line), "red" if outcome.state == "failed" else "", stderr=as_json)
            output.warn([] if outcome.state == "unchanged" else outcome.warnings)
    counts = Counter(outcome.state for outcome in outcomes)
    summary = ", ".join(f"{count} {state}" for state, count in counts.most_common())
    output.done(as_json, summary, ok=not counts["failed"], apps=[asdict(outcome) for outcome in outcomes])
    if counts["failed"]:
        raise click.exceptions.Exit(1)


COMMANDS = [publish_all]
