from ..bundle.errors import AppError


class Unavailable(AppError):
    """The registry cannot do this just now. The text is for clients; `detail` is for the operator."""

    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__(message)
        self.detail = detail


class SetupError(AppError):
    """Something that the operator has to put right."""


class NoRegistry(SetupError):
    def __init__(self, why: str) -> None:
        super().__init__(f"There is no registry here: {why}. Check --data-dir and the COMFY_APPS_* settings")
