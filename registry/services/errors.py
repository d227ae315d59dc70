from ..bundle.errors import AppError, NotFound
from ..protocol.publish_request import BadKey


class Forbidden(AppError):
    pass


class Gone(AppError):
    pass


class RateLimited(AppError):
    def __init__(self, message: str, retry_after: int) -> None:
        super().__init__(message)
        self.retry_after = retry_after


def no_such_app() -> NotFound:
    return NotFound("app not found")


class NoAccess(BadKey):
    """The registry wants an access token, and got none that is valid."""
