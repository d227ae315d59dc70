"""A REF names an app by its id or slug, optionally with @version. A link to its page may stand in for one."""

import re
from contextlib import suppress
from urllib.parse import quote

from ..bundle.errors import InvalidApp
from ..bundle.fields import UUID, excerpt, split_version
from ..protocol.access import split_token, without_tokens
from .allowlist import base_url, listed_registries, own_registry, require_allowed
from .identity import registry_label

_SLUG = re.compile(r"[a-z0-9-]+/[a-z0-9-]+")
_PAGE = re.compile(
    rf"(?P<registry>[^?#]+?)/apps/(?P<slug>{_SLUG.pattern})/?(?P<version>@v?[0-9]+)?([?#].*)?", re.IGNORECASE
)


def id_in_ref(ref: str) -> str | None:
    """Return the app id that a REF is written with, or None for a slug."""
    name, _ = split_version(ref)
    return name.lower() if UUID.fullmatch(name) else None


def app_path(ref: str) -> str:
    """Return the API path of the app's card."""
    name, _ = split_version(ref)
    name = name.lower()
    if UUID.fullmatch(name):
        return f"/v1/apps/{name}"
    if _SLUG.fullmatch(name):
        return f"/v1/apps/by-slug/{name}"
    raise InvalidApp(f'"{excerpt(ref)}" is not an app id or a slug such as creator/name, with or without @version')


def locate(ref: str) -> tuple[str, str]:
    """Return the registry and the REF that a REF or a link means. The registry's address keeps the link's token.

    A link to a registry that is not on the allowlist raises `NotAllowed`.
    """
    own = base_url(own_registry())
    is_link = ref.strip().lower().startswith(("http://", "https://"))
    if not is_link:
        return own, ref
    page = _PAGE.fullmatch(ref.strip())
    if page is None:
        link = excerpt(without_tokens(ref), 200)
        raise InvalidApp(f"{link} is not the address of an app's page, which ends in /apps/creator/name")
    registry = _as_configured(page["registry"], own)
    require_allowed(registry, own)
    return registry, page["slug"] + (page["version"] or "")


def _as_configured(registry: str, own: str) -> str:
    """A registry on this machine goes by several names. Return the one in the settings, with the link's token."""
    address, token = split_token(registry)
    with suppress(InvalidApp):  # the allowlist says what is wrong with an address
        for setting in (own, *listed_registries()):
            configured = base_url(setting)
            if registry_label(configured) != registry_label(address):
                continue
            if token:
                return f"{configured}/t/{quote(token, safe='')}"
            return configured
    return registry
