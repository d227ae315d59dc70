"""The address of an app's page, where a REF is asked for."""

import re
from contextlib import suppress
from urllib.parse import quote

from ..bundle.errors import InvalidApp
from ..bundle.fields import excerpt
from .allowlist import base_url, listed_registries, own_registry, require_allowed, split_token, without_tokens
from .identity import registry_label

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
    registry = _as_configured(page[1], own)
    require_allowed(registry, own)
    return registry, page[2] + (page[3] or "")


def _as_configured(registry: str, own: str) -> str:
    """A registry on this machine goes by several names. The one in the settings is used, with the link's token."""
    address, token = split_token(registry)
    with suppress(InvalidApp):  # the allowlist says what is wrong with an address
        for known in map(base_url, (own, *listed_registries())):
            if registry_label(known) == registry_label(address):
                return f"{known}/t/{quote(token, safe='')}" if token else known
    return registry
