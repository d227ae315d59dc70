"""What the site's pages read of an app's latest version, each in one statement."""

from typing import NamedTuple

from .database.connections import Connection, row, rows

VERSIONS_SHOWN = 30
_CHANGELOG_SHOWN = 600
_SMALL_DETAIL = 16 * 1024

_LATEST = "apps a JOIN versions v ON v.app = a.number AND v.version = a.version"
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
    # These four are None until the version is derived by today's rules.
    summary: str | None
    description_html: str | None
    form_html: str | None
    needs_html: str | None
    # And these two are None once it is. So is a large detail.
    description: str | None
    detail: str | None
    days: list[tuple[int, int, int]]  # day, stars, runs
    # The newest, and one more if there is one: version, created_at, yanked, withdrawn, sha256, changelog.
    versions: list[tuple[int, int, bool, bool, str, str]]


class WorkflowRow(NamedTuple):
    slug: str
    sha256: str
    hide_workflow: bool
    graph_svgz: bytes | None
    workflow_start: int | None
    workflow_end: int | None


class _Summary(NamedTuple):
    id: str
    summary: str


_APP_PAGE = f"""
    SELECT a.number, a.id, a.slug, v.name, a.creator_name AS creator, a.handle, a.version, a.updated_at, a.license,
           a.tags, a.thumbnail IS NOT NULL AS has_thumbnail, v.hide_workflow, r.nsfw, r.stars, r.runs,
           EXISTS (SELECT FROM stars WHERE app = a.number AND key_hash = :key) AS starred,
           v.summary, v.description_html, v.form_html, v.needs_html,
           CASE WHEN v.summary IS NULL THEN v.description END AS description,
           CASE WHEN v.summary IS NULL AND octet_length(v.detail) <= {_SMALL_DETAIL} THEN v.detail END AS detail,
           ARRAY(SELECT (day, stars, runs) FROM daily WHERE app = a.number AND day BETWEEN :first AND :last) AS days,
           ARRAY(SELECT (version, created_at, yanked, withdrawn, sha256,
                         CASE WHEN length(changelog) <= {_CHANGELOG_SHOWN} THEN changelog
                              ELSE left(changelog, {_CHANGELOG_SHOWN}) || '…' END)
                 FROM versions WHERE app = a.number ORDER BY version DESC LIMIT {VERSIONS_SHOWN + 1}) AS versions
    FROM {_LATEST} JOIN ranks r ON r.app = a.number WHERE {_BY_SLUG}"""


async def app_page(connection: Connection, slug: str, star_key_hash: bytes, days: range) -> AppPageRow | None:
    return await row(connection, AppPageRow, _APP_PAGE, slug=slug, key=star_key_hash, first=days[0], last=days[-1])


async def workflow(connection: Connection, slug: str) -> WorkflowRow | None:
    sql = f"""SELECT a.slug, v.sha256, v.hide_workflow, v.graph_svgz, v.workflow_start, v.workflow_end
              FROM {_LATEST} WHERE {_BY_SLUG}"""
    return await row(connection, WorkflowRow, sql, slug=slug)


async def summaries(connection: Connection, app_ids: list[str]) -> dict[str, str]:
    """Of those that have one."""
    one = f"SELECT a.id, v.summary FROM {_LATEST} WHERE a.id = wanted AND v.summary IS NOT NULL OFFSET 0"
    sql = f"SELECT one.* FROM unnest(CAST(:ids AS text[])) AS wanted, LATERAL ({one}) one"
    return dict(await rows(connection, _Summary, sql, ids=app_ids))
