"""Apps, their slugs and their versions."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import insert, update

from .database import locks, tables
from .database.connections import Connection, Record, column, execute, row, rows, scalar


async def lock(transaction: Connection, app_id: str) -> Record | None:
    """The app, held against other writers until the transaction ends, even if it does not exist yet."""
    await locks.take(transaction, locks.APP, app_id)
    return await find(transaction, app_id)


async def find(connection: Connection, app_id: str) -> Record | None:
    return await row(connection, "SELECT * FROM apps WHERE id = :id", id=app_id)


async def id_for_slug(connection: Connection, slug: str) -> str | None:
    sql = "SELECT a.id FROM slugs s JOIN apps a ON a.number = s.app WHERE s.slug = :slug"
    app_id: str | None = await scalar(connection, sql, slug=slug)
    return app_id


async def numbers_of_creator(connection: Connection, creator_id: str) -> list[int]:
    return await column(connection, "SELECT number FROM apps WHERE creator_id = :id ORDER BY 1", id=creator_id)


async def mirrored_live_ids(connection: Connection, origin: str) -> list[str]:
    return await column(connection, "SELECT id FROM apps WHERE origin = :url AND NOT unpublished", url=origin)


async def create(transaction: Connection, **values: Any) -> int:
    result = await transaction.execute(insert(tables.apps).returning(tables.apps.c.number), values)
    return int(result.scalar_one())


async def change(transaction: Connection, app: int, **values: Any) -> None:
    await transaction.execute(update(tables.apps).where(tables.apps.c.number == app).values(values))


async def claim_slug(transaction: Connection, app: int, slug: str) -> bool:
    """Whether the slug is now, or already was, this app's. Slugs are never released."""
    await execute(transaction, "INSERT INTO slugs VALUES (:slug, :app) ON CONFLICT DO NOTHING", slug=slug, app=app)
    return bool(await scalar(transaction, "SELECT app = :app FROM slugs WHERE slug = :slug", slug=slug, app=app))


async def add_version(transaction: Connection, app: int, **values: Any) -> None:
    await transaction.execute(insert(tables.versions), {"app": app, **values})


async def change_version(transaction: Connection, app: int, version: int, **values: bool) -> None:
    chosen = (tables.versions.c.app == app) & (tables.versions.c.version == version)
    await transaction.execute(update(tables.versions).where(chosen).values(values))


async def last_version(connection: Connection, app: int) -> int:
    return int(await scalar(connection, "SELECT coalesce(max(version), 0) FROM versions WHERE app = :app", app=app))


async def versions(connection: Connection, app: int) -> Sequence[Record]:
    return await rows(
        connection,
        """SELECT version, sha256, size, changelog, created_at, yanked, withdrawn
           FROM versions WHERE app = :app ORDER BY version DESC""",
        app=app,
    )


async def withdraw_open_versions(transaction: Connection, app: int, before: int) -> list[int]:
    """Withdraw the earlier versions that hold a workflow, and name them."""
    return await column(
        transaction,
        """UPDATE versions SET withdrawn = true
           WHERE app = :app AND version < :before AND NOT hide_workflow AND NOT withdrawn RETURNING version""",
        app=app,
        before=before,
    )


async def standing(connection: Connection, app: int) -> Record:
    """The app with its creator's ban and its latest installable version: all that its listing follows from."""
    found = await row(
        connection,
        """SELECT a.*, c.ban_reason, v.version AS latest, v.name, v.description, v.detail
           FROM apps a LEFT JOIN creators c ON c.id = a.creator_id
           LEFT JOIN LATERAL (
               SELECT * FROM versions WHERE app = a.number AND NOT withdrawn AND NOT yanked
               ORDER BY version DESC LIMIT 1
           ) v ON true
           WHERE a.number = :app""",
        app=app,
    )
    assert found is not None
    return found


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
