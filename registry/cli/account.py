"""The `account` commands, with which a creator takes their data along, or leaves."""

from pathlib import Path

import click

from ..client import RegistryClient, account, creator_key, identity
from ..disk import long_path, write_file
from . import coroutines, options, output


@click.group("account")
def account_group() -> None:
    """Download your data from a registry, or delete your account there."""


@account_group.command("export")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@options.registry
@options.as_json
@coroutines.asynchronous
async def export(file: Path, as_json: bool) -> None:
    """Save your apps with every version and file, and what is stored about you, as a zip archive."""
    if file.exists():
        raise click.ClickException(f"{file} exists already")
    async with RegistryClient() as client:
        archive = await account.export(client, creator_key())
    write_file(long_path(file), archive, private=True, replace=False)
    output.done(as_json, f"Saved {file}.", path=str(file))


@account_group.command("delete")
@options.yes
@options.registry
@options.as_json
@coroutines.asynchronous
async def delete(yes: bool, as_json: bool) -> None:
    """Erase all your apps and revoke all your keys, for good. A recovery key, if you have one, is asked for."""
    async with RegistryClient() as client:
        key = creator_key()
        known = await client.account(key)
        slugs = [app.slug for app in await client.own_apps(key)]
        output.say("\n".join(slugs), stderr=True)
        question = f"Delete your account on {client.url} with its apps ({len(slugs)})? This cannot be undone."
        if not yes:
            if not output.can_ask():
                raise click.ClickException("nothing was deleted: add --yes to delete your account and these apps")
            output.confirm(question)
        if any(other.scope == "recovery" and not other.revoked_at for other in known.keys):
            key = identity.checked_key(output.ask_secret("Recovery key"), "what you gave")
            if (await client.account(key)).creator_id != known.creator_id:
                raise click.ClickException("that is the key of another account")
        count = await account.delete(client, key)
    output.done(as_json, f"Deleted your account and its apps ({count}). Your keys no longer work there.", apps=count)
