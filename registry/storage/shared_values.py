"""Small named values that all processes share."""

from .database.connections import Connection, execute, scalar


async def get(connection: Connection, name: str) -> str | None:
    value: str | None = await scalar(connection, "SELECT value FROM facts WHERE name = :name", name=name)
    return value


async def put(connection: Connection, name: str, value: str) -> None:
    await execute(
        connection,
        """INSERT INTO facts (name, value) VALUES (:name, :value)
           ON CONFLICT (name) DO UPDATE SET value = excluded.value""",
        name=name,
        value=value,
    )
