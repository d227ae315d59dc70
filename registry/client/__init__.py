"""This package is a registry's HTTP client. Only the names in `__all__` are public."""

from ..bundle.errors import AppError, InvalidApp
from ..bundle.public import Bundle, make_bundle
from ..protocol.advisories import Advisory
from ..protocol.app_info import App
from ..protocol.replies import Account, Page, Published, Version
from .client import RegistryClient
from .download import Download
from .errors import NotAllowed, RegistryError
from .identity import creator_key, star_key

__all__ = [
    "Account",
    "Advisory",
    "App",
    "AppError",
    "Bundle",
    "Download",
    "InvalidApp",
    "NotAllowed",
    "Page",
    "Published",
    "RegistryClient",
    "RegistryError",
    "Version",
    "creator_key",
    "make_bundle",
    "star_key",
]
