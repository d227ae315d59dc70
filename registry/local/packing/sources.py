"""Reads whatever a user has: a picture or a recording that ComfyUI made, its JSON files, or an app's folder."""

import hashlib
import io
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ...bundle import jsonio
from ...bundle.errors import InvalidApp
from ...bundle.jsonio import Json, member
from ...media import recordings
from ..store.folder import MANIFEST, PROMPT, THUMBNAIL, WORKFLOW, read_file, read_json, read_state
from . import embedded_graphs
from .ids import file_title


class NoWorkflow(InvalidApp):
    """A sound file that is something else."""


@dataclass(frozen=True)
class AsPacked:
    """What `pack` wrote into a folder, kept there so that later edits can be told from it."""

    manifest: Json
    picture: str | None
    files: str | None
    named_after_file: bool


@dataclass
class Sources:
    manifest: Json | None = None
    prompt: Json | None = None
    workflow: Json | None = None
    picture: bytes | None = None
    form: Json | str | None = None  # that an app's run embedded with these graphs; read only if it is wanted
    file_title: str = "App"
    files: str | None = None  # a digest of their paths
    folder: str | None = None  # likewise, of the one that has the manifest
    packed: AsPacked | None = None
    is_output: bool = False  # a picture or a recording that holds the graphs
    other_program: str | None = None  # whose metadata a picture has

    @property
    def is_editable(self) -> bool:
        """Whether it is an author's folder. A stored app or a downloaded bundle runs as its prompt says."""
        return self.packed is not None or (self.folder is not None and "createdAt" not in (self.manifest or {}))


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def read_sources(paths: Sequence[Path]) -> Sources:
    parts = [_read(path) for path in paths]
    merged = Sources(file_title=file_title(paths[0].resolve().name))
    if folder := next((path for path in paths if (path / MANIFEST).is_file()), None):
        merged.folder, merged.packed = _place([folder]), _as_packed(folder)
    else:
        merged.files = _place(paths)
    return _merge(merged, paths, parts)


def read_uploads(files: Sequence[tuple[str, bytes]]) -> Sources:
    """Of files that are in memory, each with its name."""
    parts = [_from_file(raw, name) for name, raw in files]
    return _merge(Sources(file_title=file_title(files[0][0])), [name for name, _ in files], parts)


def is_output(raw: bytes) -> bool:
    return bool(recordings.container_of(raw[:16]) or embedded_graphs.IMAGE_START.match(raw))


def _merge(merged: Sources, paths: Sequence[Path | str], parts: list[Sources]) -> Sources:
    for name in ("manifest", "prompt", "workflow", "picture"):
        holders = [(path, part) for path, part in zip(paths, parts, strict=True) if getattr(part, name) is not None]
        # A file given for the purpose wins over the copy inside an output, and an output over a folder's thumbnail.
        chosen = [(path, part) for path, part in holders if part.is_output == (name == "picture")]
        chosen = chosen or holders
        if len(chosen) > 1:
            raise InvalidApp(f"{chosen[0][0]} and {chosen[1][0]} each hold a {name}: give the files of one app")
        setattr(merged, name, getattr(chosen[0][1], name) if chosen else None)
    has_graph = merged.prompt is not None or merged.workflow is not None
    if not has_graph and parts[0].other_program:
        raise NoWorkflow(
            f"{paths[0]} holds no workflow: its metadata is in the format of {parts[0].other_program}, "
            "which has settings but no ComfyUI graph"
        )
    if not has_graph:
        raise NoWorkflow(
            f"{paths[0]} holds no workflow: its metadata was stripped, as websites and chat apps do, or ComfyUI "
            "did not make it; use the original file, or the workflow's JSON"
        )
    merged.form = next((p.form for p in parts if p.prompt is merged.prompt and p.workflow is merged.workflow), None)
    return merged


def _place(paths: Sequence[Path]) -> str:
    return digest(b"\0".join(sorted(os.fsencode(path.resolve()) for path in paths)))


def _as_packed(folder: Path) -> AsPacked | None:
    if not (saved := member(read_state(folder), "packed")):
        return None
    picture, files = (value if isinstance(value := saved.get(name), str) else None for name in ("picture", "files"))
    return AsPacked(member(saved, "manifest"), picture, files, saved.get("named_after_file") is True)


def _read(path: Path) -> Sources:
    if path.is_dir():
        return _from_folder(path)
    start = embedded_graphs.start_of(path) if path.is_file() else b""
    if container := recordings.container_of(start):
        with path.open("rb") as file:  # it may be larger than memory
            return _from_recording(file, container, str(path))
    if embedded_graphs.is_latent(start):
        with path.open("rb") as file:
            return Sources(**embedded_graphs.graphs_in_latent(file, str(path)), is_output=True)
    return _from_file(read_file(path), str(path))


def _from_file(raw: bytes, name: str) -> Sources:
    if container := recordings.container_of(raw[:16]):
        return _from_recording(io.BytesIO(raw), container, name)
    if embedded_graphs.is_latent(raw):
        return Sources(**embedded_graphs.graphs_in_latent(io.BytesIO(raw), name), is_output=True)
    if embedded_graphs.IMAGE_START.match(raw):
        return Sources(**embedded_graphs.graphs_in_image(raw, name), picture=raw, is_output=True)
    return _from_json(jsonio.loads_object(raw, name), name)


def _from_recording(file: IO[bytes], container: str, name: str) -> Sources:
    graphs, frame = embedded_graphs.graphs_in_recording(file, container, name)
    return Sources(**graphs, picture=frame, is_output=True)


def _from_folder(folder: Path) -> Sources:
    if not (folder / PROMPT).exists() and not (folder / WORKFLOW).exists():
        raise InvalidApp(f"{folder} is not an app's folder: it has no {PROMPT}")
    manifest, prompt, workflow = (
        read_json(folder / n) if (folder / n).exists() else None for n in (MANIFEST, PROMPT, WORKFLOW)
    )
    picture = read_file(folder / THUMBNAIL) if (folder / THUMBNAIL).exists() else None
    return Sources(manifest, prompt and (member(prompt, "prompt") or prompt), workflow, picture)


def _from_json(document: Json, name: str) -> Sources:
    if isinstance(document.get("nodes"), list):
        return Sources(workflow=document)
    if (prompt := member(document, "prompt")) and "class_type" not in prompt:  # a request to ComfyUI, or a bundle
        embedded = member(member(member(document, "extra_data"), "extra_pnginfo"), "workflow")
        return Sources(member(document, "manifest") or None, prompt, member(document, "workflow") or embedded or None)
    if any(
        isinstance(node, dict) and node.keys() & {"class_type", "inputs"}
        for key, node in document.items()
        if key != "appMode"
    ):
        return Sources(prompt=document)
    raise NoWorkflow(f"{name} is neither a ComfyUI workflow nor an API prompt")
