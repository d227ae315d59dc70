"""Handles and slugs."""

import re
import unicodedata

from anyascii import anyascii

from ..bundle.errors import Conflict
from ..storage import apps, creators, slugs
from ..storage.blobs.store import digest_of
from ..storage.database.connections import Connection

SHARED_HANDLES = ("anonymous", "app")
SLUG = re.compile(r"[a-z0-9-]{1,128}/[a-z0-9-]{1,128}")


def slugify(name: str) -> str:
    spelled = "".join(map(_spell, unicodedata.normalize("NFC", name))).lower()
    return re.sub("[^a-z0-9]+", "-", spelled).strip("-")[:48] or "app"


def _spell(character: str) -> str:
    if unicodedata.category(character)[0] not in "LMN":
        return "-"
    latin = re.sub("[^A-Za-z0-9]", "", anyascii(character))
    return f"-{latin}-" if "\u3400" <= character <= "\u9fff" else latin  # a Han character is a syllable


async def claim_handle(transaction: Connection, wanted: str, creator_id: str | None, display_name: str) -> str:
    """The wanted handle if it is free or already theirs, and otherwise one with a suffix of their own."""
    if wanted in SHARED_HANDLES:
        return wanted
    suffix = digest_of((creator_id or "mirror").encode())
    for handle in (wanted, *(f"{wanted}-{suffix[:length]}" for length in (6, 12, 24, 64))):
        if await creators.claim_handle(transaction, handle, creator_id, display_name):
            return handle
    raise Conflict("this creator name is taken: choose another")


async def claim_slug(transaction: Connection, app: int, app_id: str, wanted: str) -> str:
    for slug in (wanted, f"{wanted}-{app_id[:8]}", f"{wanted}-{app_id}"):
        if await slugs.claim(transaction, app, slug):
            await apps.change(transaction, app, slug=slug)
            return slug
    raise Conflict("this app name is taken: choose another")
