"""Each of a node's saved widget values is taken once. What remains has found no input."""

from collections import deque
from dataclasses import dataclass
from typing import Any

from ...bundle.jsonio import Json


@dataclass
class SavedValues:
    """SavedValues holds the values that are not yet taken. A node saves them either in order or by name."""

    in_order: deque[Any]
    by_name: Json

    def take(self, name: str, default: Any) -> Any:
        if self.in_order:
            return self.in_order.popleft()
        return self.by_name.pop(name, default)
