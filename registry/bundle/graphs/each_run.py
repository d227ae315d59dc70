"""What the canvas does to an input each time that it queues. Noted in a node's `_meta`, it outlasts hiding."""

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


def behaviour(node: Json, widget: str) -> Behaviour:
    noted = member(member(member(node, "_meta"), "each_run"), widget)
    control, shared, text = (
        v if isinstance(v := noted.get(key), str) else None for key in ("control", "shared", "text")
    )
    return Behaviour(control, shared, noted.get("dynamic") is True, text)


def note(node: Json, widget: str, new: Behaviour) -> None:
    if new != behaviour(node, widget):
        meta = member(node, "_meta")
        noted = {key: value for key, value in asdict(new).items() if value}
        node["_meta"] = {**meta, "each_run": {**member(meta, "each_run"), widget: noted}}
