"""The address of an app's page, where a REF is asked for."""

import re

from ..bundle.errors import InvalidApp
from ..bundle.fields import excerpt
from .allowlist import base_url, own_registry, require_allowed, without_tokens

_PAGE = re.compile(r"([^?#]+?)/apps/([a-z0-9-]+/[a-z0-9-]+)/?(@v?[0-9]+)?([?#].*)?", re.IGNORECASE)


def is_link(text: str) -> bool:
    return text.strip().lower().startswith(("http://", "https://"))


def locate(ref: str) -> tuple[str, str]:
    """The registry, with a token if the link has one, and the REF.

    Raises `NotAllowed` for a link to a registry that is not on the allowlist.
    """
    own = base_url(own_registry())
    if not is_link(ref):
        return own, ref
    if not (page := _PAGE.fullmatch(ref.strip())):
        raise InvalidApp(
            f"{excerpt(without_tokens(ref), 200)} is not the address of an app's page, which ends in /apps/creator/name"
        )
    require_allowed(page[1], own)
    return page[1], page[2] + (page[3] or "")
