"""The errors that every part of the project raises."""


class AppError(Exception):
    """An AppError is a failure whose text is one sentence for the user. Every error of this project is one."""


class InvalidApp(AppError):
    """An app, or a file or value meant for one, breaks a rule."""


class TooLarge(InvalidApp):
    """Something is over its size limit."""


class NotFound(AppError):
    """The app, version or run does not exist."""


class Conflict(AppError):
    """The action clashes with what is already there."""
