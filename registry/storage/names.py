"""These queries read and mark creators' display names: the verified ones, and who else uses which."""

from typing import NamedTuple

from .cards import VERIFIED
from .database.connections import Connection, column, execute, rows, scalar


class VerifiedName(NamedTuple):
    name: str
    handle: str
    creator_id: str | None  # None if it is verified at a mirror's source


class NamedApp(NamedTuple):
    number: int
    id: str
    slug: str
    name: str  # its creator's
    handle: str
    creator_id: str | None


_NAMED_APP = "a.number, a.id, a.slug, a.creator_name AS name, a.handle, a.creator_id"
# Those that a moderator has yet to decide on.
_UNDECIDED = f"""a.status IN ('live', 'held', 'unpublished') AND NOT a.erased AND NOT {VERIFIED}
                 AND NOT EXISTS (
                     SELECT FROM apps same WHERE (same.number = a.number OR same.creator_id = a.creator_id)
                                             AND same.allowed_name = a.creator_name
                 )"""


async def verified(connection: Connection) -> list[VerifiedName]:
    sql = """SELECT display_name AS name, handle, creator_id FROM handles WHERE verified
             UNION SELECT creator_name, handle, NULL FROM apps WHERE verified_at_source AND status = 'live'
             ORDER BY handle, name"""
    return await rows(connection, VerifiedName, sql)


async def set_verified(transaction: Connection, handle: str, name: str) -> None:
    sql = "UPDATE handles SET verified = true, display_name = :name WHERE handle = :handle"
    await execute(transaction, sql, handle=handle, name=name)


async def unset_verified(transaction: Connection, handle: str) -> None:
    await execute(transaction, "UPDATE handles SET verified = false WHERE handle = :handle", handle=handle)


async def most_used(connection: Connection, creator_id: str, handle: str) -> str | None:
    """Return the name that most of a creator's apps under this handle have. Among equals it is the oldest."""
    sql = """SELECT creator_name FROM apps WHERE creator_id = :id AND handle = :handle AND NOT erased
             GROUP BY creator_name ORDER BY count(*) DESC, min(number) LIMIT 1"""
    name: str | None = await scalar(connection, sql, id=creator_id, handle=handle)
    return name


async def is_allowed(connection: Connection, creator_id: str, name: str) -> bool:
    sql = """SELECT EXISTS (SELECT FROM apps WHERE creator_id = :id AND creator_name = :name
                                               AND allowed_name = :name)"""
    return bool(await scalar(connection, sql, id=creator_id, name=name))


async def undecided(connection: Connection) -> list[str]:
    return await column(connection, f"SELECT DISTINCT a.creator_name FROM apps a WHERE {_UNDECIDED}")


async def undecided_apps(connection: Connection, names: list[str]) -> list[NamedApp]:
    sql = f"""SELECT {_NAMED_APP} FROM apps a
              WHERE a.creator_name = ANY(:names) AND {_UNDECIDED} ORDER BY a.number"""
    return await rows(connection, NamedApp, sql, names=names)


async def apps_named_like(connection: Connection, app: int) -> list[NamedApp]:
    """Return the apps that have this one's creator and creator name. A mirrored creator is known by their handle."""
    sql = f"""SELECT {_NAMED_APP} FROM apps a, apps one
             WHERE one.number = :app AND a.creator_name = one.creator_name AND NOT a.erased
               AND (a.creator_id = one.creator_id OR (a.origin = one.origin AND a.handle = one.handle))
             ORDER BY 1"""
    return await rows(connection, NamedApp, sql, app=app)


async def copy_featured(transaction: Connection, app: int, featured: bool) -> None:
    """Follow a mirror's source when it changes its mind. Until then, what a moderator here has decided holds."""
    sql = """UPDATE apps SET featured = :featured, featured_at_source = :featured
             WHERE number = :app AND featured_at_source <> :featured"""
    await execute(transaction, sql, app=app, featured=featured)
