"""This module compares a version of a listed app with the one before it, for the site."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

from ...bundle.diff import VersionChange, diff_apps
from ...bundle.errors import InvalidApp, NotFound
from ...bundle.validate import parse_bundle
from ...storage import versions
from ..context import Registry
from ..errors import Gone
from .rendering import reach

Obstacle = Literal["first", "withdrawn", "unreadable"]


@dataclass(frozen=True)
class ShownChanges:
    """ShownChanges are a diff as a page shows it: bounded, and with every invisible character spelled out."""

    new_reach: list[reach.ShownFinding]
    others: list[VersionChange]
    omitted: int
    needs_consent: bool


@dataclass(frozen=True)
class Comparison:
    version: int
    earlier: int | None = None
    changes: ShownChanges | None = None
    obstacle: Obstacle | None = None  # why there are no changes to show


async def compare(registry: Registry, app: int, version: int, address: str) -> Comparison:
    """Compare a version with the one before it. A withdrawn version's bundle is never opened."""
    pair = await registry.read(versions.with_previous, app, version)
    if not pair or pair[0].version != version:
        raise NotFound("this app has no such version")
    if pair[0].withdrawn:
        raise Gone(f"version {version} was withdrawn when the creator hid the app's workflow")
    if len(pair) == 1:
        return Comparison(version, obstacle="first")
    new, old = pair
    if old.withdrawn:
        return Comparison(version, old.version, obstacle="withdrawn")
    async with registry.reading:
        old_bundle = await registry.blobs.get(old.sha256)
        both = old_bundle + await registry.blobs.get(new.sha256)
        try:
            changes = await registry.offload(partial(_diff, len(old_bundle)), both, address)
        except InvalidApp:  # today's rules refuse a stored bundle, or the two are past a worker's budget
            return Comparison(version, old.version, obstacle="unreadable")
    return Comparison(version, old.version, changes)


def _diff(old_size: int, both: bytes) -> ShownChanges:
    """Compare two bundles, which come joined since a worker takes one run of bytes."""
    new = parse_bundle(both[old_size:])
    diff = diff_apps(parse_bundle(both[:old_size]), new)
    new_reach = [reach.show(finding, new.prompt) for finding in reach.findings_that_fit(diff.new_reach)]
    others = [_visible(change) for change in diff.changes if (change.topic, change.action) != ("reach", "added")]
    total = len(diff.changes) + diff.omitted
    return ShownChanges(new_reach, others, total - len(new_reach) - len(others), diff.needs_consent)


def _visible(change: VersionChange) -> VersionChange:
    before = change.before and reach.visible(change.before)
    after = change.after and reach.visible(change.after)
    return VersionChange(change.topic, change.action, reach.visible(change.subject), before, after)
