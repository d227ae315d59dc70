"""Finds what the ids in the audit log stand for. The log holds no names, so that an erasure leaves none in it."""

from typing import NamedTuple

from .database.connections import Connection, column, rows


class Named(NamedTuple):
    ref: str  # as the log has it
    name: str
    app_id: str  # the app itself, or a creator's newest


_NEWEST_APP = "LATERAL (SELECT id, handle FROM apps WHERE creator_id = {} ORDER BY number DESC LIMIT 1) a"


async def of_refs(connection: Connection, refs: list[str]) -> dict[str, Named]:
    """Name those of the refs that are an app's id, a creator's id, or `key:` and a key's id."""
    sql = f"""WITH wanted AS (SELECT unnest(CAST(:refs AS text[])) COLLATE "C" AS ref)
              SELECT ref, a.slug AS name, a.id AS app_id FROM wanted JOIN apps a ON a.id = ref
              UNION ALL SELECT ref, '@' || a.handle, a.id FROM wanted, {_NEWEST_APP.format("ref")}
              UNION ALL SELECT ref, '@' || a.handle, a.id FROM wanted
                  JOIN creator_keys k ON k.key_hash >= substr(ref, 5) AND k.key_hash < substr(ref, 5) || 'g',
                  {_NEWEST_APP.format("k.creator_id")} WHERE ref ~ '^key:[0-9a-f]{{16}}$'"""
    return {named.ref: named for named in await rows(connection, Named, sql, refs=refs)}


async def subjects_of_creator(connection: Connection, name: str) -> list[str]:
    """Return the ids of the creators with this id, handle or display name, and those of their apps."""
    sql = """WITH found AS (
                 SELECT id FROM creators WHERE id = :name
                 UNION SELECT creator_id FROM handles
                 WHERE handle = lower(:name) OR lower(display_name COLLATE "default") = lower(:name))
             SELECT id FROM found WHERE id IS NOT NULL
             UNION ALL SELECT a.id FROM apps a JOIN found ON found.id = a.creator_id"""
    return await column(connection, sql, name=name)
