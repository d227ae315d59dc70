"""This user's keys and creator name, kept in their config folder."""

import os
import secrets
import tempfile
from pathlib import Path

import platformdirs

from ..bundle.errors import InvalidApp
from ..bundle.fields import CREATOR_KEY

KEY_VARIABLE = "COMFY_APPS_CREATOR_KEY"


def config_file(name: str) -> Path:
    return platformdirs.user_config_path("comfy-apps", appauthor=False) / name


def creator_key() -> str:
    """COMFY_APPS_CREATOR_KEY, or else the key in the user's config folder, which is made on first use."""
    if key := os.environ.get(KEY_VARIABLE):
        return checked_key(key, KEY_VARIABLE)
    return checked_key(_secret("creator-key"), str(config_file("creator-key")))


def star_key() -> str:
    """The key under which this user stars apps and reports runs. It is unrelated to the creator key."""
    return _secret("star-key")


def checked_key(text: str, source: str) -> str:
    # A browser's console shows the panel's key in quotes.
    if not CREATOR_KEY.fullmatch(key := text.strip().strip("\"'")):
        raise InvalidApp(f"{source} does not hold a creator key, which is 64 lowercase hex characters")
    return key


def replace_creator_key(key: str) -> Path | None:
    """Returns where the key that was there is now kept: it may be the only way into some apps."""
    path, kept = config_file("creator-key"), None
    if path.exists() and _read(path) != key:
        kept = path.with_name(f"creator-key.replaced-{secrets.token_hex(4)}")
        _draft(_read(path)).replace(kept)
    _draft(key).replace(path)
    return kept


def creator_name() -> str:
    """The name that this user last published under."""
    path = config_file("creator-name")
    return (_read(path) if path.exists() else "") or "anonymous"


def remember_creator_name(name: str) -> None:
    _draft(name).replace(config_file("creator-name"))


def _secret(name: str) -> str:
    path = config_file(name)
    if not path.exists():
        draft = _draft(secrets.token_hex(32))
        try:
            os.link(draft, path)  # unlike a rename, it cannot replace a key that another process just made
        except FileExistsError:
            pass
        finally:
            draft.unlink()
    return _read(path)


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace").strip()


def _draft(text: str) -> Path:
    folder = config_file("")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=folder)  # mode 0600
    with os.fdopen(descriptor, "w", encoding="utf-8", errors="replace") as file:
        file.write(text + "\n")
    return Path(name)
