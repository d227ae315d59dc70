"""KJNodes: a Get node stands for what is linked to the Set node of the same name."""

from ....bundle.jsonio import Json
from ..scopes import Scope, at


def link_behind(scope: Scope, getter: Json) -> tuple[Scope, Json | None]:
    """The nearest Set node counts: one in the same graph, or else in those around it."""
    name, place = at(getter.get("widgets_values"), 0), scope
    while True:
        setters = place.graph.by_type.get("SetNode", [])
        scope.budget.spend(1 + len(setters) // 16)
        if setter := next((node for node in setters if at(node.get("widgets_values"), 0) == name), None):
            return place, place.link_into(at(place.slots(setter), 0))
        if place.parent is None:
            return scope, None
        place = place.parent
