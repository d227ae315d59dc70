import click

from ..client import RegistryClient, creator_key
from ..client.refs import split_version
from . import options, output


@click.command()
@options.registry
@options.as_json
@options.asynchronous
async def mine(as_json: bool) -> None:
    """List the apps that you have published, with their status."""
    async with RegistryClient() as client:
        apps = await client.own_apps(creator_key())
    if as_json:
        return output.print_json({"apps": [app.model_dump(exclude_unset=True) for app in apps]})
    rows = [(app.slug, app.version, app.stars, app.runs, app.status, app.reason) for app in apps]
    return output.table(("App", "Version", "Stars", "Runs", "Status", "Reason"), rows)


@click.command()
@click.argument("ref")
@click.option("--undo", is_flag=True, help="List the app again.")
@options.registry
@options.as_json
@options.asynchronous
async def unpublish(ref: str, undo: bool, as_json: bool) -> None:
    """Take your app off the registry. Its id and slug stay yours."""
    if split_version(ref)[1] is not None:
        raise click.UsageError("unpublish takes a whole app: for one version, use yank")
    async with RegistryClient() as client:
        await (client.restore if undo else client.unpublish)(ref, creator_key())
    output.done(as_json, f"{'Restored' if undo else 'Unpublished'} {ref}.")


@click.command()
@click.argument("ref", metavar="REF@VERSION")
@click.option("--undo", is_flag=True, help="Undo the yank.")
@options.registry
@options.as_json
@options.asynchronous
async def yank(ref: str, undo: bool, as_json: bool) -> None:
    """Skip a version of your app as the latest. It can still be installed by its number."""
    name, version = split_version(ref)
    if version is None:
        raise click.UsageError(f"name the version, as in {name}@2")
    async with RegistryClient() as client:
        await client.yank(name, version, creator_key(), undo=undo)
    output.done(as_json, f"{'Unyanked' if undo else 'Yanked'} {ref}.")


COMMANDS = [mine, unpublish, yank]
