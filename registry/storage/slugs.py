"""Every slug that an app has had stays taken. An erased app's are kept only as digests, since they spell its names."""

from .database.connections import Connection, execute, scalar


def _digest(slug: str) -> str:
    """Return the SQL for a slug's digest. It has no slash, so it is never a slug itself."""
    return f"encode(sha256(convert_to({slug}, 'UTF8')), 'hex')"


_MATCHES = f"s.slug IN (CAST(:slug AS text), {_digest('CAST(:slug AS text)')})"


async def claim(transaction: Connection, app: int, slug: str) -> bool:
    """Say whether the slug is now, or already was, this app's."""
    # The lock waits for an erasure that is turning this slug into its digest.
    holder_sql = f"SELECT app FROM slugs s WHERE {_MATCHES} FOR SHARE"
    holder: int | None = await scalar(transaction, holder_sql, slug=slug)
    if holder is not None:
        return holder == app
    insert_sql = "INSERT INTO slugs (slug, app) VALUES (:slug, :app) ON CONFLICT DO NOTHING"
    return await execute(transaction, insert_sql, slug=slug, app=app) == 1


async def app_id(connection: Connection, slug: str) -> str | None:
    """Find the app that has had this slug, in any state."""
    sql = f"SELECT a.id FROM slugs s JOIN apps a ON a.number = s.app WHERE {_MATCHES}"
    holder_id: str | None = await scalar(connection, sql, slug=slug)
    return holder_id


async def conceal(transaction: Connection, app: int) -> None:
    """Replace an app's slugs with their digests, and call it by its id."""
    await execute(transaction, f"UPDATE slugs SET slug = {_digest('slug')} WHERE app = :app", app=app)
    await execute(transaction, "UPDATE apps SET slug = handle || '/' || id WHERE number = :app", app=app)
