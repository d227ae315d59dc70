"""Reads whatever a user has: a picture or a recording that ComfyUI made, its JSON files, or an app's folder."""

import hashlib
import io
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from ...bundle import jsonio
from ...bundle.errors import InvalidApp
from ...bundle.graphs.prompt import looks_like_a_node
from ...bundle.jsonio import Json, member
from ...media import recordings
from ..store.folder import MANIFEST, PROMPT, THUMBNAIL, WORKFLOW, read_file, read_json, read_state
from ..store.state import PackRecord
from . import embedded_graphs
from .embedded_graphs import EmbeddedGraphs
from .ids import file_title


class NoWorkflow(InvalidApp):
    """The file is sound, but it is something else."""


@dataclass
class AppSources:
    """These are the parts of an app as some files hold them. Any part may be missing."""

    manifest: Json | None = None
    prompt: Json | None = None
    workflow: Json | None = None
    picture: bytes | None = None
    form: Json | str | None = None  # the one that an app's run embedded with these graphs, still unparsed
    file_title: str = "App"
    files: str | None = None  # a digest of their paths
    folder: str | None = None  # a digest of the path of the folder that has the manifest
    packed: PackRecord | None = None
    is_output: bool = False  # whether it is a picture or a recording that holds the graphs
    other_program: str | None = None  # whose metadata a picture has, if it is not ComfyUI's

    @property
    def is_editable(self) -> bool:
        """Whether this is an author's folder. A stored app or a downloaded bundle runs as its prompt says."""
        if self.packed is not None:
            return True
        return self.folder is not None and "createdAt" not in (self.manifest or {})


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def read_sources(paths: Sequence[Path]) -> AppSources:
    sources = _merge([(str(path), _read_path(path)) for path in paths])
    sources.file_title = file_title(paths[0].resolve().name)
    folders = [path for path in paths if (path / MANIFEST).is_file()]
    if folders:
        sources.folder = _digest_of_paths(folders[:1])
        sources.packed = read_state(folders[0]).packed
    else:
        sources.files = _digest_of_paths(paths)
    return sources


def read_uploads(files: Sequence[tuple[str, bytes]]) -> AppSources:
    """Read files that are in memory, each with its name."""
    sources = _merge([(name, _read_bytes(raw, name)) for name, raw in files])
    sources.file_title = file_title(files[0][0])
    return sources


def is_output(raw: bytes) -> bool:
    """Return whether a file is a picture or a recording."""
    return bool(recordings.container_of(raw[:16]) or embedded_graphs.is_image(raw))


def _merge(files: list[tuple[str, AppSources]]) -> AppSources:
    # A file given for the purpose wins over the copy inside an output, and an output over a folder's thumbnail.
    merged = AppSources(
        manifest=_only_one(files, "manifest", prefer_outputs=False),
        prompt=_only_one(files, "prompt", prefer_outputs=False),
        workflow=_only_one(files, "workflow", prefer_outputs=False),
        picture=_only_one(files, "picture", prefer_outputs=True),
    )
    if merged.prompt is None and merged.workflow is None:
        raise _no_workflow(*files[0])
    for _, file in files:
        if file.prompt is merged.prompt and file.workflow is merged.workflow:
            merged.form = file.form
            break
    return merged


def _only_one(files: list[tuple[str, AppSources]], part: str, prefer_outputs: bool) -> Any:
    holders = [(name, file) for name, file in files if getattr(file, part) is not None]
    preferred = [(name, file) for name, file in holders if file.is_output == prefer_outputs]
    holders = preferred or holders
    if len(holders) > 1:
        raise InvalidApp(f"{holders[0][0]} and {holders[1][0]} each hold a {part}: give the files of one app")
    return getattr(holders[0][1], part) if holders else None


def _no_workflow(name: str, file: AppSources) -> NoWorkflow:
    if file.other_program:
        return NoWorkflow(
            f"{name} holds no workflow: its metadata is in the format of {file.other_program}, "
            "which has settings but no ComfyUI graph"
        )
    return NoWorkflow(
        f"{name} holds no workflow: its metadata was stripped, as websites and chat apps do, or ComfyUI "
        "did not make it; use the original file, or the workflow's JSON"
    )


def _digest_of_paths(paths: Sequence[Path]) -> str:
    return digest(b"\0".join(sorted(os.fsencode(path.resolve()) for path in paths)))


def _read_path(path: Path) -> AppSources:
    if path.is_dir():
        return _read_folder(path)
    start = _first_bytes(path)
    if _is_streamed(start):
        with path.open("rb") as file:
            return _read_stream(file, start, str(path))
    return _read_bytes(read_file(path), str(path))


def _first_bytes(path: Path) -> bytes:
    if not path.is_file():  # a pipe can be read only once
        return b""
    try:
        with path.open("rb") as file:
            return file.read(16)
    except OSError:  # whoever reads it next says why it cannot be read
        return b""


def _is_streamed(start: bytes) -> bool:
    """A recording or a latent may be larger than memory, so it is never read whole."""
    return bool(recordings.container_of(start)) or embedded_graphs.is_latent(start)


def _read_stream(file: IO[bytes], start: bytes, name: str) -> AppSources:
    container = recordings.container_of(start)
    if container:
        graphs, first_frame = embedded_graphs.in_recording(file, container, name)
        return _of_output(graphs, first_frame)
    return _of_output(embedded_graphs.in_latent(file, name), None)


def _read_bytes(raw: bytes, name: str) -> AppSources:
    if _is_streamed(raw[:16]):
        return _read_stream(io.BytesIO(raw), raw[:16], name)
    if embedded_graphs.is_image(raw):
        return _of_output(embedded_graphs.in_image(raw, name), raw)
    return _read_document(jsonio.loads_object(raw, name), name)


def _of_output(graphs: EmbeddedGraphs, picture: bytes | None) -> AppSources:
    return AppSources(
        prompt=graphs.prompt,
        workflow=graphs.workflow,
        form=graphs.form,
        other_program=graphs.other_program,
        picture=picture,
        is_output=True,
    )


def _read_folder(folder: Path) -> AppSources:
    if not (folder / PROMPT).exists() and not (folder / WORKFLOW).exists():
        raise InvalidApp(f"{folder} is not an app's folder: it has no {PROMPT}")
    sources = AppSources()
    if (folder / MANIFEST).exists():
        sources.manifest = read_json(folder / MANIFEST)
    if (folder / PROMPT).exists():
        document = read_json(folder / PROMPT)
        sources.prompt = member(document, "prompt") or document  # it may be a whole request to ComfyUI
    if (folder / WORKFLOW).exists():
        sources.workflow = read_json(folder / WORKFLOW)
    if (folder / THUMBNAIL).exists():
        sources.picture = read_file(folder / THUMBNAIL)
    return sources


def _read_document(document: Json, name: str) -> AppSources:
    if isinstance(document.get("nodes"), list):
        return AppSources(workflow=document)
    prompt = member(document, "prompt")
    if prompt and "class_type" not in prompt:  # a request to ComfyUI, or a bundle
        sent_along = member(member(member(document, "extra_data"), "extra_pnginfo"), "workflow")
        workflow = member(document, "workflow") or sent_along
        return AppSources(manifest=member(document, "manifest") or None, prompt=prompt, workflow=workflow or None)
    if any(looks_like_a_node(value) for key, value in document.items() if key != "appMode"):
        return AppSources(prompt=document)
    raise NoWorkflow(f"{name} is neither a ComfyUI workflow nor an API prompt")
