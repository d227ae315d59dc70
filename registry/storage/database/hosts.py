"""Hosted databases come with a public API and a pooler. This module shuts the one out, and checks the other."""

import asyncpg

from ..errors import SetupError
from .connections import Connection, Database, column
from .tables import metadata

# Supabase's Data API acts as these, and by default each new table of `public` is granted to them.
_API_ROLES = ["anon", "authenticated", "service_role"]

_REVOCATIONS = """
    WITH ours AS (SELECT to_regclass(name) AS oid FROM unnest(CAST(:tables AS text[])) AS name)
    SELECT DISTINCT format('REVOKE ALL ON %s FROM %I', relation.oid::regclass, role.rolname)
    FROM pg_class AS relation
    CROSS JOIN aclexplode(relation.relacl) AS privilege
    JOIN pg_roles AS role ON role.oid = privilege.grantee
    WHERE role.rolname = ANY(:roles) AND role.oid <> relation.relowner AND (
        relation.oid IN (SELECT oid FROM ours)
        OR relation.oid IN (SELECT objid FROM pg_depend WHERE refobjid IN (SELECT oid FROM ours))
    )
"""


async def close_to_data_api(transaction: Connection) -> None:
    """Take our tables and their sequences away from the roles of a host's API. Other tables stay as they are."""
    tables = [*metadata.tables, "alembic_version"]
    for statement in await column(transaction, _REVOCATIONS, tables=tables, roles=_API_ROLES):
        await transaction.execute(statement)


async def require_sessions(db: Database) -> None:
    """Refuse a pooler that forgets a connection's prepared statements between transactions."""
    try:
        async with db.autocommit() as first, db.autocommit() as second:
            statement = await first.prepare("SELECT 1")
            await statement.fetchval()
            # Such a pooler lends its last session to this transaction, and so another to the statement.
            async with second.transaction():
                await statement.fetchval()
    except (asyncpg.InvalidSQLStatementNameError, asyncpg.DuplicatePreparedStatementError):
        raise SetupError(
            "COMFY_APPS_DATABASE_URL leads to a pooler in transaction mode, such as PgBouncer, which loses prepared "
            "statements: use its session mode, or the database's direct address"
        ) from None
