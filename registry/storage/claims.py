"""Apps and the operator's lists make claims: that a link has a digest or a file name, or that a pack has a class."""

from typing import Literal, NamedTuple

from .database.connections import Connection, column, columns_of, execute, rows
from .versions import NEXT_ARRIVAL

Kind = Literal["digest", "name", "class"]
Question = Literal["digest", "name", "name without digest", "class"]

ANSWERS = 3
_MAX_CLAIMS_READ = 50  # claims that are read for one subject, however many apps make one
_CONDITIONS: dict[Question, str] = {
    "digest": "kind = 'digest'",
    "name": "kind = 'name'",
    "name without digest": "kind = 'name' AND sha256 IS NULL",
    "class": "kind = 'class' AND NOT EXISTS (SELECT FROM blocklist b WHERE b.kind = 'pack' AND b.name = blocked_as)",
}


class Claim(NamedTuple):
    """A Claim answers where its subject, which is a digest, a file name or a node class, can be had."""

    kind: Kind
    subject: str
    answer: str  # a link or a pack
    sha256: str | None = None
    size: int | None = None
    directory: str | None = None
    blocked_as: str | None = None  # the pack, as the blocklist would spell it


class ClaimAnswer(NamedTuple):
    """A ClaimAnswer is a claim with the app or list that first made it."""

    subject: str
    answer: str
    sha256: str | None
    size: int | None
    directory: str | None
    origin: Literal["app", "list"]
    origin_name: str
    overflows: bool  # it is the first that found no room, and no later one was read


_COLUMNS = columns_of(Claim)
_TYPES = dict.fromkeys(Claim._fields, "text") | {"size": "bigint"}
_ARRAYS = ", ".join(f"CAST(:{name} AS {sql_type}[])" for name, sql_type in _TYPES.items())
_GIVEN = f"unnest({_ARRAYS}) AS given ({_COLUMNS})"


def _arrays(claims: list[Claim]) -> dict[str, list[object]]:
    """Return the claims column by column, as `_GIVEN` takes them."""
    arrays = {}
    for name in Claim._fields:
        arrays[name] = [getattr(claim, name) for claim in claims]
    return arrays


async def add(transaction: Connection, app: int, version: int, claims: list[Claim]) -> None:
    """Store a version's claims, which count only after `set_standing`.

    Each is as old as the first of this app's versions that made it.
    """
    if not claims:
        return
    sql = f"""INSERT INTO claims (app, version, standing, since, {_COLUMNS})
              SELECT v.app, v.version, false, least(coalesce(v.arrival, {NEXT_ARRIVAL}), (
                  SELECT since FROM claims c WHERE c.app = :app AND c.subject = given.subject
                  AND c.kind = given.kind AND c.answer = given.answer ORDER BY since LIMIT 1)), given.*
              FROM versions v, {_GIVEN} WHERE v.app = :app AND v.version = :version"""
    await execute(transaction, sql, app=app, version=version, **_arrays(claims))


async def replace(transaction: Connection, app: int, version: int, claims: list[Claim]) -> None:
    """Replace the claims of a version that was derived again. The same claims of later versions take their age."""
    await execute(transaction, "DELETE FROM claims WHERE app = :app AND version = :version", app=app, version=version)
    await add(transaction, app, version, claims)
    sql = """UPDATE claims later SET since = c.since FROM claims c
             WHERE c.app = :app AND c.version = :version AND later.app = :app AND later.subject = c.subject
               AND later.since > c.since AND later.kind = c.kind AND later.answer = c.answer"""
    await execute(transaction, sql, app=app, version=version)


async def set_standing(transaction: Connection, app: int, version: int | None) -> None:
    """Make only this version's claims count for the app, or none of them."""
    sql = """WITH fallen AS (UPDATE claims SET standing = false WHERE app = :app AND standing AND version <> :version)
             UPDATE claims SET standing = true WHERE app = :app AND version = :version AND NOT standing"""
    await execute(transaction, sql, app=app, version=version or 0)


async def add_list(transaction: Connection, name: str, claims: list[Claim]) -> None:
    """Store the claims of an operator's list. They count as older than any app's."""
    sql = f"INSERT INTO claims (list_name, standing, since, {_COLUMNS}) SELECT :name, true, 0, given.* FROM {_GIVEN}"
    await execute(transaction, sql, name=name, **_arrays(claims))


async def drop_list(transaction: Connection, name: str) -> int:
    return await execute(transaction, "DELETE FROM claims WHERE list_name = :name", name=name)


async def list_names(connection: Connection) -> list[str]:
    return await column(connection, "SELECT DISTINCT list_name FROM claims WHERE list_name IS NOT NULL ORDER BY 1")


async def answers(
    connection: Connection, question: Question, subjects: set[str], nsfw: bool, most_bytes: int
) -> list[ClaimAnswer]:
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
                              ORDER BY since, id LIMIT {_MAX_CLAIMS_READ}
                          ) oldest ORDER BY {same}, since, id
                      ) distinct_answers ORDER BY since, id LIMIT {ANSWERS}
                  ) c
              ), summed AS (SELECT *, sum(bytes) OVER (ORDER BY place, bytes, id) AS total FROM found)
              SELECT c.subject, c.answer, c.sha256, c.size, c.directory,
                     CASE WHEN c.app IS NULL THEN 'list' ELSE 'app' END AS origin,
                     coalesce(c.list_name, (SELECT slug FROM apps WHERE number = c.app)) AS origin_name,
                     total > :most_bytes AS overflows
              FROM summed c WHERE total - bytes <= :most_bytes ORDER BY c.since, c.id"""
    return await rows(connection, ClaimAnswer, sql, subjects=list(subjects), nsfw=nsfw, most_bytes=most_bytes)
