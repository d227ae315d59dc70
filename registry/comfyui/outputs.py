"""What a job made."""

import copy
import json
import mimetypes
from collections.abc import Collection
from dataclasses import dataclass, field
from urllib.parse import quote, urlencode

from ..bundle.jsonio import Json, member
from ..bundle.model import Form
from .jobs import History

_KINDS = {".webp": "image", ".flac": "audio", ".opus": "audio", ".webm": "video", ".mkv": "video"}
_MESHES = (".glb", ".gltf", ".obj", ".fbx", ".stl", ".usdz", ".ply", ".spz", ".splat", ".ksplat")
_TEMPORARY_MESHES = ("Preview3DAdvanced", "PreviewGaussianSplat", "PreviewPointCloud")


@dataclass(frozen=True)
class Output:
    """A text, or a file that ComfyUI holds. `kind` is image, video, audio, file or text.

    `medium` is the same, but 3d for a file that is a mesh, a splat or a point cloud.
    """

    node_id: str
    kind: str
    text: str | None = None
    filename: str = ""
    subfolder: str = ""
    type: str = "output"
    medium: str = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "medium", "3d" if is_mesh(self.filename) else self.kind)


def is_mesh(name: str) -> bool:
    return name.lower().endswith(_MESHES)


def location(output: Output) -> dict[str, str]:
    """The query for ComfyUI's /view."""
    return {"filename": output.filename, "subfolder": output.subfolder, "type": output.type}


def view_url(base: str, output: Output) -> str:
    return f"{base}/view?{urlencode(location(output), quote_via=quote, errors='replace')}"


def read_outputs(history: History, form: Form | None = None) -> list[Output]:
    """Those of the form's output nodes or, if they made nothing, of all nodes."""
    found = []
    for node_id, groups in history.outputs.items():
        found += _meshes(node_id, history)
        for key, items in groups.items() if isinstance(groups, dict) else ():
            for item in items if isinstance(items, list) else [items]:
                if isinstance(item, dict) and isinstance(name := item.get("filename"), str):
                    place = str(item.get("subfolder") or ""), str(item.get("type") or "output")
                    found.append(Output(node_id, _kind(name), None, name, *place))
                elif key in ("text", "string") and item is not None:
                    found.append(Output(node_id, "text", item if isinstance(item, str) else json.dumps(item)))
    declared = {output.node for output in form.outputs} if form else set()
    return [output for output in found if output.node_id in declared] or found


def without(history: History, files: Collection[Output]) -> Json:
    """Returns the outputs in ComfyUI's own form, but for these files."""
    outputs = copy.deepcopy(history.outputs)
    for file in files:
        groups = outputs[file.node_id]
        if file in _meshes(file.node_id, history):
            groups.pop("result", None)
        for key, items in list(groups.items()):
            if isinstance(items, list):
                groups[key] = [item for item in items if not _names(item, file)]
            elif _names(items, file):
                del groups[key]
    return outputs


def _names(item: object, file: Output) -> bool:
    if not isinstance(item, dict):
        return False
    return item.get("filename") == file.filename and (item.get("subfolder") or "") == file.subfolder


def _meshes(node_id: str, history: History) -> list[Output]:
    """3D nodes give a bare path, followed by their camera. Only their class says in which folder it is."""
    result = member(history.outputs, node_id).get("result")
    if not (isinstance(result, list) and result and is_mesh(str(result[0]))):
        return []
    subfolder, _, name = str(result[0]).replace("\\", "/").rpartition("/")
    is_temporary = member(history.prompt, node_id).get("class_type") in _TEMPORARY_MESHES
    return [Output(node_id, "file", None, name, subfolder, "temp" if is_temporary else "output")]


def _kind(name: str) -> str:
    """By the file's own ending: an MP4 arrives under "images"."""
    suffix = "." + name.rpartition(".")[2].lower()
    kind = _KINDS.get(suffix) or mimetypes.types_map.get(suffix, "").partition("/")[0]
    return kind if kind in ("image", "video", "audio") else "file"
