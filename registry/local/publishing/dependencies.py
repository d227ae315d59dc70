"""Settles what a new version says that it needs, and tells the creator what a stranger could not get."""

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import suppress

from ...bundle.dependencies.deps import Deps, ModelEntry, Sample
from ...bundle.dependencies.from_graphs import complete_deps
from ...bundle.dependencies.model_files import is_model_file
from ...bundle.dependencies.requirements import Model, file_name, with_slashes
from ...bundle.errors import InvalidApp
from ...bundle.fields import excerpt
from ...bundle.jsonio import Json
from ...bundle.model import CheckedApp
from ...comfyui.connection import ComfyUI, ComfyUIError
from ...comfyui.jobs import Progress
from ...protocol.publish_options import PublishOptions
from ..packing.draft import Draft
from ..setup import planner, sites
from . import pins, samples

_MOST_NAMED = 10


async def settle(
    draft: Draft, latest: CheckedApp | None, object_info: Json, comfyui: ComfyUI | None, progress: Progress | None
) -> tuple[Draft, dict[Sample, bytes]]:
    """Return the draft with its final `deps`, and the samples to upload. `latest` is the version that it follows."""
    app = draft.app
    options = draft.options
    warnings: list[str] = []
    if options.models:
        deps = complete_deps(_with_given_models(app.deps, options.models), app.prompt, app.workflow)
        app = app.with_deps(deps).with_marks(app.marks | {"deps"})
    if latest:
        app = app.with_deps(await asyncio.to_thread(pins.carry_over, app, latest))
    if comfyui:
        with suppress(ComfyUIError):  # what that leaves open is among the `gaps`
            app = app.with_deps(await pins.pin(app, comfyui, progress, warnings))
    sample_files = {}
    if options.with_samples:
        sample_files = await samples.gather(app, comfyui, warnings)
    elif options.inputs_folder:
        sample_files = await samples.gather_from(options.inputs_folder, app, object_info, warnings)
    app = _with_statements(app, latest, options, sample_files)
    return draft.with_app(app).with_warnings(*warnings), sample_files


def carry(draft: Draft, latest: CheckedApp) -> Draft:
    """Do what `settle` does where the options say nothing of dependencies and there is no ComfyUI to ask."""
    app = draft.app.with_deps(pins.carry_over(draft.app, latest))
    return draft.with_app(_with_statements(app, latest, PublishOptions(), ()))


async def without_source(app: CheckedApp, registry: str) -> list[Model]:
    """Return the models that neither the app nor, by their digest, the registry has a link for."""
    unlinked = [model for model in app.needs.models if not any(map(sites.allowed_link, model.links))]
    answers = await planner.ask_registry(registry, unlinked, [], [])
    lacking = []
    for model, sources in zip(unlinked, answers.models, strict=True):
        if not any(source.match == "digest" and sites.allowed_link(source.url) for source in sources):
            lacking.append(model)
    return lacking


async def gaps(app: CheckedApp, registry: str) -> list[str]:
    """Return a sentence for each kind of thing that a stranger could not get or check."""
    unlinked = [model.path for model in await without_source(app, registry)]
    unpinned = [model.path for model in app.needs.models if not model.sha256]
    guessed = [pack.name for pack in app.deps.packs if pack.is_guess]
    sample_names = {sample.value for sample in app.deps.samples}
    without_sample = [f'"{label}"' for name, label in samples.on_form(app).items() if name not in sample_names]
    sentences = {
        "Others cannot download {}, for lack of a link to a known site: add one with --model NAME=URL.": unlinked,
        "Nobody can check their copy of {}: publish where ComfyUI runs and has that file.": unpinned,
        "Others cannot be sure of the node pack {}, which is known only by the name of its folder.": guessed,
        "Others must bring their own file for {}, unless you publish with samples.": without_sample,
    }
    return [sentence.format(_in_brief(names)) for sentence, names in sentences.items() if names]


def _in_brief(names: list[str]) -> str:
    listed = ", ".join(names[:_MOST_NAMED])
    if len(names) > _MOST_NAMED:
        return f"{listed} and {len(names) - _MOST_NAMED:,} more"
    return listed


def _with_given_models(deps: Deps, given: Mapping[str, str | None]) -> Deps:
    """Each name in `given` is a model of the app, or a further one as `<folder>/<file>`, and may have a link.

    An empty link withdraws the earlier one, and with it a model that the graph does not name.
    """
    entries = deps.models
    for name, url in given.items():
        if url and not ModelEntry(name).with_link(url).model.links:
            raise InvalidApp(f'the link for "{excerpt(name)}" is not an http or https URL')
        index = _index_of(name, entries)
        if index is None:
            index = len(entries)
            entries.append(_new_model(name))
        if url:
            entries[index] = entries[index].with_link(url)
        elif url == "":
            del entries[index]  # it is listed again if the prompt needs it
    return deps.with_models(entries)


def _index_of(name: str, entries: list[ModelEntry]) -> int | None:
    indexes = [index for index, entry in enumerate(entries) if with_slashes(name) in _names_of(entry.model)]
    if len(indexes) > 1:
        raise InvalidApp(f'several models are called "{excerpt(name)}": name one as <folder>/<file>')
    return indexes[0] if indexes else None


def _names_of(model: Model) -> set[str]:
    return {with_slashes(model.path), file_name(model.path), with_slashes(f"{model.folder}/{model.path}")}


def _new_model(name: str) -> ModelEntry:
    folder, _, path = with_slashes(name).partition("/")
    if not is_model_file(path):
        raise InvalidApp(
            f'the app has no model "{excerpt(name)}": add one as <folder>/<file>, as in loras/a.safetensors'
        )
    return ModelEntry(path).with_place(path, folder)


def _with_statements(
    app: CheckedApp, latest: CheckedApp | None, options: PublishOptions, new_samples: Iterable[Sample]
) -> CheckedApp:
    """Return the app with its samples, VRAM and download size: as the options say, or else as they were."""
    earlier = latest.deps if latest else Deps({})
    available = [] if options.with_samples is False else earlier.samples
    by_name = {sample.value: sample for sample in [*available, *new_samples]}
    in_use = [by_name[name] for name in samples.named_in(app) if name in by_name]

    vram_gb = options.vram_gb
    if vram_gb is None:
        vram_gb = app.deps.vram_gb or earlier.vram_gb
    download_size = options.download_size or app.deps.download_size
    return app.with_deps(app.deps.with_samples(in_use).with_vram_gb(vram_gb).with_download_size(download_size))
