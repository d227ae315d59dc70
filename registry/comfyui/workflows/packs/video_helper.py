"""VideoHelperSuite saves its values by name, and adds widgets for the chosen video format."""

import re

from ....bundle.jsonio import Json, member
from ...definitions import class_specs, read_spec
from ..saved_values import SavedValues
from ..scopes import as_list

_SKIPS = ("skip_first_frames", "select_every_nth")
_IMAGE_SKIPS = ("image_load_cap", "skip_first_images", "select_every_nth")
# Before it saved by name, it saved in these orders.
_OLD_ORDER = {
    "VHS_LoadImages": ("directory", "choose folder to upload", *_IMAGE_SKIPS),
    "VHS_LoadImagesPath": ("directory", *_IMAGE_SKIPS),
    "VHS_VideoCombine": ("frame_rate", "loop_count", "filename_prefix", "format", "pingpong", "save_image"),
    "VHS_LoadVideo": ("video", "force_rate", "force_size", "frame_load_cap", *_SKIPS),
    "VHS_LoadVideoPath": ("video", "force_rate", "force_size", "frame_load_cap", *_SKIPS),
}


def migrate(node_type: str, saved: SavedValues) -> None:
    """Put the values that any version of the pack saved under today's names."""
    if saved.in_order and node_type in _OLD_ORDER:
        saved.by_name = dict(zip(_OLD_ORDER[node_type], saved.in_order, strict=False))
        saved.in_order.clear()
    # Previews and upload buttons are saved too.
    values = {name: value for name, value in saved.by_name.items() if not re.search("preview$|to upload$", name)}
    if "save_image" in values:
        values.setdefault("save_output", values.pop("save_image"))
    _migrate_size(values)
    saved.by_name = values


def _migrate_size(values: Json) -> None:
    """Turn `force_size`, such as "512x?", into a width and a height, where 0 leaves that side free."""
    size = str(values.pop("force_size", ""))
    sides = re.fullmatch(r"([0-9]{1,6}|\?)x([0-9]{1,6}|\?)", size)
    if sides:
        values["custom_width"] = int(sides[1].replace("?", "0"))
        values["custom_height"] = int(sides[2].replace("?", "0"))
    if size in ("Disabled", "Custom Height"):
        values["custom_width"] = 0
    if size in ("Disabled", "Custom Width"):
        values["custom_height"] = 0


def take_format_options(node_class: Json, values: Json, saved: SavedValues) -> Json:
    """Return the values of the widgets that the chosen video format adds."""
    format_spec = next((spec for spec in class_specs(node_class) if spec.name == "format"), None)
    if format_spec is None:
        return {}
    widgets_by_format = member(format_spec.options, "formats")
    options = {}
    for widget in as_list(widgets_by_format.get(str(values.get("format")))):
        if isinstance(widget, list) and len(widget) > 1:
            name, *declaration = widget
            spec = read_spec(str(name), declaration, required=False)
            options[spec.name] = saved.by_name.pop(spec.name, spec.default)
    return options
