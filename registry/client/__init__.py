"""The registry's HTTP client. Only the names in `__all__` are public."""

from ..bundle.errors import AppError, InvalidApp
from ..bundle.validate import Bundle, make_bundle
from ._client import RegistryClient
from ._errors import NotAllowed, RegistryError
from ._identity import creator_key, star_key
from ._models import Account, App, Download, Page, Published, Version

__all__ = [
    "Account",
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
