"""These requests help to browse a registry. The Worker has neither route, which is no error."""

from typing import Any

from ..bundle import fields
from ..bundle.jsonio import Json
from ..protocol.replies import Suggestions, Tasks
from .errors import RegistryError
from .transport import Connected, Transport, transport_of


async def fetch_tasks(client: Connected) -> Tasks:
    transport = transport_of(client)
    reply = await _get_if_served(transport, "/v1/tasks")
    return transport.read(Tasks, reply or {"tasks": []})


async def fetch_suggestions(client: Connected, typed: str) -> Suggestions:
    """Return completions for what has been typed into a search box."""
    transport = transport_of(client)
    reply = await _get_if_served(transport, "/v1/suggestions", params={"q": fields.printable(typed)})
    if not reply:
        reply = {name: [] for name in Suggestions.model_fields}
    return transport.read(Suggestions, reply)


async def _get_if_served(transport: Transport, path: str, **options: Any) -> Json | None:
    try:
        return await transport.json("GET", path, **options)
    except RegistryError as error:
        if error.status == 404:
            return None
        raise
