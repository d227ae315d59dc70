"""Apps on this machine. Only the names in `__all__` are public."""

from ..bundle.errors import Conflict, NotFound
from ._folder import LocalApp
from ._install import find_update, install
from ._store import AppStore

__all__ = ["AppStore", "Conflict", "LocalApp", "NotFound", "find_update", "install"]
