"""What apps and the operator's lists claim: that a link has a digest or a file name, or that a pack has a class."""

from typing import Literal, NamedTuple

from .database.connections import Connection, column, columns_of, execute, rows
from .versions import NEXT_ARRIVAL

Kind = Literal["digest", "name", "class"]
Question = Literal["digest", "name", "name without digest", "class"]

ANSWERS = 3
_OLDEST = 50  # claims that are read for one subject, however many apps make one
_CONDITIONS: dict[Question, str] = {
    "digest": "kind = 'digest'",
    "name": "kind = 'name'",
    "name without digest": "kind = 'name' AND sha256 IS NULL",
    "class": "kind = 'class' AND NOT EXISTS (SELECT FROM blocklist b WHERE b.kind = 'pack' AND b.name = blocked_as)",
}


class Claim(NamedTuple):
    kind: Kind
    subject: str
    answer: str  # a link or a pack
    sha256: str | None = None
    size: int | None = None
    directory: str | None = None
    blocked_as: str | None = None  # the pack, as the blocklist would spell it


class Answer(NamedTuple):
    subject: str
    answer: str
    sha256: str | None
    size: int | None
    directory: str | None
    origin: Literal["app", "list"]
    origin_name: str
    overflows: bool  # it is the first that found no room, and no later one was read


_COLUMNS = columns_of(Claim)
_ARRAYS = ", ".join(f"CAST(:{name} AS {'bigint' if name == 'size' else 'text'}[])" for name in Claim._fields)
_GIVEN = f"unnest({_ARRAYS}) AS given ({_COLUMNS})"


def _arrays(claims: list[Claim]) -> dict[str, list[object]]:
    return {name: [claim[place] for claim in claims] for place, name in enumerate(Claim._fields)}


async def add(transaction: Connection, app: int, version: int, claims: list[Claim]) -> None:
    """Each is as old as the first of this app's versions that made it. None stands before `set_standing`."""
    if not claims:
        return
    sql = f"""INSERT INTO claims (app, version, standing, since, {_COLUMNS})
              SELECT v.app, v.version, false, least(coalesce(v.arrival, {NEXT_ARRIVAL}), (
                  SELECT since FROM claims c WHERE c.app = :app AND c.subject = given.subject
                  AND c.kind = given.kind AND c.answer = given.answer ORDER BY since LIMIT 1)), given.*
              FROM versions v, {_GIVEN} WHERE v.app = :app AND v.version = :version"""
    await execute(transaction, sql, app=app, version=version, **_arrays(claims))


async def replace(transaction: Connection, app: int, version: int, claims: list[Claim]) -> None:
    """For a version that is derived again, perhaps after later ones, whose claims are then older than they knew."""
    await execute(transaction, "DELETE FROM claims WHERE app = :app AND version = :version", app=app, version=version)
    await add(transaction, app, version, claims)
    sql = """UPDATE claims later SET since = c.since FROM claims c
             WHERE c.app = :app AND c.version = :version AND later.app = :app AND later.subject = c.subject
               AND later.since > c.since AND later.kind = c.kind AND later.answer = c.answer"""
    await execute(transaction, sql, app=app, version=version)


async def set_standing(transaction: Connection, app: int, version: int | None) -> None:
    """Of an app's claims only those of this version count, or none."""
    sql = """WITH fallen AS (UPDATE claims SET standing = false WHERE app = :app AND standing AND version <> :version)
             UPDATE claims SET standing = true WHERE app = :app AND version = :version AND NOT standing"""
    await execute(transaction, sql, app=app, version=version or 0)


async def add_list(transaction: Connection, name: str, claims: list[Claim]) -> None:
    """They count as older than any app's."""
    sql = f"INSERT INTO claims (list_name, standing, since, {_COLUMNS}) SELECT :name, true, 0, given.* FROM {_GIVEN}"
    await execute(transaction, sql, name=name, **_arrays(claims))


async def drop_list(transaction: Connection, name: str) -> int:
    return await execute(transaction, "DELETE FROM claims WHERE list_name = :name", name=name)


async def list_names(connection: Connection) -> list[str]:
    return await column(connection, "SELECT DISTINCT list_name FROM claims WHERE list_name IS NOT NULL ORDER BY 1")


async def answers(
    connection: Connection, question: Question, subjects: set[str], nsfw: bool, most_bytes: int
) -> list[Answer]:
    """Read each subject's first distinct answers, oldest first, each as whoever first gave it.

    Every subject's first answer has room before any second one, and short answers before long ones.
    """
    if not subjects:
        return []
    same = "lower(answer)" if question == "class" else "answer"
    sql = f"""WITH found AS (
                  SELECT c.*, octet_length(concat(c.answer, c.directory)) AS bytes,
                         row_number() OVER (PARTITION BY c.subject ORDER BY c.since, c.id) AS place
                  FROM unnest(CAST(:subjects AS text[])) AS asked, LATERAL (
                      SELECT * FROM (
                          SELECT DISTINCT ON ({same}) * FROM (
                              SELECT * FROM claims WHERE standing AND subject = asked AND {_CONDITIONS[question]}
                                  AND (:nsfw OR (SELECT nsfw FROM ranks WHERE ranks.app = claims.app) IS NOT TRUE)
                              ORDER BY since, id LIMIT {_OLDEST}
                          ) oldest ORDER BY {same}, since, id
                      ) distinct_answers ORDER BY since, id LIMIT {ANSWERS}
                  ) c
              ), summed AS (SELECT *, sum(bytes) OVER (ORDER BY place, bytes, id) AS total FROM found)
              SELECT c.subject, c.answer, c.sha256, c.size, c.directory,
                     CASE WHEN c.app IS NULL THEN 'list' ELSE 'app' END AS origin,
                     coalesce(c.list_name, (SELECT slug FROM apps WHERE number = c.app)) AS origin_name,
                     total > :most_bytes AS overflows
              FROM summed c WHERE total - bytes <= :most_bytes ORDER BY c.since, c.id"""
    return await rows(connection, Answer, sql, subjects=list(subjects), nsfw=nsfw, most_bytes=most_bytes)
