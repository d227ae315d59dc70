"""Checks an app's claim to be based on another against what this registry has."""

from ...storage import apps, credits
from ...storage.database.connections import Connection
from ..context import Registry
from .releases import Release

_NOT_RECORDED = "No credit was recorded: the workflow names an app that is not here, or that it is not made from."


async def record(transaction: Connection, app: int, existing: apps.AppRow | None, release: Release) -> list[str]:
    """Record a release's credit if it holds, and return any warning. A credit that was recorded earlier stays."""
    credit = release.based_on
    if credit is None:
        return []
    if await _confirmed(transaction, release):
        await apps.change(transaction, app, based_on_id=credit.id, based_on_version=credit.version)
        return []
    if existing and existing.based_on_id == credit.id:  # it has grown apart from its original
        return []
    return [_NOT_RECORDED]


async def listed_original(registry: Registry, release: Release) -> credits.OriginalRow | None:
    """Return the app that a draft would credit, if the public may see it."""
    async with registry.db.autocommit() as connection:
        original = await _confirmed(connection, release)
    if original is None or not original.listed:
        return None
    return original


async def _confirmed(connection: Connection, release: Release) -> credits.OriginalRow | None:
    credit = release.based_on
    derived = release.contents.derived
    if credit is None or derived is None:
        return None
    original = await credits.original(connection, credit.id, credit.version)
    if original is None or original.based_on_id == release.app_id:
        return None
    if original.node_facets is None:  # it waits to be derived again
        return original
    if not _have_nodes_in_common(set(original.node_facets), set(derived.node_facets or [])):
        return None
    return original


def _have_nodes_in_common(theirs: set[int], ours: set[int]) -> bool:
    """Say whether the graph with fewer kinds of node shares at least half of them with the other."""
    return 2 * len(theirs & ours) >= min(len(theirs), len(ours))
