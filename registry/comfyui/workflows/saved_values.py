"""A node's saved widget values, of which each is taken once. What remains found no input."""

from collections import deque
from dataclasses import dataclass
from typing import Any

from ...bundle.jsonio import Json


@dataclass
class Saved:
    in_order: deque[Any]
    by_name: Json

    def take(self, name: str, default: Any) -> Any:
        return self.in_order.popleft() if self.in_order else self.by_name.pop(name, default)
