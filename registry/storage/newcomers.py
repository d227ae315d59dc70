"""This query tells a new creator from one who has been let in."""

from .database.connections import Connection, scalar


async def is_new(connection: Connection, creator_id: str) -> bool:
    """Say whether all of a creator's apps, if there are any, are held or were taken down."""
    sql = "SELECT NOT EXISTS (SELECT FROM apps WHERE creator_id = :id AND NOT held AND takedown_reason IS NULL)"
    return bool(await scalar(connection, sql, id=creator_id))
