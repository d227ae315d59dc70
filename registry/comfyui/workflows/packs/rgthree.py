"""rgthree's nodes that control the canvas, and the rows of its Power Lora Loader."""

from ....bundle.jsonio import Json, member
from ..saved_values import Saved

CONTROLS = [
    f"{name} (rgthree)"
    for name in (
        *("Label", "Bookmark", "Node Collector", "Fast Actions Button", "Power Conductor", "Random Unmuter"),
        *("Fast Muter", "Fast Bypasser", "Fast Groups Muter", "Fast Groups Bypasser"),
        *("Mute / Bypass Relay", "Mute / Bypass Repeater"),
    )
]
# The last two count on from the canvas's last seed, and are random where there is none.
NEW_SEEDS = {"Seed (rgthree)": (-1, -2, -3)}


def lora_rows(node: Json, saved: Saved) -> Json:
    """Known by their shape, since other packs have copied them. A heading and dividers are saved among them."""
    rows = [dict(value) for value in saved.in_order if isinstance(value, dict) and "lora" in value]
    if rows or {"type": "PowerLoraLoaderHeaderWidget"} in saved.in_order:
        saved.in_order.clear()
    for row in rows:
        for_clip = row.pop("strengthTwo", None)
        if member(node, "properties").get("Show Strengths") == "Separate Model & Clip":
            row["strengthTwo"] = 1 if for_clip is None else for_clip
    return {f"lora_{number}": row for number, row in enumerate(rows, 1)}
