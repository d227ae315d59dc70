"""This request asks a registry what has become of installed apps."""

from collections.abc import Iterable

from ..bundle import fields
from ..protocol.advisories import MAX_ASKED, Advisories, Advisory
from .errors import RegistryError
from .transport import Transport


async def fetch_advisories(transport: Transport, pairs: Iterable[tuple[str, int]]) -> list[Advisory] | None:
    """Return the advisories for these ids and versions, or None from a registry that has no such route."""
    asked = list(dict.fromkeys((fields.app_id(app_id), version) for app_id, version in pairs))
    advisories = []
    for start in range(0, len(asked), MAX_ASKED):
        batch = asked[start : start + MAX_ASKED]
        body = {"apps": [{"id": app_id, "version": version} for app_id, version in batch]}
        try:
            reply = await transport.request(Advisories, "POST", "/v1/advisories", body)
        except RegistryError as error:
            if error.status == 404:
                return None
            raise
        # A registry has no say about apps that it was not asked about.
        wanted = set(batch)
        advisories += [advisory for advisory in reply.advisories if (advisory.id, advisory.version) in wanted]
    return advisories
