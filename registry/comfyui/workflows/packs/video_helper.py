"""VideoHelperSuite saves its values by name, and adds widgets for the chosen video format."""

import re

from ....bundle.jsonio import Json, member
from ...definitions import class_specs, read_spec
from ..saved_values import Saved

_SKIPS = ("skip_first_frames", "select_every_nth")
_IMAGE_SKIPS = ("image_load_cap", "skip_first_images", "select_every_nth")
# From before it saved by name.
_OLD_ORDER = {
    "VHS_LoadImages": ("directory", "choose folder to upload", *_IMAGE_SKIPS),
    "VHS_LoadImagesPath": ("directory", *_IMAGE_SKIPS),
    "VHS_VideoCombine": ("frame_rate", "loop_count", "filename_prefix", "format", "pingpong", "save_image"),
    "VHS_LoadVideo": ("video", "force_rate", "force_size", "frame_load_cap", *_SKIPS),
    "VHS_LoadVideoPath": ("video", "force_rate", "force_size", "frame_load_cap", *_SKIPS),
}


def migrate(node_type: str, saved: Saved) -> None:
    if saved.in_order and node_type in _OLD_ORDER:
        saved.by_name = dict(zip(_OLD_ORDER[node_type], saved.in_order, strict=False))
        saved.in_order.clear()
    # Previews and upload buttons are saved too.
    values = {name: value for name, value in saved.by_name.items() if not re.search("preview$|to upload$", name)}
    if "save_image" in values:
        values.setdefault("save_output", values.pop("save_image"))
    size = str(values.pop("force_size", ""))
    if sides := re.fullmatch(r"([0-9]{1,6}|\?)x([0-9]{1,6}|\?)", size):
        values["custom_width"], values["custom_height"] = (int(side.replace("?", "0")) for side in sides.groups())
    if size in ("Disabled", "Custom Height"):
        values["custom_width"] = 0
    if size in ("Disabled", "Custom Width"):
        values["custom_height"] = 0
    saved.by_name = values


def format_options(node_class: Json, values: Json, saved: Saved) -> Json:
    formats = next((member(spec.options, "formats") for spec in class_specs(node_class) if spec.name == "format"), {})
    listed = formats.get(str(values.get("format")))
    entries = [entry for entry in listed if isinstance(entry, list) and entry[1:]] if isinstance(listed, list) else []
    specs = [read_spec(str(entry[0]), entry[1:], required=False) for entry in entries]
    return {spec.name: saved.by_name.pop(spec.name, spec.default) for spec in specs}
