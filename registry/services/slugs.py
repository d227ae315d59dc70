"""Makes and claims names for URLs. A creator's is a handle, and an app's is a slug: `handle/app-name`."""

import re
import unicodedata

from anyascii import anyascii

from ..bundle.errors import Conflict
from ..storage import apps, creators, slugs
from ..storage.blobs.store import digest_of
from ..storage.database.connections import Connection

SHARED_HANDLES = ("anonymous", "app")
SLUG = re.compile(r"[a-z0-9-]{1,128}/[a-z0-9-]{1,128}")
_MAX_NAME_LENGTH = 48


def slugify(name: str) -> str:
    """Spell a name in any script with small Latin letters, digits and hyphens."""
    composed = unicodedata.normalize("NFC", name)
    latin = "".join(_in_latin(character) for character in composed).lower()
    hyphenated = re.sub("[^a-z0-9]+", "-", latin).strip("-")
    return hyphenated[:_MAX_NAME_LENGTH] or "app"


def _in_latin(character: str) -> str:
    is_part_of_word = unicodedata.category(character)[0] in "LMN"  # a letter, a mark or a number
    if not is_part_of_word:
        return "-"
    latin = re.sub("[^A-Za-z0-9]", "", anyascii(character))
    if "\u3400" <= character <= "\u9fff":  # a Han character is a syllable
        return f"-{latin}-"
    return latin


async def claim_handle(transaction: Connection, wanted: str, creator_id: str | None, display_name: str) -> str:
    """Return the wanted handle if it is free or already the creator's, and otherwise one with a suffix of theirs."""
    if wanted in SHARED_HANDLES:
        return wanted
    suffix = digest_of((creator_id or "mirror").encode())
    alternatives = [f"{wanted}-{suffix[:length]}" for length in (6, 12, 24, 64)]
    for handle in [wanted, *alternatives]:
        if await creators.claim_handle(transaction, handle, creator_id, display_name):
            return handle
    raise Conflict("this creator name is taken: choose another")


async def claim_slug(transaction: Connection, app: int, app_id: str, wanted: str) -> str:
    """Give an app the wanted slug, or else one that ends in its id, and return that."""
    for slug in (wanted, f"{wanted}-{app_id[:8]}", f"{wanted}-{app_id}"):
        if await slugs.claim(transaction, app, slug):
            await apps.change(transaction, app, slug=slug)
            return slug
    raise Conflict("this app name is taken: choose another")
