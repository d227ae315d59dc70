"""These queries read what the site's pages show of an app's latest version, each in one statement."""

from typing import NamedTuple

from . import credits, examples
from .cards import TASKS, VERIFIED
from .database.connections import Connection, column, row, rows, scalar
from .search.text import facet

VERSIONS_SHOWN = 30
_CHANGELOG_SHOWN = 600
_SMALL_DETAIL = 16 * 1024
_MEDIA = ("video", "3d", "audio", "images", "text")  # an app that makes several is known by the first

_LATEST = "apps a JOIN versions v ON v.app = a.number AND v.version = a.version"
# `zh` comes before `zh-CN`, and that before `zh-TW`.
_TRANSLATED = """(SELECT value FROM json_each(CAST(v.translated AS json)) WHERE split_part(key, '-', 1) = :language
                  ORDER BY key COLLATE "C" LIMIT 1)"""
_BY_SLUG = "a.number = (SELECT app FROM slugs WHERE slug = :slug) AND a.status = 'live'"


class AppPageRow(NamedTuple):
    number: int
    id: str
    slug: str
    name: str
    creator: str
    handle: str
    version: int
    updated_at: int
    license: str
    tags: list[str]
    has_thumbnail: bool
    hide_workflow: bool
    nsfw: bool
    stars: int
    runs: int
    starred: bool
    verified: bool
    featured: bool
    based_on: str | None  # JSON
    has_remixes: bool  # some app, which need not be listed, is based on it
    tasks: list[str]
    download_size: int | None
    examples: str | None  # for `examples.from_json`
    translated: str | None  # JSON, of the language that was parameters for
    # These three are None until the version is derived by today's rules.
    summary: str | None
    description_html: str | None
    outline: str | None
    # And these two are None once it is. So is a large detail.
    description: str | None
    detail: str | None
    days: list[tuple[int, int, int]]  # day, stars, runs
    # The newest, and one more if there is one: version, created_at, yanked, withdrawn, sha256, changelog.
    versions: list[tuple[int, int, bool, bool, str, str]]


class WorkflowRow(NamedTuple):
    id: str
    version: int
    slug: str
    sha256: str
    nsfw: bool
    hide_workflow: bool
    graph_svgz: bytes | None
    workflow_start: int | None
    workflow_end: int | None


class TileRow(NamedTuple):
    """A TileRow has all that an app's card in a grid shows."""

    id: str
    card: str
    stars: int
    runs: int
    summary: str | None
    # In the language that was parameters for.
    translated_name: str | None
    translated_summary: str | None
    credits: bool
    makes: str | None


_APP_PAGE = f"""
    SELECT a.number, a.id, a.slug, v.name, a.creator_name AS creator, a.handle, a.version, a.updated_at, a.license,
           a.tags, a.thumbnail IS NOT NULL AS has_thumbnail, v.hide_workflow, r.nsfw, r.stars, r.runs,
           EXISTS (SELECT FROM stars WHERE app = a.number AND key_hash = :key) AS starred,
           {VERIFIED} AS verified, a.featured, {credits.BASED_ON} AS based_on,
           EXISTS (SELECT FROM apps WHERE based_on_id = a.id) AS has_remixes,
           {TASKS} AS tasks, v.download_size, {examples.SHOWN} AS examples,
           CAST({_TRANSLATED} AS text) AS translated,
           v.summary, v.description_html, v.outline,
           CASE WHEN v.summary IS NULL THEN v.description END AS description,
           CASE WHEN v.outline IS NULL AND octet_length(v.detail) <= {_SMALL_DETAIL} THEN v.detail END AS detail,
           ARRAY(SELECT (day, stars, runs) FROM daily WHERE app = a.number AND day BETWEEN :first AND :last) AS days,
           ARRAY(SELECT (version, created_at, yanked, withdrawn, sha256,
                         CASE WHEN length(changelog) <= {_CHANGELOG_SHOWN} THEN changelog
                              ELSE left(changelog, {_CHANGELOG_SHOWN}) || '…' END)
                 FROM versions WHERE app = a.number ORDER BY version DESC LIMIT {VERSIONS_SHOWN + 1}) AS versions
    FROM {_LATEST} JOIN ranks r ON r.app = a.number WHERE {_BY_SLUG}"""


_MAKES = " ".join(f"WHEN {facet('output', medium)} = ANY(s.facets) THEN '{medium}'" for medium in _MEDIA)
_TILES = f"""
    SELECT one.* FROM unnest(CAST(:ids AS text[])) AS wanted, LATERAL (
        SELECT a.id, c.card, r.stars, r.runs, v.summary,
               texts ->> 'name' AS translated_name, texts ->> 'summary' AS translated_summary,
               {facet("credits", "1")} = ANY(s.facets) AS credits, CASE {_MAKES} END AS makes
        FROM {_LATEST} JOIN ranks r ON r.app = a.number JOIN cards c ON c.app = a.number
             LEFT JOIN search s ON s.app = a.number,
             LATERAL (SELECT {_TRANSLATED} AS texts OFFSET 0) translation
        WHERE a.id = wanted AND r.listed AND (:nsfw OR NOT r.nsfw) OFFSET 0) one"""


async def app_page(
    connection: Connection, slug: str, key_hash: bytes, days: range, language: str, nsfw: bool
) -> AppPageRow | None:
    parameters = {"slug": slug, "key": key_hash, "first": days[0], "last": days[-1], "language": language}
    return await row(connection, AppPageRow, _APP_PAGE, nsfw=nsfw, **parameters)


async def outline(connection: Connection, slug: str) -> str | None:
    stored: str | None = await scalar(connection, f"SELECT v.outline FROM {_LATEST} WHERE {_BY_SLUG}", slug=slug)
    return stored


async def workflow(connection: Connection, slug: str) -> WorkflowRow | None:
    sql = f"""SELECT a.id, a.version, a.slug, v.sha256, r.nsfw, v.hide_workflow, v.graph_svgz,
                     v.workflow_start, v.workflow_end
              FROM {_LATEST} JOIN ranks r ON r.app = a.number WHERE {_BY_SLUG}"""
    return await row(connection, WorkflowRow, sql, slug=slug)


async def tiles(connection: Connection, app_ids: list[str], language: str, nsfw: bool) -> list[TileRow]:
    """Return the tiles of those apps that are listed, in the same order."""
    tile_rows = await rows(connection, TileRow, _TILES, ids=app_ids, language=language, nsfw=nsfw)
    by_id = {tile.id: tile for tile in tile_rows}
    return [by_id[app_id] for app_id in app_ids if app_id in by_id]


async def starred_ids(connection: Connection, key_hash: bytes, nsfw: bool, skip: int, limit: int) -> list[str]:
    """Return the ids of the listed apps that this key has starred, the latest star first."""
    sql = """SELECT a.id FROM stars s JOIN ranks r ON r.app = s.app JOIN apps a ON a.number = s.app
             WHERE s.key_hash = :key AND r.listed AND (:nsfw OR NOT r.nsfw)
             ORDER BY s.created_at DESC, s.app DESC OFFSET :skip LIMIT :limit"""
    return await column(connection, sql, key=key_hash, nsfw=nsfw, skip=skip, limit=limit)


async def later_handle(connection: Connection, handle: str) -> str | None:
    """Return the handle to which this one's owner has moved its apps. Their other handles stay unconnected."""
    sql = """SELECT a.handle FROM handles h, slugs s JOIN apps a ON a.number = s.app
             WHERE h.handle = :handle AND s.slug >= :first AND s.slug < :past AND a.status = 'live'
               AND a.handle <> h.handle AND a.creator_id IS NOT DISTINCT FROM h.creator_id
             ORDER BY a.updated_at DESC, a.number DESC LIMIT 1"""
    new_handle: str | None = await scalar(connection, sql, handle=handle, first=f"{handle}/", past=f"{handle}0")
    return new_handle
