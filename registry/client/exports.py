"""A public package imports each name when it is first used, so that no program waits for parts that it leaves alone."""

import importlib
import sys
from collections.abc import Callable, Mapping


def lazy_exports(package: str, homes: Mapping[str, str]) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """Return a package's `__getattr__` and `__dir__`. `homes` has the module of each name, relative to the package."""
    namespace = vars(sys.modules[package])

    def get_name(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        namespace[name] = getattr(importlib.import_module(homes[name], package), name)
        return namespace[name]

    def list_names() -> list[str]:
        return sorted({*namespace, *homes})

    return get_name, list_names
