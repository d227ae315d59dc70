"""A REF: an app's id or slug, optionally with @version."""

import re

from ..bundle.errors import InvalidApp
from ..bundle.fields import UUID, excerpt

_SLUG = re.compile(r"[a-z0-9-]+/[a-z0-9-]+")


def split_version(ref: str) -> tuple[str, int | None]:
    parts = re.fullmatch(r"(.+)@v?([0-9]{1,10})", ref.strip())
    return (parts[1], int(parts[2])) if parts else (ref.strip(), None)


def named_id(ref: str) -> str | None:
    """None for a slug."""
    name = split_version(ref)[0]
    return name.lower() if UUID.fullmatch(name) else None


def app_path(ref: str) -> str:
    name = split_version(ref)[0].lower()
    if UUID.fullmatch(name):
        return f"/v1/apps/{name}"
    if _SLUG.fullmatch(name):
        return f"/v1/apps/by-slug/{name}"
    raise InvalidApp(f'"{excerpt(ref)}" is not an app id or a slug such as creator/name, with or without @version')
