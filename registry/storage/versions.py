"""These queries store and read an app's versions, each with what was derived from its bundle."""

import json
from dataclasses import dataclass
from typing import NamedTuple, TypedDict, Unpack

from ..bundle.jsonio import Json
from ..protocol.app_info import VersionDetail
from ..protocol.replies import Version
from .database.connections import Connection, assignments, column, columns_of, execute, insertion, row, rows, scalar

LAST = 2**31 - 1  # no version has a higher number
NEXT_ARRIVAL = "(SELECT coalesce(max(seq), 0) + 1 FROM changes)"
_MAX_PAGE_ROWS = 1_000
_ROW_BYTES = 200  # of a version as JSON, without its changelog
_AS_JSON = """(SELECT CAST(row_to_json(fields) AS text) FROM (
    SELECT version, sha256, size, changelog, created_at, yanked, withdrawn) fields)"""


@dataclass(frozen=True)
class Derived:
    """Derived holds what is worked out from a bundle once, so that reading an app need not open it."""

    detail: str  # a VersionDetail as JSON, which replies include without parsing it
    rules_revision: int
    pricing: str | None
    # None where earlier rules derived the version, or its bundle could not be read within a worker's budget.
    search_text: str | None = None
    summary: str | None = None
    description_html: str | None = None
    translated: str | None = None  # JSON: `name`, `summary` and `html` by language
    outline: str | None = None
    # These are also None for a hidden app.
    graph_svgz: bytes | None = None  # None until `keep_picture`, so deriving again discards the picture
    workflow_start: int | None = None  # in the bundle's bytes
    workflow_end: int | None = None
    tasks: list[str] | None = None
    wish_terms: list[int] | None = None
    content_digest: str | None = None  # from `bundle.content`, or None if the bundle could not be read
    download_size: int | None = None  # None if that of any model is unknown
    reach: list[str] | None = None  # its kinds, or None if the prompt was not looked at
    node_facets: list[int] | None = None  # of its packs and classes, to look for in the blocklist
    graph_digest: str | None = None  # which copies of its prompt share


@dataclass(frozen=True)
class Contents:
    """Contents is what a version's row says of its bundle."""

    name: str
    description: str
    hide_workflow: bool
    hosted_only: bool
    derived: Derived | None  # None if the bundle is not stored here


class Flags(TypedDict, total=False):
    yanked: bool
    withdrawn: bool


class _VersionRow(NamedTuple):
    version: int
    sha256: str
    size: int
    changelog: str
    created_at: int
    yanked: bool
    withdrawn: bool


class _VersionJson(NamedTuple):
    entry: str
    more: bool


class VersionsPage(NamedTuple):
    entries: str  # JSON objects, with commas between them
    last: int | None  # the lowest of them, if there are more below it


class BundleRow(NamedTuple):
    """A BundleRow locates a version's bundle. Its fields are all None if the app has no such version."""

    sha256: str | None
    size: int | None
    withdrawn: bool | None


class Outdated(NamedTuple):
    """An Outdated version was derived by older rules than today's."""

    rules_revision: int
    app: int
    version: int
    app_id: str
    sha256: str
    name: str
    description: str
    pricing: str | None
    detail: str


def read_detail(stored: str) -> VersionDetail:
    """Parse a stored detail. It is not validated, since a stricter check must not lock out what is stored."""
    return VersionDetail.model_construct(**json.loads(stored))


def detail_as_json(detail: VersionDetail) -> Json:
    """Return a detail as it is stored and sent, without the facts that have their default."""
    facts = {}
    for name, field in VersionDetail.model_fields.items():
        value = getattr(detail, name)
        if value != field.default:
            facts[name] = value
    return facts


async def add(transaction: Connection, app: int, version: Version, contents: Contents) -> None:
    columns = {"app": app, **version.model_dump(), **vars(contents)}
    derived = columns.pop("derived")
    if derived:
        columns.update(vars(derived))
    await execute(transaction, insertion("versions", columns, arrival=NEXT_ARRIVAL), **columns)


async def set_flags(transaction: Connection, app: int, version: int, **flags: Unpack[Flags]) -> None:
    sql = f"UPDATE versions SET {assignments(flags)} WHERE app = :app AND version = :version"
    await execute(transaction, sql, app=app, version=version, **flags)


async def last_number(connection: Connection, app: int) -> int:
    return int(await scalar(connection, "SELECT coalesce(max(version), 0) FROM versions WHERE app = :app", app=app))


async def of_app(connection: Connection, app: int) -> list[Version]:
    """Return all of an app's versions, the newest first."""
    sql = f"SELECT {columns_of(_VersionRow)} FROM versions WHERE app = :app ORDER BY version DESC"
    version_rows = await rows(connection, _VersionRow, sql, app=app)
    return [Version(**version._asdict()) for version in version_rows]


async def with_previous(connection: Connection, app: int, version: int) -> list[Version]:
    """Return an app's two newest versions up to this number, the newer first."""
    sql = f"""SELECT {columns_of(_VersionRow)} FROM versions WHERE app = :app AND version <= :version
              ORDER BY version DESC LIMIT 2"""
    version_rows = await rows(connection, _VersionRow, sql, app=app, version=version)
    return [Version(**version._asdict()) for version in version_rows]


def _page_query(order: str) -> str:
    """Return SQL for the versions from :first to :last that fill :room bytes, each with whether `more` follow."""
    return f"""SELECT * FROM (
                   SELECT *, lead(version) OVER run IS NOT NULL AS more, row_number() OVER run AS place,
                          sum(octet_length(changelog) + {_ROW_BYTES}) OVER (
                              run ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS used
                   FROM (SELECT {columns_of(_VersionRow)} FROM versions WHERE app = :app
                         AND version BETWEEN CAST(:first AS bigint) AND CAST(:last AS bigint)
                         ORDER BY version {order} LIMIT {_MAX_PAGE_ROWS + 1}) chosen
                   WINDOW run AS (ORDER BY version {order})
               ) counted WHERE place <= {_MAX_PAGE_ROWS} AND coalesce(used, 0) < :room"""


async def oldest(connection: Connection, app: int, first: int, last: int, room: int) -> tuple[list[Version], bool]:
    """Return about `room` bytes of the versions from `first` to `last`, oldest first, and whether more follow."""
    if first > last:
        return [], False
    sql = f"SELECT {_AS_JSON} AS entry, more FROM ({_page_query('ASC')}) v ORDER BY version"
    page = await rows(connection, _VersionJson, sql, app=app, first=first, last=last, room=room)
    has_more = bool(page) and page[-1].more
    return [Version.model_validate_json(version.entry) for version in page], has_more


async def newest_json(connection: Connection, app: int, before: int, room: int) -> VersionsPage:
    """Return about `room` bytes of versions, newest first. Postgres writes the JSON, as there may be many."""
    sql = f"""SELECT coalesce(string_agg({_AS_JSON}, ',' ORDER BY version DESC), '') AS entries,
                     CASE WHEN bool_and(more) THEN min(version) END AS last FROM ({_page_query("DESC")}) v"""
    page = await row(connection, VersionsPage, sql, app=app, first=1, last=before - 1, room=room)
    assert page is not None
    return page


async def live_bundle(connection: Connection, app_id: str, version: int | None) -> BundleRow | None:
    """Locate the bundle of a version, by default the latest. Return None if there is no such live app."""
    return await row(
        connection,
        BundleRow,
        """SELECT v.sha256, v.size, v.withdrawn FROM apps a
           LEFT JOIN versions v ON v.app = a.number AND v.version = coalesce(:version, a.version)
           WHERE a.id = :id AND a.status = 'live'""",
        id=app_id,
        version=version,
    )


async def stored_outline(connection: Connection, app: int, version: int) -> str | None:
    sql = "SELECT outline FROM versions WHERE app = :app AND version = :version"
    outline: str | None = await scalar(connection, sql, app=app, version=version)
    return outline


async def stored_picture(connection: Connection, app_id: str, version: int) -> bytes | None:
    sql = "SELECT graph_svgz FROM versions WHERE app = (SELECT number FROM apps WHERE id = :id) AND version = :version"
    picture: bytes | None = await scalar(connection, sql, id=app_id, version=version)
    return picture


async def keep_picture(connection: Connection, app_id: str, version: int, picture: bytes, revision: int) -> None:
    """Store the picture of a version's graph, unless the version has met newer rules than those that drew it."""
    sql = """UPDATE versions SET graph_svgz = :picture
             WHERE app = (SELECT number FROM apps WHERE id = :id) AND version = :version
               AND rules_revision <= :revision"""
    await execute(connection, sql, id=app_id, version=version, picture=picture, revision=revision)


async def withdraw_open(transaction: Connection, app: int, before: int) -> list[int]:
    """Withdraw the earlier versions that hold a workflow, and return their numbers."""
    return await column(
        transaction,
        """UPDATE versions SET withdrawn = true
           WHERE app = :app AND version < :before AND NOT hide_workflow AND NOT withdrawn RETURNING version""",
        app=app,
        before=before,
    )


async def next_outdated(connection: Connection, revision: int, after: Outdated | None) -> Outdated | None:
    """Return the next version that was derived by rules older than `revision`."""
    return await row(
        connection,
        Outdated,
        """SELECT v.rules_revision, v.app, v.version, a.id AS app_id, v.sha256,
                  v.name, v.description, v.pricing, v.detail
           FROM versions v JOIN apps a ON a.number = v.app
           WHERE v.detail IS NOT NULL AND v.rules_revision < :revision
             AND (v.rules_revision, v.app, v.version) > (:last_revision, :last_app, :last_version)
           ORDER BY v.rules_revision, v.app, v.version LIMIT 1""",
        revision=revision,
        last_revision=after.rules_revision if after else -1,
        last_app=after.app if after else 0,
        last_version=after.version if after else 0,
    )


async def replace_derived(transaction: Connection, app: int, version: int, derived: Derived) -> bool:
    """Store what was derived again. Return False if another process has applied these rules or newer ones."""
    assignments = ", ".join(f"{name} = :{name}" for name in vars(derived))
    sql = f"""UPDATE versions SET {assignments}
              WHERE app = :app AND version = :version AND rules_revision < :rules_revision"""
    return await execute(transaction, sql, app=app, version=version, **vars(derived)) == 1
