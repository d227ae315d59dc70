"""Tells which media a node takes and makes. A form's `kind` has no word for audio or 3D, so those are a `medium`."""

import re
from typing import Literal

Medium = Literal["audio", "3d"]

# The inputs that take a file, for when ComfyUI's definitions are not at hand or do not say so.
_LOADERS = {
    "image": ("LoadImage.image", "LoadImageMask.image"),
    "video": ("LoadVideo.file", "VHS_LoadVideo.video", "VHS_LoadVideoFFmpeg.video"),
    "audio": ("LoadAudio.audio", "VHS_LoadAudioUpload.audio"),
    "3d": ("Load3D.model_file", "Load3DAdvanced.model_file", "Load3DAnimation.model_file"),
}
_TAKEN = {loader: medium for medium, loaders in _LOADERS.items() for loader in loaders}
_LOADED = {loader.partition(".")[0]: medium for loader, medium in _TAKEN.items()}


def file_taken(class_type: str, widget: str) -> str | None:
    """Return "image", "video", "audio" or "3d" for an input that is known to take such a file."""
    return _TAKEN.get(f"{class_type}.{widget}")


def medium_loaded(class_type: str) -> str | None:
    return _LOADED.get(class_type)


def as_medium(name: object) -> Medium | None:
    if name == "audio":
        return "audio"
    if name == "3d":
        return "3d"
    return None


def medium_made(class_type: str) -> Medium | None:
    if re.search("3D|GLB|Mesh|Splat|PointCloud", class_type):
        return "3d"
    if "Audio" in class_type and "Video" not in class_type:
        return "audio"
    return None
