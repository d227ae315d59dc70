"""Records what the canvas does to an input each time that it queues. In a node's `_meta`, that outlasts hiding."""

from dataclasses import asdict, dataclass

from ..jsonio import Json, member

SEEDS = ("seed", "noise_seed")
CONTROLS = ("fixed", "randomize", "increment", "decrement", "increment-wrap")  # "control after generate"


def is_seed(widget: str) -> bool:
    return widget.rpartition(".")[2] in SEEDS


@dataclass(frozen=True)
class Behaviour:
    control: str | None = None  # a number's: fixed, randomize, increment or decrement
    shared: str | None = None  # the same for all inputs that one control feeds
    dynamic: bool = False  # whether its text has `{a|b}` choices made, and comments removed
    text: str | None = None  # as typed, where the prompt has one expansion of it


_PLAIN = Behaviour()


def behaviour(node: Json, widget: str) -> Behaviour:
    recorded = member(member(member(node, "_meta"), "each_run"), widget)
    if not recorded:
        return _PLAIN
    texts = {key: value for key, value in recorded.items() if isinstance(value, str)}
    return Behaviour(
        control=texts.get("control"),
        shared=texts.get("shared"),
        dynamic=recorded.get("dynamic") is True,
        text=texts.get("text"),
    )


def set_behaviour(node: Json, widget: str, new: Behaviour) -> None:
    if new == behaviour(node, widget):
        return
    meta = member(node, "_meta")
    recorded = {key: value for key, value in asdict(new).items() if value}
    by_widget = member(meta, "each_run") | {widget: recorded}
    node["_meta"] = meta | {"each_run": by_widget}
