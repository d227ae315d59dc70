"""In KJNodes, a Get node stands for what is linked to the Set node of the same name."""

from ....bundle.jsonio import Json
from ..scopes import GraphScope, first_value, item_at


def link_behind(scope: GraphScope, getter: Json) -> tuple[GraphScope, Json | None]:
    """Return the link into the nearest Set node, with its scope: the same graph, or else one of those around it."""
    name = first_value(getter)
    searched: GraphScope | None = scope
    while searched is not None:
        setters = searched.graph.nodes_by_type.get("SetNode", [])
        scope.budget.spend(1 + len(setters) // 16)
        for setter in setters:
            if first_value(setter) == name:
                return searched, searched.link_into(item_at(searched.slots(setter), 0))
        searched = searched.parent
    return scope, None
