"""Tells those who have installed an app what has become of it, and nothing else of an app that is not listed."""

from typing import get_args

from ...protocol.advisories import Advisories, AdvisoriesBody, Advisory, AdvisoryKind
from ...storage import advisories, moderation
from ...storage.advisories import VersionStanding
from ...storage.database.connections import Connection
from ...storage.search.text import facet
from ..context import Registry

_Blocklist = dict[int, moderation.BlockRow]  # by facet


async def answer(registry: Registry, question: AdvisoriesBody) -> Advisories:
    """Return the gravest advisory of each version that has any, in two statements."""
    return await registry.read(_answer, question)


async def _answer(connection: Connection, question: AdvisoriesBody) -> Advisories:
    asked = list(dict.fromkeys((app.id, app.version) for app in question.apps))
    blocklist = {facet(entry.kind, entry.name): entry for entry in await moderation.blocklist(connection)}
    standings = await advisories.standings(connection, asked, list(blocklist))
    found = []
    for standing in standings:
        candidates = [advisory for advisory in (_own(standing, blocklist), _from_source(standing)) if advisory]
        if not candidates:
            continue
        gravest = max(candidates, key=_gravity)
        if standing.status != "live":
            gravest.blocked = None
        found.append(gravest)
    return Advisories(advisories=found)


def _own(standing: VersionStanding, blocklist: _Blocklist) -> Advisory | None:
    kind = _kind(standing)
    if kind is None:
        return None
    advisory = Advisory(
        id=standing.id, version=standing.version, kind=kind, reason=standing.public_reason, harmful=standing.harmful
    )
    if kind == "blocked" and standing.blocked_facet is not None:
        entry = blocklist[standing.blocked_facet]
        advisory.reason = entry.reason
        advisory.blocked = entry.name
    return advisory


def _kind(standing: VersionStanding) -> AdvisoryKind | None:
    if standing.erased:
        return "erased"
    if standing.status in ("removed", "banned"):
        return "taken-down"
    if standing.blocked_facet is not None:  # also if it is unpublished, or its creator could hide the warning
        return "blocked"
    if standing.yanked and not standing.unpublished:
        return "yanked"
    if standing.status == "unpublished":
        return "unpublished"
    return None


def _from_source(standing: VersionStanding) -> Advisory | None:
    if standing.source_kind is None:
        return None
    return Advisory(
        id=standing.id,
        version=standing.version,
        kind=standing.source_kind,
        reason=standing.source_reason or "",
        harmful=bool(standing.source_harmful),
        blocked=standing.source_blocked,
    )


def _gravity(advisory: Advisory) -> tuple[bool, int, bool]:
    return advisory.harmful, -get_args(AdvisoryKind).index(advisory.kind), bool(advisory.reason)
