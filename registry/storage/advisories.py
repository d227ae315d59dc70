"""These queries read what has become of versions, and keep what a mirror's source says of them."""

from typing import NamedTuple

from ..protocol.advisories import Advisory
from ..protocol.app_info import Status
from .database.connections import Connection, execute, rows


class VersionStanding(NamedTuple):
    """A VersionStanding has all that an advisory may tell of a version, and so no private reason."""

    id: str
    version: int
    status: Status
    erased: bool
    unpublished: bool
    yanked: bool
    public_reason: str
    harmful: bool
    blocked_facet: int | None
    # These are None unless the app is a copy, and its source has an advisory.
    source_kind: str | None
    source_reason: str | None
    source_harmful: bool | None
    source_blocked: str | None


class CopiedVersion(NamedTuple):
    id: str
    version: int


async def standings(
    connection: Connection, asked: list[tuple[str, int]], blocked_facets: list[int]
) -> list[VersionStanding]:
    """Return a row for each id and version whose app has been public, in the same order."""
    return await rows(
        connection,
        VersionStanding,
        """SELECT a.id, asked.version, a.status, a.erased, a.unpublished, coalesce(v.yanked, false) AS yanked,
                  a.public_reason, a.harmful,
                  (SELECT min(facet) FROM unnest(v.node_facets) AS facet
                   WHERE facet = ANY(CAST(:blocked AS bigint[]))) AS blocked_facet,
                  m.kind AS source_kind, m.reason AS source_reason, m.harmful AS source_harmful,
                  m.blocked AS source_blocked
           FROM unnest(CAST(:ids AS text[]), CAST(:versions AS integer[])) WITH ORDINALITY AS asked (id, version, place)
           JOIN apps a ON a.id = asked.id AND NOT a.held
           LEFT JOIN versions v ON v.app = a.number AND v.version = asked.version
           LEFT JOIN LATERAL (
               SELECT * FROM mirrored_advisories
               WHERE app = a.number AND (version = asked.version OR kind <> 'blocked') LIMIT 1
           ) m ON true
           ORDER BY asked.place""",
        ids=[app_id for app_id, _ in asked],
        versions=[version for _, version in asked],
        blocked=blocked_facets,
    )


async def copied_versions(connection: Connection, origin: str) -> list[CopiedVersion]:
    """Return every version that was copied from a source. An erased app has only the number of its last."""
    sql = """SELECT a.id, coalesce(v.version, a.version) AS version
             FROM apps a LEFT JOIN versions v ON v.app = a.number WHERE a.origin = :origin"""
    return await rows(connection, CopiedVersion, sql, origin=origin)


async def replace_mirrored(transaction: Connection, origin: str, advisories: list[Advisory]) -> None:
    """Keep these advisories for the copies from a source, in place of those that it gave before."""
    sql = "DELETE FROM mirrored_advisories m USING apps a WHERE a.number = m.app AND a.origin = :origin"
    await execute(transaction, sql, origin=origin)
    await execute(
        transaction,
        """INSERT INTO mirrored_advisories (app, version, kind, reason, harmful, blocked)
           SELECT a.number, given.version, given.kind, given.reason, given.harmful, given.blocked
           FROM json_to_recordset(CAST(CAST(:given AS text) AS json))
                AS given (id text, version integer, kind text, reason text, harmful boolean, blocked text)
           JOIN apps a ON a.id = given.id AND a.origin = :origin
           ON CONFLICT DO NOTHING""",
        given=f"[{','.join(advisory.model_dump_json() for advisory in advisories)}]",
        origin=origin,
    )
