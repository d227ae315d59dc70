"""This package is a registry's HTTP client. Only the names in `__all__` are public."""

from typing import TYPE_CHECKING

from .exports import lazy_exports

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

if TYPE_CHECKING:
    from ..bundle.errors import AppError, InvalidApp
    from ..bundle.public import Bundle, make_bundle
    from ..protocol.advisories import Advisory
    from ..protocol.app_info import App
    from ..protocol.replies import Account, Page, Published, Version
    from .client import RegistryClient
    from .download import Download
    from .errors import NotAllowed, RegistryError
    from .identity import creator_key, star_key
else:
    __getattr__, __dir__ = lazy_exports(
        __name__,
        {
            "Account": "..protocol.replies",
            "Advisory": "..protocol.advisories",
            "App": "..protocol.app_info",
            "AppError": "..bundle.errors",
            "Bundle": "..bundle.public",
            "Download": ".download",
            "InvalidApp": "..bundle.errors",
            "NotAllowed": ".errors",
            "Page": "..protocol.replies",
            "Published": "..protocol.replies",
            "RegistryClient": ".client",
            "RegistryError": ".errors",
            "Version": "..protocol.replies",
            "creator_key": ".identity",
            "make_bundle": "..bundle.public",
            "star_key": ".identity",
        },
    )
