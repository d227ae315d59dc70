"""From an app and some values to its outputs."""

import asyncio
import os
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from PIL import Image

from ..bundle.errors import AppError, InvalidApp
from ..bundle.jsonio import Json
from ..bundle.limits import MIB
from ..bundle.public import Bundle
from ..client import RegistryClient, star_key
from . import _jobs
from ._comfyui import ComfyUI, ComfyUIError, Unreachable
from ._folder import LocalApp
from ._jobs import Progress
from ._missing import in_words, match_models
from ._outputs import Output, location, read_outputs, safe_name, save_output
from ._values import Target, find_target, patch

MAX_UPLOAD_BYTES = 100 * MIB  # ComfyUI's own default
_REPORT_SECONDS = 3


@dataclass(frozen=True)
class Run:
    """`values` are those that were set, by `<nodeId>.<widget>`: a random seed is here. A dry run has no id."""

    prompt: Json
    values: Json
    prompt_id: str | None = None
    outputs: list[Output] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)


async def run(
    app: LocalApp,
    values: Mapping[str, Any] | None = None,
    *,
    comfyui: ComfyUI,
    out: Path | str | None = None,
    dry: bool = False,
    report: bool = True,
    progress: Progress | None = None,
) -> Run:
    """Run an app to its end, and save its outputs in `out` if given. Cancelling it cancels its job.

    A value's key is a label or `<nodeId>.<widget>`. A `Path` is uploaded, and a seed can be "random".
    """
    bundle = await asyncio.to_thread(app.bundle)
    if out and not dry:  # now, not after an hour on the GPU
        Path(out).mkdir(parents=True, exist_ok=True)
    prepared = await prepare(bundle, values or {}, comfyui, dry)
    if dry:
        return prepared
    prompt_id, outputs = await _to_the_end(comfyui, bundle, prepared.prompt, progress)
    files = [await save_output(comfyui, output, Path(out)) for output in outputs] if out else []
    if report:
        await report_run(app)
    return Run(prepared.prompt, prepared.values, prompt_id, outputs, files)


async def check(
    bundle: Bundle, values: Mapping[str, Any], comfyui: ComfyUI, dry: bool = False, set_later: Sequence[str] = ()
) -> tuple[Json, list[Target]]:
    """The patched prompt and the inputs that were set, if the values are right and ComfyUI has what it takes."""
    try:
        object_info = await comfyui.object_info(node["class_type"] for node in bundle.prompt.values())
    except Unreachable:
        patch(bundle, values, {})  # a wrong value is the more useful thing to hear of
        if not dry:
            raise
        object_info = {}
    prompt, targets = await asyncio.to_thread(patch, bundle, values, object_info)
    for target in (find_target(bundle, key, object_info) for key in set_later):
        del prompt[target.node_id]["inputs"][target.widget]
    lacking = in_words(match_models(prompt, bundle.requirements, object_info))
    if lacking and not dry:
        raise ComfyUIError(f"this ComfyUI lacks {lacking}; nothing was queued")
    return prompt, targets


async def prepare(bundle: Bundle, values: Mapping[str, Any], comfyui: ComfyUI, dry: bool = False) -> Run:
    """Check everything, and only then upload. A dry run uploads nothing, and needs no ComfyUI."""
    prompt, targets = await check(bundle, values, comfyui, dry)
    slots = [(prompt[target.node_id]["inputs"], target) for target in targets]
    uploads = [(inputs, target) for inputs, target in slots if isinstance(inputs[target.widget], Path)]
    for inputs, target in uploads:
        _check_file(inputs[target.widget], target)
    for inputs, target in uploads:
        name = safe_name((path := inputs[target.widget]).name)
        with path.open("rb") as file:
            inputs[target.widget] = name if dry else uploaded_name(await comfyui._upload(name, file))
    return Run(prompt, {f"{target.node_id}.{target.widget}": inputs[target.widget] for inputs, target in slots})


def uploaded_name(reply: Json) -> str:
    return "/".join(filter(None, (reply.get("subfolder"), reply["name"])))


def outputs_of(history: Json, bundle: Bundle) -> list[Output]:
    if cause := _jobs.failure(history):
        raise ComfyUIError(cause, history.get("status"))
    return read_outputs(history, bundle.manifest["appMode"])


async def refresh_prompt(comfyui: ComfyUI, history: Json, outputs: list[Output], prompt: Json) -> Json | None:
    """A prompt that writes the files anew, if ComfyUI answered from its cache with files that are gone."""
    stale = set()
    for output in outputs:
        if output.text is None and output.node_id in _jobs.cached_nodes(history):
            try:
                async with comfyui._view(location(output), "HEAD"):
                    pass
            except ComfyUIError as error:
                stale |= {output.node_id} if error.detail == 404 else set()
    # ComfyUI ignores an input that it does not know, but counts it when it looks in its cache.
    nonce = {"comfy_apps_again": uuid.uuid4().hex}
    fresh = {key: {**node, "inputs": node["inputs"] | nonce} for key, node in prompt.items() if key in stale}
    return prompt | fresh if fresh else None


async def report_run(app: LocalApp) -> None:
    """Tell the registry that the app came from. Nothing that goes wrong here matters to the run."""
    if not app.registry or os.environ.get("COMFY_APPS_REPORT_RUNS", "").lower() in ("off", "0", "false", "no"):
        return
    with suppress(AppError, OSError):
        async with asyncio.timeout(_REPORT_SECONDS), RegistryClient(app.registry) as client:
            await client.ran(app.id, star_key())


async def _to_the_end(
    comfyui: ComfyUI, bundle: Bundle, prompt: Json, progress: Progress | None, again: bool = True
) -> tuple[str, list[Output]]:
    job = await _jobs.submit(comfyui, prompt)
    try:
        history = await _jobs.wait(comfyui, job.prompt_id, prompt, progress)
    except asyncio.CancelledError:
        await _jobs.cancel(comfyui, job.prompt_id)
        raise
    outputs = outputs_of(history, bundle)
    if again and (fresh := await refresh_prompt(comfyui, history, outputs, prompt)):
        return await _to_the_end(comfyui, bundle, fresh, progress, again=False)
    return job.prompt_id, outputs


def _check_file(path: Path, target: Target) -> None:
    if not path.is_file():
        raise InvalidApp(f"there is no file {path}")
    if path.stat().st_size > MAX_UPLOAD_BYTES:
        raise InvalidApp(f"{path} is larger than {MAX_UPLOAD_BYTES // MIB} MiB")
    if target.upload == "image":  # ComfyUI takes any bytes, and fails only when the node runs
        try:
            Image.open(path).close()
        except (OSError, ValueError, Image.DecompressionBombError):
            raise InvalidApp(f"{path} is not an image that ComfyUI can read") from None
