"""This module knows whether the running task may use this machine's creator keys and tokens.

A program of the user's always may. A server on their machine answers anyone, so it says who sent each request.
That holds in the tasks and threads that the request starts.
"""

from contextvars import ContextVar

from ..bundle.errors import AppError

CODE_HEADER = "X-Comfy-Apps-Code"

caller_is_user = ContextVar("caller_is_user", default=True)


class CodeNeeded(AppError):
    """The caller has not shown that they are this machine's user."""


def require_user() -> None:
    """Call this before a key or token of this machine is read."""
    if not caller_is_user.get():
        raise CodeNeeded(
            f"only this machine's user may do that: send the header {CODE_HEADER}, "
            'with the content of the file "code" in the config folder of comfy-apps'
        )
