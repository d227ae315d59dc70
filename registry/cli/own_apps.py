"""The commands with which a creator lists and changes the apps that they have published."""

from pathlib import Path

import click

from ..bundle.fields import split_version
from ..client import RegistryClient, creator_key
from ..local.store.folder import read_file
from . import coroutines, options, output


@click.command()
@options.registry
@options.as_json
@coroutines.asynchronous
async def mine(as_json: bool) -> None:
    """List the apps that you have published, with their status."""
    async with RegistryClient() as client:
        apps = await client.own_apps(creator_key())
    if as_json:
        output.print_json({"apps": [app.model_dump(exclude_unset=True) for app in apps]})
        return
    rows = [(app.slug, app.version, app.stars, app.runs, app.status, app.reason) for app in apps]
    output.table(("App", "Version", "Stars", "Runs", "Status", "Reason"), rows)


@click.command()
@click.argument("ref")
@click.option("--undo", is_flag=True, help="List the app again.")
@options.registry
@options.as_json
@coroutines.asynchronous
async def unpublish(ref: str, undo: bool, as_json: bool) -> None:
    """Take your app off the registry. Its id and slug stay yours."""
    _, version = split_version(ref)
    if version is not None:
        raise click.UsageError("unpublish takes a whole app: for one version, use yank")
    async with RegistryClient() as client:
        if undo:
            await client.restore(ref, creator_key())
            output.done(as_json, f"Restored {ref}.")
        else:
            await client.unpublish(ref, creator_key())
            output.done(as_json, f"Unpublished {ref}.")


@click.command()
@click.argument("ref", metavar="REF@VERSION")
@click.option("--undo", is_flag=True, help="Undo the yank.")
@options.registry
@options.as_json
@coroutines.asynchronous
async def yank(ref: str, undo: bool, as_json: bool) -> None:
    """Skip a version of your app as the latest. It can still be installed by its number."""
    name, version = split_version(ref)
    if version is None:
        raise click.UsageError(f"name the version, as in {name}@2")
    async with RegistryClient() as client:
        await client.yank(name, version, creator_key(), undo=undo)
    verb = "Unyanked" if undo else "Yanked"
    output.done(as_json, f"{verb} {ref}.")


@click.command()
@click.argument("ref")
@click.argument("picture", type=options.FILE, required=False)
@click.option("--remove", is_flag=True, help="Leave the app without one.")
@options.registry
@options.as_json
@coroutines.asynchronous
async def thumbnail(ref: str, picture: Path | None, remove: bool, as_json: bool) -> None:
    """Replace or remove your app's thumbnail. It makes no new version."""
    if (picture and remove) or (not picture and not remove):
        raise click.UsageError("give either a PICTURE or --remove")
    raw = read_file(picture) if picture else None
    async with RegistryClient() as client:
        await client.set_thumbnail(ref, raw, creator_key())
    verb = "Removed" if remove else "Replaced"
    output.done(as_json, f"{verb} the thumbnail of {ref}.")


@click.command()
@click.argument("ref")
@click.option("--name", help="Its new name.")
@click.option("--description", help="Its new description, in Markdown.")
@options.registry
@options.as_json
@coroutines.asynchronous
async def describe(ref: str, name: str | None, description: str | None, as_json: bool) -> None:
    """Change your published app's name or description, in a version that is otherwise like the latest."""
    if name is None and description is None:
        raise click.UsageError("give --name or --description")
    async with RegistryClient() as client:
        result = await client.edit(ref, creator_key(), name=name, description=description)
    output.warn(result.warnings)
    sentence = f"{result.slug} is at version {result.version}."
    output.done(as_json, sentence, id=result.id, slug=result.slug, version=result.version)
