"""The commands of `admin` for access tokens and recovery keys."""

import re
import secrets
from datetime import UTC, datetime
from typing import get_args

import click

from ...protocol.access import TokenScope
from ...protocol.requests import NewKey
from ...services.accounts import access
from ...services.context import Registry
from ...services.moderation import actions
from .. import options, output
from .command import ACTOR, admin_command

_SECONDS_IN = {"s": 1, "m": 60, "h": 3_600, "d": 86_400}


@admin_command("add", create=True)
@click.argument("name")
@click.option("--scope", required=True, type=click.Choice(get_args(TokenScope)), help="Each includes those before it.")
@click.option("--expires", metavar="WHEN", help="After a time such as 12h or 90d, or at a UTC date such as 2030-01-31.")
@click.option("--no-publish-limit", is_flag=True, help="Exempt it from the rates of publishing and uploading.")
async def add(
    registry: Registry, name: str, scope: TokenScope, expires: str | None, no_publish_limit: bool, as_json: bool
) -> None:
    """Make a token, and print it once."""
    expires_at = None if expires is None else _parse_expiry(expires, registry.now())
    token = await access.add(registry, ACTOR, name, scope, expires_at, no_publish_limit)
    output.done(as_json, token, token=token, name=name, scope=scope, expires_at=expires_at)


def _parse_expiry(text: str, now: int) -> int:
    """Return the time in seconds that `--expires` names."""
    duration = re.fullmatch("([0-9]{1,5})([smhd])", text)
    if duration:
        amount, unit = duration.groups()
        return now + int(amount) * _SECONDS_IN[unit]
    try:
        moment = datetime.fromisoformat(text)
        return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    except ValueError:
        raise click.UsageError("--expires takes a time such as 12h or 90d, or a date such as 2030-01-31") from None


@admin_command("list")
async def list_tokens(registry: Registry, as_json: bool) -> None:
    """List the tokens, with their last use to the minute."""
    tokens = await access.listed(registry)
    if as_json:
        entries = [token._asdict() for token in tokens]
        for entry in entries:
            del entry["token_hash"]
        output.print_json({"tokens": entries})
        return
    rows = []
    for token in tokens:
        scope = f"{token.scope}, no publish limit" if token.unlimited else token.scope
        times = (token.created_at, token.expires_at, token.last_used_at, token.revoked_at)
        rows.append((token.name, scope, *map(output.date, times)))
    output.table(("Name", "Scope", "Added", "Expires", "Last used", "Revoked"), rows)


@admin_command("revoke")
@click.argument("name")
async def revoke(registry: Registry, name: str, as_json: bool) -> None:
    """Revoke a token for good. Its name can be used again."""
    await access.revoke(registry, ACTOR, name)
    output.done(as_json, f"Revoked {name}.")


@click.group("token", commands=[add, list_tokens, revoke])
@options.data_dir
def token_group() -> None:
    """Add, list and revoke access tokens."""


@admin_command("recovery-key")
@click.argument("creator")
async def recovery_key(registry: Registry, creator: str, as_json: bool) -> None:
    """Give a creator a new recovery key in place of any that they have, and print it once."""
    key = secrets.token_hex(32)
    key_id = await actions.replace_recovery_key(registry, ACTOR, creator, NewKey(key=key))
    output.done(as_json, key, key=key, id=key_id)


COMMANDS = [token_group, recovery_key]
