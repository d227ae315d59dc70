"""Which access token goes to a registry. None is ever sent to another than the one that it was given for."""

import os
import re

from ..bundle.errors import InvalidApp
from . import identity
from .allowlist import base_url, listed_registries, split_token
from .permission import require_user

VARIABLE = "COMFY_APPS_TOKEN"
_SENDABLE = re.compile(r"[ -~]{1,500}")


def token_for(url: str, is_own: bool = False) -> str | None:
    """From the address itself, or else the settings, or else `login`.

    `is_own` says that the program chose this registry, which makes it the own one if no setting names another.
    """
    own, label = os.environ.get("COMFY_APPS_REGISTRY", ""), identity.registry_label(url)
    found = [split_token(url)[1]]
    if _names(own, label) if own else is_own or label == identity.registry_label(None):
        found += [split_token(own)[1], os.environ.get(VARIABLE)]
    found += [split_token(item)[1] for item in listed_registries() if _names(item, label)]
    token = next(filter(None, found), None) or identity.saved_token(url)
    if token and token != found[0]:  # one in the address is the caller's own
        require_user()
    return checked(token) if token else None


def checked(token: str) -> str:
    if not _SENDABLE.fullmatch(token := token.strip()):
        raise InvalidApp("that is not an access token, which is one line of Latin letters, digits and signs")
    return token


def choose_registry(url: str) -> None:
    """Make it this process's own registry. A token that the settings give for another stays with that one."""
    earlier = os.environ.get("COMFY_APPS_REGISTRY")
    if earlier and _names(earlier, identity.registry_label(url)):
        url = url if split_token(url)[1] else earlier if split_token(earlier)[1] else url
    elif earlier:
        os.environ.pop(VARIABLE, None)
    os.environ["COMFY_APPS_REGISTRY"] = url


def _names(setting: str, label: str) -> bool:
    try:
        return identity.registry_label(base_url(setting)) == label
    except InvalidApp:  # whoever uses that setting will say so
        return False
