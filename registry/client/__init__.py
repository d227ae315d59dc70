"""The registry's HTTP client. Only the names in `__all__` are public."""

from ..bundle.errors import AppError, InvalidApp
from ..bundle.public import Bundle, make_bundle
from .client import RegistryClient
from .errors import NotAllowed, RegistryError
from .identity import creator_key, star_key
from .models import Account, App, Download, Page, Published, Version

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
