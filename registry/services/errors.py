"""The refusals that only a registry makes."""

from ..bundle.errors import AppError, NotFound
from ..protocol.publish_request import BadKey


class Forbidden(AppError):
    """The caller is known, and may not do this."""


class Gone(AppError):
    """What was asked for has been withdrawn."""


class NoAccess(BadKey):
    """The registry wants an access token, and got none that is valid."""


class RateLimited(AppError):
    """The caller's address has sent too many requests, and may try again in `retry_after` seconds."""

    def __init__(self, message: str, retry_after: int) -> None:
        super().__init__(message)
        self.retry_after = retry_after


def no_such_app() -> NotFound:
    return NotFound("app not found")
