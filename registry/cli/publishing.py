from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from ..client import RegistryClient, creator_key
from ..local._folder import read_app
from . import options, output


@click.command()
@click.argument("source", type=options.FOLDER)
@click.option("--creator", default="anonymous")
@options.registry
@options.as_json
@options.asynchronous
async def publish(source: Path, creator: str, as_json: bool) -> None:
    """Publish a bundle folder."""
    app = replace(read_app(source))
    async with RegistryClient() as client:
        with output.progress_bar(of_bytes=True) as report:
            published = await client.publish(
                app.bundle(),
                creator_key=creator_key(),
                creator_name=creator,
                thumbnail=app.thumbnail(),
                progress=partial(report, "Uploading"),
            )
    output.warn(published.warnings)
    output.done(as_json, f"Published {published.slug}@{published.version}", **published.model_dump())


COMMANDS = [publish]
