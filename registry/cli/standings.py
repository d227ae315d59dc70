"""This is the part of `list` that asks the registries."""

import asyncio

from ..client import RegistryClient
from ..local import LocalApp
from ..local.store import advisories, versions

_ADVISORY_SECONDS = 3  # a list of apps does not wait long for its marks


def ask_registries(apps: list[LocalApp]) -> dict[str, versions.VersionStatus]:
    """Renew the apps' advisories, and return how their versions stand."""
    return asyncio.run(_ask(apps))


async def _ask(apps: list[LocalApp]) -> dict[str, versions.VersionStatus]:
    async with RegistryClient() as client:
        standings, _ = await asyncio.gather(
            versions.version_statuses(client, apps), advisories.refresh(apps, _ADVISORY_SECONDS)
        )
    return standings
