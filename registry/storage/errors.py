"""The errors that are no fault of a request."""

from ..bundle.errors import AppError


class Unavailable(AppError):
    """The registry cannot do this just now. The text is for clients; `detail` is for the operator."""

    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__(message)
        self.detail = detail


class SetupError(AppError):
    """The operator has to put something right."""


class NoRegistry(SetupError):
    """A command that needs an existing registry has found none."""

    def __init__(self, why: str) -> None:
        super().__init__(f"There is no registry here: {why}. Check --data-dir and the COMFY_APPS_* settings")
