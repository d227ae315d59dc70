"""The table `apps`, which has a row for each app in any state."""

from typing import NamedTuple, TypedDict, Unpack

from ..protocol.app_info import Status
from .database import locks
from .database.connections import Connection, assignments, column, columns_of, execute, insertion, row, rows, scalar

DETAIL_START_CHARS = 8_000


class AppRow(NamedTuple):
    number: int
    id: str
    creator_id: str | None
    origin: str | None
    slug: str
    version: int
    thumbnail: str | None
    nsfw_declared: bool
    unpublished: bool
    takedown_reason: str | None
    erased: bool
    thumbnail_size: int
    thumbnail_lent: bool
    thumbnail_chosen: bool
    creator_name: str
    tasks: list[str]  # as its creator set them
    public_reason: str
    harmful: bool
    based_on_id: str | None
    held: bool


class Columns(TypedDict, total=False):
    """Columns are what can be set on an app."""

    creator_id: str
    origin: str
    creator_name: str
    handle: str
    slug: str
    tags: list[str]
    tasks: list[str]
    license: str
    thumbnail: str | None
    thumbnail_size: int
    thumbnail_lent: bool
    thumbnail_chosen: bool
    preview: str | None
    nsfw_declared: bool
    nsfw_marked: bool
    unpublished: bool
    takedown_reason: str | None
    public_reason: str
    harmful: bool
    held: bool
    featured: bool
    verified_at_source: bool
    allowed_name: str | None
    based_on_id: str | None
    based_on_version: int | None
    created_at: int
    updated_at: int
    version: int
    status: Status


class LiveApp(NamedTuple):
    number: int
    thumbnail: str | None
    thumbnail_size: int


class AppStanding(NamedTuple):
    """An AppStanding is an app with its creator's ban and its latest installable version, whose fields may be None."""

    status: Status
    version: int
    creator_name: str
    handle: str
    tags: list[str]
    tasks: list[str]
    nsfw: bool
    featured: bool
    unpublished: bool
    held: bool
    takedown_reason: str | None
    created_at: int
    ban_reason: str | None
    latest: int | None
    name: str | None
    description: str | None
    search_text: str | None
    derived_tasks: list[str] | None
    wish_terms: list[int] | None
    download_size: int | None
    reach: list[str] | None
    detail_start: str | None  # only where there is no search text yet


async def lock(transaction: Connection, app_id: str) -> AppRow | None:
    """Return the app, locked against other writers until the transaction ends, even if it does not exist yet."""
    await locks.take(transaction, locks.APP, app_id)
    return await find(transaction, app_id)


async def find(connection: Connection, app_id: str) -> AppRow | None:
    return await row(connection, AppRow, f"SELECT {columns_of(AppRow)} FROM apps WHERE id = :id", id=app_id)


async def erased_of(connection: Connection, creator_id: str) -> list[AppRow]:
    sql = f"SELECT {columns_of(AppRow)} FROM apps WHERE creator_id = :id AND erased ORDER BY number DESC"
    return await rows(connection, AppRow, sql, id=creator_id)


async def find_live(connection: Connection, app_id: str) -> LiveApp | None:
    """Return the app if the public may see it."""
    sql = "SELECT number, thumbnail, thumbnail_size FROM apps WHERE id = :id AND status = 'live'"
    return await row(connection, LiveApp, sql, id=app_id)


async def number_for_slug(connection: Connection, slug: str) -> int | None:
    number: int | None = await scalar(connection, "SELECT app FROM slugs WHERE slug = :slug", slug=slug)
    return number


async def last_number(connection: Connection) -> int:
    return int(await scalar(connection, "SELECT coalesce(max(number), 0) FROM apps"))


async def numbers_of_creator(connection: Connection, creator_id: str) -> list[int]:
    return await column(connection, "SELECT number FROM apps WHERE creator_id = :id ORDER BY 1", id=creator_id)


async def mirrored_live_ids(connection: Connection, origin: str) -> list[str]:
    return await column(connection, "SELECT id FROM apps WHERE origin = :url AND NOT unpublished", url=origin)


async def save(transaction: Connection, existing: AppRow | None, app_id: str, columns: Columns) -> int:
    """Change the app, or create it with no slug yet. Return its number."""
    if existing:
        await change(transaction, existing.number, **columns)
        return existing.number
    values = {"id": app_id, "slug": "", **columns}
    return int(await scalar(transaction, f"{insertion('apps', values)} RETURNING number", **values))


async def change(transaction: Connection, app: int, **columns: Unpack[Columns]) -> None:
    await execute(transaction, f"UPDATE apps SET {assignments(columns)} WHERE number = :app", app=app, **columns)


async def set_advisory(transaction: Connection, app: int, public_reason: str | None, harmful: bool | None) -> None:
    """Set what advisories say of a removed app. What is None stays as it is."""
    sql = """UPDATE apps SET public_reason = coalesce(:reason, public_reason), harmful = coalesce(:harmful, harmful)
             WHERE number = :app"""
    await execute(transaction, sql, app=app, reason=public_reason, harmful=harmful)


async def standing(connection: Connection, app: int) -> AppStanding:
    """Return all that decides whether and how an app is listed."""
    app_standing = await row(
        connection,
        AppStanding,
        f"""SELECT a.status, a.version, a.creator_name, a.handle, a.tags, a.tasks,
                  a.nsfw_declared OR a.nsfw_marked AS nsfw, a.featured,
                  a.unpublished, a.held, a.takedown_reason, a.created_at, c.ban_reason,
                  v.version AS latest, v.name, v.description, v.search_text,
                  v.tasks AS derived_tasks, v.wish_terms, v.download_size, v.reach,
                  CASE WHEN v.search_text IS NULL THEN left(v.detail, {DETAIL_START_CHARS}) END AS detail_start
           FROM apps a LEFT JOIN creators c ON c.id = a.creator_id
           LEFT JOIN LATERAL (
               SELECT * FROM versions WHERE app = a.number AND NOT withdrawn AND NOT yanked
               ORDER BY version DESC LIMIT 1
           ) v ON true
           WHERE a.number = :app""",
        app=app,
    )
    assert app_standing is not None  # apps are never deleted
    return app_standing


async def set_rank(transaction: Connection, app: int, *, listed: bool, nsfw: bool, created_at: int) -> None:
    await execute(
        transaction,
        """INSERT INTO ranks (app, listed, nsfw, created_at) VALUES (:app, :listed, :nsfw, :created_at)
           ON CONFLICT (app) DO UPDATE SET listed = excluded.listed, nsfw = excluded.nsfw""",
        app=app,
        listed=listed,
        nsfw=nsfw,
        created_at=created_at,
    )
