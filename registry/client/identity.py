"""This user's keys, tokens and creator name, kept in their config folder.

A registry sees the key that it is sent, and could act with it on another. So each gets a key of its own.
"""

import hashlib
import os
import re
import secrets
from contextlib import suppress
from pathlib import Path

import httpx
import platformdirs

from ..bundle.errors import InvalidApp, NotFound
from ..bundle.fields import CREATOR_KEY
from ..disk import WINDOWS, long_path, write_file
from .allowlist import base_url, own_registry
from .permission import require_user
from .transport import is_loopback

KEY_VARIABLE = "COMFY_APPS_CREATOR_KEY"
_SHARED_KEY = "creator-key"


def config_file(name: str) -> Path:
    return long_path(platformdirs.user_config_path("comfy-apps", appauthor=False)) / name


def creator_key(registry: str | None = None) -> str:
    """This user's key for a registry, by default their own one. It is made on first use, unless one is shared."""
    return existing_key(registry) or make_own_key(registry or own_registry())


def star_key() -> str:
    """The key under which this user stars apps and reports runs. It is unrelated to the creator key."""
    return _secret(config_file("star-key"))


def existing_key(registry: str | None = None) -> str | None:
    require_user()
    if key := os.environ.get(KEY_VARIABLE):
        return checked_key(key, KEY_VARIABLE)
    path = next(filter(Path.exists, (_key_file(registry), config_file(_SHARED_KEY))), None)
    return checked_key(_read(path), str(path)) if path else None


def registry_keys() -> dict[str, str]:
    """The keys that belong to one registry each, by their files' names."""
    require_user()
    files = config_file("creator-keys").glob("*.key")
    return {path.stem: key for path in sorted(files) if CREATOR_KEY.fullmatch(key := _read(path))}


def checked_key(text: str, source: str) -> str:
    # A browser's console shows the panel's key in quotes.
    if not CREATOR_KEY.fullmatch(key := text.strip().strip("\"'")):
        raise InvalidApp(f"{source} does not hold a creator key, which is 64 lowercase hex characters")
    return key


def import_key(key: str, registry: str | None) -> Path | None:
    """For one registry; or with None, for the user's own and for all that have no key yet.

    Returns where the key that was in use is now kept: it may be the only way into some apps.
    """
    own = _key_file(registry)
    paths = [own] if registry else [*filter(Path.exists, [own]), config_file(_SHARED_KEY)]
    return next(filter(None, [_replace(path, key) for path in paths]), None)


def copy_key(old_registry: str, new_registry: str) -> Path | None:
    """For a registry that has moved. Returns as `import_key` does."""
    if (key := existing_key(old_registry)) is None:
        raise NotFound(f"you have no key for {base_url(old_registry)}")
    return import_key(key, new_registry)


def own_key(registry: str) -> str | None:
    """The key that is kept for this registry alone, whatever is shared."""
    require_user()
    return checked_key(_read(path), str(path)) if (path := _key_file(registry)).exists() else None


def make_own_key(registry: str) -> str:
    require_user()
    return checked_key(_secret(path := _key_file(registry)), str(path))


def saved_token(registry: str) -> str | None:
    return _read(path) if (path := _token_file(registry)).exists() else None


def save_token(registry: str, token: str) -> None:
    write_config(_token_file(registry), _line(token))


def forget_token(registry: str) -> None:
    if saved_token(registry) is None:
        raise NotFound(f"you are not logged in to {base_url(registry)}")
    _token_file(registry).unlink()


def creator_name() -> str:
    """The name that this user last gave."""
    return remembered_name() or "anonymous"


def remembered_name() -> str | None:
    path = config_file("creator-name")
    return (_read(path) or None) if path.exists() else None


def remember_creator_name(name: str) -> None:
    write_config(config_file("creator-name"), _line(name))


def registry_label(registry: str | None) -> str:
    """A file name for a registry, which no other shares. All names of this machine's loopback are one."""
    url = httpx.URL(base_url(registry or own_registry()))
    url = url.copy_with(host="127.0.0.1") if is_loopback(str(url)) else url
    readable = re.sub(r"[^a-z0-9.]+", "-", url.netloc.decode())[:80]
    return f"{readable}-{hashlib.sha256(str(url).encode()).hexdigest()[:24]}"


def write_config(path: Path, data: bytes, replace: bool = True) -> None:
    # On Windows the profile is private already, and 0o700 from an administrator's prompt would shut the user out.
    config_file("").mkdir(mode=0o777 if WINDOWS else 0o700, parents=True, exist_ok=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_file(path, data, private=True, replace=replace)


def _key_file(registry: str | None) -> Path:
    return config_file("creator-keys") / f"{registry_label(registry)}.key"


def _token_file(registry: str) -> Path:
    return config_file("tokens") / registry_label(registry)


def _replace(path: Path, key: str) -> Path | None:
    kept = None
    if path.exists() and _read(path) != key:
        write_config(kept := path.with_name(f"{path.name}.replaced-{secrets.token_hex(4)}"), _line(_read(path)))
    write_config(path, _line(key))
    return kept


def _secret(path: Path) -> str:
    if not path.exists():
        with suppress(FileExistsError):  # another process has just made it
            write_config(path, _line(secrets.token_hex(32)), replace=False)
    return _read(path)


def _line(text: str) -> bytes:
    return f"{text}\n".encode(errors="replace")


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace").strip()
