"""rgthree has nodes that control the canvas, seeds with special values, and a Power Lora Loader with rows."""

from ....bundle.jsonio import Json, member
from ..saved_values import SavedValues

CONTROL_NODES = [
    "Label (rgthree)",
    "Bookmark (rgthree)",
    "Node Collector (rgthree)",
    "Node Combiner (rgthree)",
    "Fast Actions Button (rgthree)",
    "Power Conductor (rgthree)",
    "Random Unmuter (rgthree)",
    "Fast Muter (rgthree)",
    "Fast Bypasser (rgthree)",
    "Fast Groups Muter (rgthree)",
    "Fast Groups Bypasser (rgthree)",
    "Mute / Bypass Relay (rgthree)",
    "Mute / Bypass Repeater (rgthree)",
]
# The last two count on from the canvas's last seed, and are random where there is none.
NEW_SEEDS = {"Seed (rgthree)": (-1, -2, -3)}


def take_lora_rows(node: Json, saved: SavedValues) -> Json:
    """Return a Power Lora Loader's rows as inputs. They are known by their shape, since other packs copy them."""
    rows = [dict(value) for value in saved.in_order if isinstance(value, dict) and "lora" in value]
    if rows or {"type": "PowerLoraLoaderHeaderWidget"} in saved.in_order:
        saved.in_order.clear()  # a heading and dividers are saved among the rows
    has_clip_strength = member(node, "properties").get("Show Strengths") == "Separate Model & Clip"
    for row in rows:
        clip_strength = row.pop("strengthTwo", None)
        if has_clip_strength:
            row["strengthTwo"] = 1 if clip_strength is None else clip_strength
    return {f"lora_{number}": row for number, row in enumerate(rows, 1)}
