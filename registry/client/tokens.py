"""This module chooses the access token for a registry. A token goes only to the registry that it was given for."""

import os
import re

from ..bundle.errors import InvalidApp
from ..protocol.access import REGISTRY_VARIABLE, split_token
from . import identity
from .allowlist import base_url, listed_registries
from .permission import require_user

TOKEN_VARIABLE = "COMFY_APPS_TOKEN"
_SENDABLE = re.compile(r"[ -~]{1,500}")


def token_for(url: str, is_own: bool = False) -> str | None:
    """Return the token in the address itself, or else that of the settings, or else that of `comfy-apps login`.

    `is_own` says that the program chose this registry, which makes it the own one if no setting names another.
    """
    in_address = _token_in(url)
    if in_address:  # it is the caller's own, whoever that is
        return checked_token(in_address)
    token = _token_from_settings(url, is_own) or identity.saved_token(url)
    if not token:
        return None
    require_user()
    return checked_token(token)


def _token_from_settings(url: str, is_own: bool) -> str | None:
    label = identity.registry_label(url)
    own_setting = os.environ.get(REGISTRY_VARIABLE, "")
    if own_setting:
        is_own = _names_registry(own_setting, label)
    elif label == identity.registry_label(None):
        is_own = True

    candidates = []
    if is_own:
        candidates += [_token_in(own_setting), os.environ.get(TOKEN_VARIABLE)]
    candidates += [_token_in(entry) for entry in listed_registries() if _names_registry(entry, label)]
    return next((token for token in candidates if token), None)


def checked_token(token: str) -> str:
    """Return the token without white space around it, if it can be sent in a header."""
    token = token.strip()
    if not _SENDABLE.fullmatch(token):
        raise InvalidApp("that is not an access token, which is one line of Latin letters, digits and signs")
    return token


def choose_registry(url: str) -> None:
    """Make `url` this process's own registry. A token that the settings give for another stays with that one."""
    previous = os.environ.get(REGISTRY_VARIABLE)
    if previous:
        if not _names_registry(previous, identity.registry_label(url)):
            os.environ.pop(TOKEN_VARIABLE, None)
        elif _token_in(previous) and not _token_in(url):
            url = previous
    os.environ[REGISTRY_VARIABLE] = url


def _token_in(url: str) -> str | None:
    _, token = split_token(url)
    return token


def _names_registry(setting: str, label: str) -> bool:
    try:
        return identity.registry_label(base_url(setting)) == label
    except InvalidApp:  # whoever uses that setting will say what is wrong with it
        return False
