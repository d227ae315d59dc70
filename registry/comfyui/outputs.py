"""This module reads from a job's history the texts and files that it made."""

import copy
import json
import mimetypes
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from urllib.parse import quote, urlencode

from ..bundle.jsonio import Json, member
from ..bundle.model import Form
from .jobs import JobHistory

_KINDS_BY_SUFFIX = {".webp": "image", ".flac": "audio", ".opus": "audio", ".webm": "video", ".mkv": "video"}
_MESH_SUFFIXES = (".glb", ".gltf", ".obj", ".fbx", ".stl", ".usdz", ".ply", ".spz", ".splat", ".ksplat")
_MESH_PREVIEW_CLASSES = ("Preview3DAdvanced", "PreviewGaussianSplat", "PreviewPointCloud")


@dataclass(frozen=True)
class Output:
    """An Output is a text, or a file that ComfyUI holds. `kind` is image, video, audio, file or text.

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
        medium = "3d" if is_mesh(self.filename) else self.kind
        object.__setattr__(self, "medium", medium)


def is_mesh(name: str) -> bool:
    return name.lower().endswith(_MESH_SUFFIXES)


def location(output: Output) -> dict[str, str]:
    """Return the query for ComfyUI's /view."""
    return {"filename": output.filename, "subfolder": output.subfolder, "type": output.type}


def view_url(base: str, output: Output) -> str:
    query = urlencode(location(output), quote_via=quote, errors="replace")
    return f"{base}/view?{query}"


def read_outputs(history: JobHistory, form: Form | None = None) -> list[Output]:
    """Return the outputs of the form's output nodes or, if those made nothing, of all nodes."""
    outputs: list[Output] = []
    for node_id in history.outputs:
        outputs += _meshes(node_id, history)
        outputs += _files_and_texts(node_id, member(history.outputs, node_id))
    if form is None:
        return outputs
    on_form = {output.node for output in form.outputs}
    return [output for output in outputs if output.node_id in on_form] or outputs


def _files_and_texts(node_id: str, groups: Json) -> Iterator[Output]:
    for key, group in groups.items():
        items = group if isinstance(group, list) else [group]
        for item in items:
            if isinstance(item, dict) and isinstance(item.get("filename"), str):
                yield _file_output(node_id, item)
            elif key in ("text", "string") and item is not None:
                text = item if isinstance(item, str) else json.dumps(item)
                yield Output(node_id, "text", text)


def _file_output(node_id: str, item: Json) -> Output:
    return Output(
        node_id,
        _kind_of(item["filename"]),
        filename=item["filename"],
        subfolder=str(item.get("subfolder") or ""),
        type=str(item.get("type") or "output"),
    )


def _meshes(node_id: str, history: JobHistory) -> list[Output]:
    """3D nodes give a bare path, followed by their camera. Only their class says in which folder it is."""
    result = member(history.outputs, node_id).get("result")
    if not isinstance(result, list) or not result:
        return []
    path = str(result[0]).replace("\\", "/")
    if not is_mesh(path):
        return []
    subfolder, _, name = path.rpartition("/")
    is_preview = member(history.prompt, node_id).get("class_type") in _MESH_PREVIEW_CLASSES
    return [Output(node_id, "file", filename=name, subfolder=subfolder, type="temp" if is_preview else "output")]


def _kind_of(filename: str) -> str:
    """The file's own ending decides, since an MP4 arrives under "images"."""
    suffix = "." + filename.rpartition(".")[2].lower()
    if suffix in _KINDS_BY_SUFFIX:
        return _KINDS_BY_SUFFIX[suffix]
    kind = mimetypes.types_map.get(suffix, "").partition("/")[0]
    return kind if kind in ("image", "video", "audio") else "file"


def outputs_without(history: JobHistory, files: Collection[Output]) -> Json:
    """Return the outputs in ComfyUI's own form, but for these files."""
    outputs = copy.deepcopy(history.outputs)
    for file in files:
        groups = outputs[file.node_id]
        if file in _meshes(file.node_id, history):
            groups.pop("result", None)
        for key, group in list(groups.items()):
            if isinstance(group, list):
                groups[key] = [item for item in group if not _is_same_file(item, file)]
            elif _is_same_file(group, file):
                del groups[key]
    return outputs


def _is_same_file(item: object, file: Output) -> bool:
    if not isinstance(item, dict):
        return False
    return item.get("filename") == file.filename and (item.get("subfolder") or "") == file.subfolder
