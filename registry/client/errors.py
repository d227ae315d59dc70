from ..bundle.errors import AppError


class RegistryError(AppError):
    """The registry refused, could not be reached, or sent something unusable.

    `status` is the HTTP status of a refusal, and None otherwise.
    """

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class NotAllowed(AppError):
    """The registry is not on the import allowlist. Nothing was contacted."""
