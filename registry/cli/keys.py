"""The `key` commands, for creator keys."""

import os
import secrets
from pathlib import Path
from typing import get_args

import click

from ..client import RegistryClient, access, creator_key, identity
from ..client.allowlist import base_url
from ..protocol.access import KeyScope
from . import coroutines, options, output


@click.group("key")
def key_group() -> None:
    """Show, import, add and revoke creator keys."""


@key_group.command("show")
@options.registry
@options.as_json
def show_key(as_json: bool) -> None:
    """Print your creator key for a registry. Whoever has it can publish there as you."""
    registry_keys = identity.registry_keys()
    registry_is_named = bool(os.environ.get("COMFY_APPS_REGISTRY"))
    if not registry_is_named and not identity.existing_key() and len(registry_keys) == 1:
        [key] = registry_keys.values()  # a new key for the default registry would be of no use
    else:
        key = creator_key()
    output.done(as_json, key, key=key)


@key_group.command("import")
@click.argument("key", required=False)
@click.option("--registry", metavar="URL", help="Use it for this registry alone.")
@options.as_json
def import_key(key: str | None, registry: str | None, as_json: bool) -> None:
    """Use another key from now on, such as the panel's. Without KEY it is read from standard input."""
    new_key = identity.checked_key(key or output.ask_secret("Key"), "what you gave")
    backup = identity.import_key(new_key, registry)
    if not registry:
        output.warn(["Every registry without a key of its own now gets this one: --registry limits a key to one."])
        labels = [label for label, other_key in identity.registry_keys().items() if other_key != new_key]
        if labels:
            hosts = ", ".join(label.rpartition("-")[0] for label in labels)
            output.warn([f"These keep their own keys: {hosts}."])
    _report_key(as_json, "Imported the key.", backup)


@key_group.command("copy")
@click.argument("old_url")
@click.argument("new_url")
@options.as_json
def copy_key(old_url: str, new_url: str, as_json: bool) -> None:
    """Take your key along to a registry's new address."""
    sentence = f"{base_url(new_url)} now has the key of {base_url(old_url)}."
    backup = identity.copy_key(old_url, new_url)
    _report_key(as_json, sentence, backup)


def _report_key(as_json: bool, sentence: str, backup: Path | None) -> None:
    """Say that a key is in use now. `backup` is the file that keeps the one that it replaced."""
    if os.environ.get(identity.KEY_VARIABLE):
        output.warn([f"{identity.KEY_VARIABLE} is set, and is used in place of this key."])
    if backup:
        output.done(as_json, f"{sentence} The previous one is kept in {backup}", previous=str(backup))
    else:
        output.done(as_json, sentence, previous=None)


@key_group.command("list")
@options.registry
@options.as_json
@coroutines.asynchronous
async def list_keys(as_json: bool) -> None:
    """Show your creator id, handles, storage and keys."""
    async with RegistryClient() as client:
        account = await client.account(creator_key())
    if as_json:
        output.print_json(account.model_dump())
        return
    handles = ", ".join(account.handles) or "none"
    quota = f" of {account.quota_bytes >> 20:,}" if account.quota_bytes else ""
    output.say(f"Creator {account.creator_id}")
    output.say(f"Handles: {handles}")
    output.say(f"Stored: {account.stored_bytes / 2**20:,.1f}{quota} MiB")
    rows = []
    for key in account.keys:
        scope = " ".join([key.scope or "full", *(key.apps or ())])
        mark = "this one" if key.current else ""
        rows.append((key.id, scope, output.date(key.created_at), output.date(key.revoked_at), key.name, mark))
    output.table(("Key id", "Scope", "Added", "Revoked", "Name", ""), rows)


@key_group.command("add")
@click.argument("key", required=False)
@click.option("--scope", type=click.Choice(get_args(KeyScope)), default="full", help="What it may do.")
@click.option("--app", "apps", multiple=True, metavar="REF", help="With --scope publish, only this app. Repeatable.")
@click.option("--name", default="", help="What to call it in the list of your keys.")
@click.option("--replace", is_flag=True, help="With --scope recovery, read the present one from standard input.")
@options.registry
@options.as_json
@coroutines.asynchronous
async def add_key(
    key: str | None, scope: KeyScope, apps: tuple[str, ...], name: str, replace: bool, as_json: bool
) -> None:
    """Add another key: KEY, or a new one that is printed once.

    A publish key, as for CI, only publishes. A recovery key only manages keys: keep it offline.
    """
    if replace and scope != "recovery":
        raise click.UsageError("--replace goes with --scope recovery")
    new_key = identity.checked_key(key, "what you gave") if key else secrets.token_hex(32)
    async with RegistryClient() as client:
        authorizing_key = _ask_recovery_key() if replace else creator_key()
        key_id = await client.add_key(new_key, authorizing_key, scope=scope, apps=apps or None, name=name)
    sentence = f"Added key {key_id}."
    if not key:
        sentence += f" Keep it somewhere safe:\n{new_key}"
    output.done(as_json, sentence, id=key_id, key=new_key)


@key_group.command("revoke")
@click.argument("key_id")
@options.registry
@options.as_json
@coroutines.asynchronous
async def revoke_key(key_id: str, as_json: bool) -> None:
    """Revoke a key for good, by the id that `key list` shows."""
    async with RegistryClient() as client:
        await client.revoke_key(key_id, creator_key())
    output.done(as_json, f"Revoked key {key_id}.")


@key_group.command("recover")
@options.registry
@options.as_json
@coroutines.asynchronous
async def recover(as_json: bool) -> None:
    """Revoke all your keys with the recovery key, which is read from standard input, and use a new one."""
    recovery_key = _ask_recovery_key()
    new_key = secrets.token_hex(32)
    async with RegistryClient() as client:
        recovered = await access.recover(client, recovery_key, new_key)
    backup = identity.import_key(new_key, client.url)
    revoked = ", ".join(recovered.revoked) or "none"
    sentence = f"Your key is now {recovered.id}. All others but the recovery key are revoked: {revoked}."
    _report_key(as_json, sentence, backup)


def _ask_recovery_key() -> str:
    return identity.checked_key(output.ask_secret("Recovery key"), "what you gave")
