"""What helps to browse a registry. One that is older has neither, which is no error."""

from typing import Any

from ..bundle import fields
from ..protocol.replies import Suggestions, Tasks
from .errors import RegistryError
from .transport import Connected, transport_of


async def fetch_tasks(client: Connected) -> Tasks:
    return transport_of(client).read(Tasks, await _get(client, "/v1/tasks") or {"tasks": []})


async def fetch_suggestions(client: Connected, typed: str) -> Suggestions:
    reply = await _get(client, "/v1/suggestions", params={"q": fields.printable(typed)})
    return transport_of(client).read(Suggestions, reply or {name: [] for name in Suggestions.model_fields})


async def _get(client: Connected, path: str, **options: Any) -> dict[str, Any] | None:
    try:
        return await transport_of(client).json("GET", path, **options)
    except RegistryError as error:
        if error.status != 404:
            raise
    return None
