"""The commands for private registries: `login`, `logout` and `promote`."""

import os
from dataclasses import asdict

import click

from ..client import RegistryClient, access, identity, tokens
from ..client.allowlist import own_registry
from ..local.publishing import promotion
from ..protocol.access import split_token
from . import coroutines, options, output


@click.command()
@click.argument("url", required=False)
@options.registry
@options.as_json
@coroutines.asynchronous
async def login(url: str | None, as_json: bool) -> None:
    """Keep an access token for a registry. It is read from standard input, unless the URL ends in /t/<token>."""
    url, token = split_token(url or os.environ.get("COMFY_APPS_REGISTRY") or own_registry())
    token = tokens.checked_token(token or output.ask_secret("Access token"))
    async with RegistryClient(url, token=token) as client:
        grant = await access.fetch_grant(client)
    identity.save_token(client.url, token)
    if tokens.token_for(client.url) != token:
        output.warn(["The settings give another token for this registry, which is used in place of this one."])
    sentence = f"Logged in to {client.url} as {grant.name}, who may {grant.scope}."
    output.done(as_json, sentence, registry=client.url, **grant.model_dump())


@click.command()
@click.argument("url", required=False)
@options.registry
@options.as_json
def logout(url: str | None, as_json: bool) -> None:
    """Forget the access token for a registry."""
    identity.forget_token(url or own_registry())
    output.done(as_json, "Logged out.")


@click.command()
@click.argument("ref")
@click.option("--to", required=True, metavar="URL", help="The registry that gets it.")
@click.option("--shared-key", is_flag=True, help="Send it the creator key that you share between registries.")
@options.registry
@options.as_json
@coroutines.asynchronous
async def promote(ref: str, to: str, shared_key: bool, as_json: bool) -> None:
    """Publish a version from this registry on another, with the same bytes and number.

    COMFY_APPS_TO_KEY and COMFY_APPS_TO_TOKEN can give the other registry's creator key and access token.
    """
    _, token_in_url = split_token(to)
    token = token_in_url or os.environ.get(promotion.TOKEN_VARIABLE) or tokens.token_for(to) or ""
    async with RegistryClient() as source, RegistryClient(to, token=token) as target:
        result = await promotion.promote(source, target, ref, shared_key)
    output.warn(result.warnings)
    title = f"{result.slug}@{result.version}"
    if result.changed:
        output.done(as_json, f"Promoted {title} to {target.url}.", **asdict(result))
    else:
        output.done(as_json, f"{target.url} has {title} already.", **asdict(result))
