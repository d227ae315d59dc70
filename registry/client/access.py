"""Requests that only the command line makes: about a token, and with a recovery key."""

from ..protocol.publish_request import creator_key as checked_key
from ..protocol.replies import Granted, Recovered
from .errors import RegistryError
from .transport import Connected, transport_of


async def fetch_grant(client: Connected) -> Granted:
    """Raises unless the client's token is valid."""
    transport = transport_of(client)
    try:
        granted = transport.read(Granted, await transport.json("GET", "/v1/access"))
    except RegistryError as error:
        if error.status == 404:
            raise RegistryError(f"{transport.base} is an older registry, which takes no access tokens", 404) from None
        if error.status != 401:
            raise
        granted = None
    if granted is None or granted.name is None:
        raise RegistryError(f"{transport.base} does not take that token: it may have expired or been revoked", 401)
    return granted


async def recover(client: Connected, recovery_key: str, new_key: str) -> Recovered:
    transport = transport_of(client)
    reply = await transport.json("POST", "/v1/me/recover", {"key": new_key}, key=checked_key(recovery_key))
    return transport.read(Recovered, reply)
