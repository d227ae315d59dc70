import os
import secrets
import sys

import click

from ..client import RegistryClient, creator_key, identity
from . import options, output


@click.group("key")
def key_group() -> None:
    """Show, import, add and revoke creator keys."""


@key_group.command("show")
@options.as_json
def show_key(as_json: bool) -> None:
    """Print your creator key. Whoever has it can publish as you."""
    key = creator_key()
    output.done(as_json, key, key=key)


@key_group.command("import")
@click.argument("key", required=False)
@options.as_json
def import_key(key: str | None, as_json: bool) -> None:
    """Use another key from now on, such as the panel's. Without KEY it is read from standard input."""
    typed = key or (click.prompt("Key", hide_input=True, err=True) if output.can_ask() else sys.stdin.read(1024))
    kept = identity.replace_creator_key(identity.checked_key(typed, "what you gave"))
    if os.environ.get(identity.KEY_VARIABLE):
        output.warn([f"{identity.KEY_VARIABLE} is set, and is used in place of this key."])
    note = f" The previous one is kept in {kept}" if kept else ""
    output.done(as_json, f"Imported the key.{note}", previous=kept and str(kept))


@key_group.command("list")
@options.registry
@options.as_json
@options.asynchronous
async def list_keys(as_json: bool) -> None:
    """Show your creator id, handles, storage and keys."""
    async with RegistryClient() as client:
        account = await client.account(creator_key())
    if as_json:
        return output.print_json(account.model_dump())
    quota = f" of {account.quota_bytes >> 20:,}" if account.quota_bytes else ""
    output.say(f"Creator {account.creator_id}\nHandles: {', '.join(account.handles) or 'none'}")
    output.say(f"Stored: {account.stored_bytes / 2**20:,.1f}{quota} MiB")
    rows = [(k.id, output.date(k.created_at), output.date(k.revoked_at), "this one" * k.current) for k in account.keys]
    return output.table(("Key id", "Added", "Revoked", ""), rows)


@key_group.command("add")
@click.argument("key", required=False)
@options.registry
@options.as_json
@options.asynchronous
async def add_key(key: str | None, as_json: bool) -> None:
    """Add a second key: KEY, or a new one that is printed once."""
    new_key = identity.checked_key(key, "what you gave") if key else secrets.token_hex(32)
    async with RegistryClient() as client:
        key_id = await client.add_key(new_key, creator_key())
    shown = "" if key else f" Keep it somewhere safe:\n{new_key}"
    output.done(as_json, f"Added key {key_id}.{shown}", id=key_id, key=new_key)


@key_group.command("revoke")
@click.argument("key_id")
@options.registry
@options.as_json
@options.asynchronous
async def revoke_key(key_id: str, as_json: bool) -> None:
    """Revoke a key for good, by the id that `key list` shows."""
    async with RegistryClient() as client:
        await client.revoke_key(key_id, creator_key())
    output.done(as_json, f"Revoked key {key_id}.")


COMMANDS = [key_group]
