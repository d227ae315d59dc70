"""These tables hold each pack's ways, by node type. To support another pack, add its types here."""

from collections.abc import Callable

from ....bundle.jsonio import Json
from ..saved_values import SavedValues
from ..scopes import GraphScope, item_at
from . import core, rgthree, set_and_get, use_everywhere, video_helper


def _link_into_first_input(scope: GraphScope, node: Json) -> tuple[GraphScope, Json | None]:
    return scope, scope.link_into(item_at(scope.slots(node), 0))


# These nodes hand on what is linked elsewhere. Each function returns the scope of that link, and the link.
RELAYS: dict[str, Callable[[GraphScope, Json], tuple[GraphScope, Json | None]]] = {
    "Reroute": _link_into_first_input,
    "Reroute (rgthree)": _link_into_first_input,
    "SetNode": _link_into_first_input,
    "GetNode": set_and_get.link_behind,
}

# These nodes never reach the prompt. What a muter did is saved in the other nodes' modes.
CANVAS_ONLY = {*RELAYS, *rgthree.CONTROL_NODES}

# For the types that start so, a function puts the values that an older version of the pack saved into today's form.
MIGRATIONS: dict[str, Callable[[str, SavedValues], None]] = {
    "VHS_": video_helper.migrate,
    "Load3D": core.drop_3d_buttons,
    "GetImageSize": core.drop_shown_size,
    "Painter": core.drop_second_colour,
}

# These functions return links that are made only as the workflow is queued, each after the input slot that it goes to.
ADDED_LINKS: tuple[Callable[[GraphScope, list[str]], list[tuple[Json, Json]]], ...] = (use_everywhere.added_links,)


def asks_for_a_new_seed(node_type: str, values: list[object]) -> bool:
    """Say whether a seed node has one of the special values that stand in for "control after generate"."""
    special_values = rgthree.NEW_SEEDS.get(node_type, ())
    return any(value in special_values for value in values)


def undeclared_inputs(node: Json, node_class: Json, values: Json, saved: SavedValues) -> Json:
    """Return the widgets that a pack adds on the canvas and that its node reads. They are taken out of `saved`."""
    inputs = core.take_custom_options(node, saved)
    inputs |= video_helper.take_format_options(node_class, values, saved)
    return inputs | rgthree.take_lora_rows(node, saved)
