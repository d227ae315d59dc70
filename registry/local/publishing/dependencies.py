"""Settles what a new version says that it needs, and tells the creator what a stranger could not get."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ...bundle.dependencies.deps import fill_deps, pack_entries
from ...bundle.dependencies.requirements import Model
from ...bundle.dependencies.samples import Sample
from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp
from ...comfyui.connection import ComfyUI, ComfyUIError
from ...comfyui.jobs import Progress
from ..packing.draft import Draft
from ..setup import planner, sites
from . import pins, samples


@dataclass(frozen=True)
class Said:
    models: Mapping[str, str | None] = field(default_factory=dict)
    with_samples: bool | None = None  # None keeps those that are published and still in use
    vram_gb: float | None = None  # None keeps what was stated, and 0 withdraws it
    download_size: int | None = None


async def settle(
    draft: Draft, earlier: CheckedApp | None, said: Said, comfyui: ComfyUI | None, progress: Progress | None
) -> tuple[Draft, dict[Sample, bytes]]:
    """With the samples to upload."""
    warnings: list[str] = []
    if said.models:
        deps = pins.with_models(draft.app.manifest.deps, said.models)
        deps = fill_deps(deps, draft.app.prompt, draft.app.workflow)
        draft = draft.with_manifest(deps=deps, edited=sorted(draft.marks | {"deps"}))
    if earlier:
        draft = draft.with_manifest(deps=await asyncio.to_thread(pins.carried, draft.app, earlier))
    try:
        if comfyui:
            draft = draft.with_manifest(deps=await pins.pinned(draft.app, comfyui, progress, warnings))
    except ComfyUIError:  # what that leaves open is said below
        pass
    found = await samples.gather(draft.app, comfyui, warnings) if said.with_samples else {}
    return _with_statements(draft, earlier, said, found).with_warnings(*warnings), found


def carry(draft: Draft, earlier: CheckedApp) -> Draft:
    """What `settle` comes to with nothing said and no ComfyUI to ask."""
    return _with_statements(draft.with_manifest(deps=pins.carried(draft.app, earlier)), earlier, Said(), {})


def _with_statements(draft: Draft, earlier: CheckedApp | None, said: Said, found: dict[Sample, bytes]) -> Draft:
    published = (
        {sample.value: sample for sample in earlier.samples} if earlier and said.with_samples is not False else {}
    )
    latest = published | {sample.value: sample for sample in found}
    kept = [latest[value].as_json() for value in samples.on_form(draft.app) if value in latest]
    vram = draft.app.vram_gb or (earlier and earlier.vram_gb) if said.vram_gb is None else said.vram_gb
    settled = {"samples": kept, "vram_gb": vram, "download_size": said.download_size or draft.app.stated_size}
    deps = {key: value for key, value in (draft.app.manifest.deps | settled).items() if value or key not in settled}
    return draft.with_manifest(deps=deps)


async def without_source(app: CheckedApp, registry: str) -> list[Model]:
    """The models that neither the app nor, by their digest, the registry has a link for."""
    models = [model for model in app.needs.models if not any(map(sites.allowed, model.links))]
    answers = (await planner.ask_registry(registry, models, [], [])).models
    return [
        model
        for model, sources in zip(models, answers, strict=True)
        if not any(source.match == "digest" and sites.allowed(source.url) for source in sources)
    ]


async def gaps(app: CheckedApp, registry: str) -> list[str]:
    lacking: dict[str, list[str]] = {
        "Others cannot download {}, for lack of a link to a known site: add one with --model NAME=URL.": [
            model.path for model in await without_source(app, registry)
        ],
        "Nobody can check their copy of {}: publish where ComfyUI runs and has that file.": [
            model.path for model in app.needs.models if not model.sha256
        ],
        "Others cannot be sure of the node pack {}, which is known only by the name of its folder.": [
            str(entry.get("pack")) for entry in pack_entries(app.manifest.deps) if entry.get("guess")
        ],
        "Others must bring their own file for {}, unless you publish with samples.": [
            f'"{label}"' for value, label in samples.on_form(app).items() if value not in {s.value for s in app.samples}
        ],
    }
    return [sentence.format(_some(names)) for sentence, names in lacking.items() if names]


def _some(names: list[str]) -> str:
    return ", ".join(names[:10]) + (f" and {len(names) - 10:,} more" if len(names) > 10 else "")


def unstamped(app: CheckedApp) -> CheckedApp:
    """For comparing two versions: neither ComfyUI's version nor a record of edits is a reason for a new one."""
    deps: Json = {key: value for key, value in app.manifest.deps.items() if key != "comfyui"}
    return replace(app, manifest=app.manifest.model_copy(update={"edited": None, "deps": deps}))
