"""Judges whether a value could be a real key or password, and not a stand-in for one."""

import re

from ..dependencies.model_files import MODEL_SUFFIX
from ..fields import UUID

_PLACEHOLDER = re.compile(
    r"your|here\b|example|placeholder|change_?me|redacted|insert|replace|x{6}|\*{3}|\.{3}|•{3}"
    r"|请|你的|您的|密码|введите|ваш|пароль|パスワード",
    re.IGNORECASE,
)
# Such as ${KEY}, $KEY, %KEY%, {{key}}, <key>, env:KEY and SMTP_PASSWORD.
_REFERENCE = re.compile(
    r"\$?[{(<\[].*[})>\]]|\$\{.*|<[a-z_-]+|%\w+%|\$(?:[A-Z]+|[a-z_]+|env:\w+)|(?:\$|env:)?[A-Z][A-Z0-9]{0,15}(?:_[A-Z0-9]{1,15})+"
)
_NO_PASSWORD = re.compile(
    r"(?:[a-z]+[_-]){0,3}(?:my)?(?:pass(?:w(?:or)?d)?|pwd|secret)|none|null|true|false|(?:en|dis)abled?|default"
    r"|optional|required|hidden|string|empty|unset|prompt",
    re.IGNORECASE,
)
_FILE = re.compile(r"\.(?:png|jpe?g|webp|gif|mp4|webm|wav|mp3|flac|json|txt|ya?ml|toml|env|pem|ini)$", re.IGNORECASE)
_FOLDER = re.compile(r"(?:[A-Za-z]:|~|\.{0,2})(?:[\\/][\w .-]+){2,}[\\/]?")
_RUN = re.compile(r"[A-Za-z0-9]{10,}")


def is_password(value: str, shortest: int = 6) -> bool:
    if not shortest <= len(value) <= 256 or any(map(str.isspace, value)):
        return False
    return not (_stands_in(value) or _NO_PASSWORD.fullmatch(value) or _FOLDER.fullmatch(value))


def looks_random(value: str) -> bool:
    if len(value) < 16 or "://" in value or _stands_in(value):
        return False
    return bool(UUID.search(value)) or any(_is_mixed(run) for run in _RUN.findall(value))


def _stands_in(value: str) -> bool:
    return bool(
        _PLACEHOLDER.search(value) or _REFERENCE.fullmatch(value) or _FILE.search(value) or MODEL_SUFFIX.search(value)
    )


def _is_mixed(run: str) -> bool:
    """Return whether a run has digits among its letters, or more changes of case than words have."""
    if re.search(r"\d[A-Za-z]", run):
        return True
    changes_of_case = len(re.findall(r"[a-z][A-Z]", run))
    return 5 * changes_of_case > len(run)
