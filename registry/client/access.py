"""Only the command line makes these requests: one about a token, and one with a recovery key."""

from ..protocol.publish_request import check_creator_key
from ..protocol.replies import Granted, Recovered
from .errors import RegistryError
from .transport import Connected, transport_of


async def fetch_grant(client: Connected) -> Granted:
    """Return what the client's token allows. Raise `RegistryError` unless the token is valid."""
    transport = transport_of(client)
    invalid = RegistryError(f"{transport.base} does not take that token: it may have expired or been revoked", 401)
    try:
        grant = await transport.request(Granted, "GET", "/v1/access")
    except RegistryError as error:
        if error.status == 404:  # the Worker
            raise RegistryError(f"{transport.base} is an older registry, which takes no access tokens", 404) from None
        if error.status == 401:
            raise invalid from None
        raise
    if grant.name is None:
        raise invalid
    return grant


async def recover(client: Connected, recovery_key: str, new_key: str) -> Recovered:
    """Get back into an account with its recovery key, so that `new_key` opens it."""
    body = {"key": new_key}
    return await transport_of(client).request(
        Recovered, "POST", "/v1/me/recover", body, key=check_creator_key(recovery_key)
    )
