"""Each pack's ways, by node type. To support another pack, add its types here."""

from collections.abc import Callable

from ....bundle.jsonio import Json
from ..saved_values import Saved
from ..scopes import Scope, at
from . import rgthree, set_and_get, use_everywhere, video_helper


def _first_input(scope: Scope, node: Json) -> tuple[Scope, Json | None]:
    return scope, scope.link_into(at(scope.slots(node), 0))


# Nodes that hand on what is linked elsewhere: each gives that link, and the scope that it is in.
RELAYS: dict[str, Callable[[Scope, Json], tuple[Scope, Json | None]]] = {
    "Reroute": _first_input,
    "Reroute (rgthree)": _first_input,
    "SetNode": _first_input,
    "GetNode": set_and_get.link_behind,
}

# Nodes that never reach the prompt. What a muter did is saved in the other nodes' modes.
CANVAS_ONLY = {*RELAYS, *rgthree.CONTROLS}

# By the start of a type: puts the values that an older version of the pack saved into today's form.
MIGRATIONS: dict[str, Callable[[str, Saved], None]] = {"VHS_": video_helper.migrate}

# Links that are made only as the workflow is queued, each with the input slot that it goes to.
ADDED_LINKS: tuple[Callable[[Scope, list[str]], list[tuple[Json, Json]]], ...] = (use_everywhere.added_links,)


def asks_for_a_new_seed(node_type: str, values: list[object]) -> bool:
    """For seed nodes that have special values in place of a control."""
    return any(value in rgthree.NEW_SEEDS.get(node_type, ()) for value in values)


def undeclared_inputs(node: Json, node_class: Json, values: Json, saved: Saved) -> Json:
    """Widgets that a pack adds on the canvas and that its node reads. They are taken out of `saved`."""
    return video_helper.format_options(node_class, values, saved) | rgthree.lora_rows(node, saved)
