"""This user's keys, tokens and creator name are kept in their config folder.

A registry sees the key that it is sent, and could act with it on another. So each gets a key of its own.
"""

import hashlib
import os
import re
import secrets
from contextlib import suppress
from pathlib import Path

import httpx

from ..bundle.errors import InvalidApp, NotFound
from ..bundle.fields import CREATOR_KEY
from ..bundle.surrogates import to_utf8
from .allowlist import base_url, own_registry
from .config import config_file, write_config
from .permission import require_user
from .transport import is_loopback

KEY_VARIABLE = "COMFY_APPS_CREATOR_KEY"
_SHARED_KEY = "creator-key"


def creator_key(registry: str | None = None) -> str:
    """Return this user's key for a registry, by default their own. It is made on first use, unless one is shared."""
    return existing_key(registry) or make_own_key(registry or own_registry())


def star_key() -> str:
    """Return the key under which this user stars apps and reports runs. It is unrelated to the creator key."""
    return _read_or_make_secret(config_file("star-key"))


def existing_key(registry: str | None = None) -> str | None:
    """Return the key in the environment, or else the registry's own, or else the shared one."""
    require_user()
    from_environment = os.environ.get(KEY_VARIABLE)
    if from_environment:
        return checked_key(from_environment, KEY_VARIABLE)
    return _read_key(_key_file(registry)) or _read_key(config_file(_SHARED_KEY))


def registry_keys() -> dict[str, str]:
    """Return the keys that belong to one registry each, by their files' names."""
    require_user()
    keys = {}
    for path in sorted(config_file("creator-keys").glob("*.key")):
        key = _read_line(path)
        if CREATOR_KEY.fullmatch(key):
            keys[path.stem] = key
    return keys


def checked_key(text: str, source: str) -> str:
    """Return the creator key in a text. `source` says where that came from, for the message if there is none."""
    key = text.strip().strip("\"'")  # a browser's console shows the panel's key in quotes
    if not CREATOR_KEY.fullmatch(key):
        raise InvalidApp(f"{source} does not hold a creator key, which is 64 lowercase hex characters")
    return key


def import_key(key: str, registry: str | None) -> Path | None:
    """Use this key for one registry, or with None for the user's own and for all that have no key yet.

    Return where the key that was in use is now kept: it may be the only way into some apps.
    """
    key_file = _key_file(registry)
    if registry:
        return _replace_key(key_file, key)
    backup = None
    if key_file.exists():
        backup = _replace_key(key_file, key)
    shared_backup = _replace_key(config_file(_SHARED_KEY), key)
    return backup or shared_backup


def copy_key(old_registry: str, new_registry: str) -> Path | None:
    """Keep using a key for a registry that has moved. Return what `import_key` does."""
    key = existing_key(old_registry)
    if key is None:
        raise NotFound(f"you have no key for {base_url(old_registry)}")
    return import_key(key, new_registry)


def own_key(registry: str) -> str | None:
    """Return the key that is kept for this registry alone, whatever is shared."""
    require_user()
    return _read_key(_key_file(registry))


def make_own_key(registry: str) -> str:
    """Return the key that is kept for this registry alone, making one if there is none."""
    require_user()
    path = _key_file(registry)
    return checked_key(_read_or_make_secret(path), str(path))


def saved_token(registry: str) -> str | None:
    path = _token_file(registry)
    return _read_line(path) if path.exists() else None


def save_token(registry: str, token: str) -> None:
    _write_line(_token_file(registry), token)


def forget_token(registry: str) -> None:
    if saved_token(registry) is None:
        raise NotFound(f"you are not logged in to {base_url(registry)}")
    _token_file(registry).unlink()


def creator_name() -> str:
    """Return the name that this user last gave, or else "anonymous"."""
    return remembered_name() or "anonymous"


def remembered_name() -> str | None:
    path = config_file("creator-name")
    if not path.exists():
        return None
    return _read_line(path) or None


def remember_creator_name(name: str) -> None:
    _write_line(config_file("creator-name"), name)


def registry_label(registry: str | None) -> str:
    """Return a file name for a registry, which no other shares. All names of this machine's loopback are one."""
    url = httpx.URL(base_url(registry or own_registry()))
    if is_loopback(str(url)):
        url = url.copy_with(host="127.0.0.1")
    readable = re.sub(r"[^a-z0-9.]+", "-", url.netloc.decode())[:80]
    digest = hashlib.sha256(str(url).encode()).hexdigest()[:24]
    return f"{readable}-{digest}"


def _key_file(registry: str | None) -> Path:
    return config_file("creator-keys") / f"{registry_label(registry)}.key"


def _token_file(registry: str) -> Path:
    return config_file("tokens") / registry_label(registry)


def _read_key(path: Path) -> str | None:
    if not path.exists():
        return None
    return checked_key(_read_line(path), str(path))


def _replace_key(path: Path, key: str) -> Path | None:
    """Write a key, and return the backup of a different one that was there."""
    backup = None
    if path.exists() and _read_line(path) != key:
        backup = path.with_name(f"{path.name}.replaced-{secrets.token_hex(4)}")
        _write_line(backup, _read_line(path))
    _write_line(path, key)
    return backup


def _read_or_make_secret(path: Path) -> str:
    if not path.exists():
        with suppress(FileExistsError):  # another process has just made it
            _write_line(path, secrets.token_hex(32), replace=False)
    return _read_line(path)


def _write_line(path: Path, text: str, replace: bool = True) -> None:
    write_config(path, to_utf8(f"{text}\n"), replace)


def _read_line(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace").strip()
