"""Completes an app's `deps` from its graphs.

The prompt decides which models and packs are needed. The workflow and the creator add their folders and links.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import replace

from .. import fields
from ..errors import InvalidApp
from ..graphs.credits import spends_credits
from ..graphs.workflow import all_nodes
from ..jsonio import Json, member, objects
from ..limits import MAX_DEPENDENCIES, MAX_PROMPT_NAME
from .deps import Deps, ModelEntry, PackEntry, identifier, read_model
from .model_files import goes_by, model_uses, models_in_text, usual_folder
from .requirements import Model, ModelUse, Needs, NodePack, file_name, with_slashes

_CORE_PACKS = {"comfy-core", "comfyanonymous/comfyui", "comfy-org/comfyui"}
# These are the ways in which an entry of `deps.models` is known for a model of the prompt, the surest first.
_MATCH_KEYS: tuple[Callable[[Model], Hashable], ...] = (
    lambda model: (with_slashes(model.path), model.folder),
    lambda model: with_slashes(model.path),
    lambda model: file_name(model.path),
)


def complete_deps(sent: Deps, prompt: Json, workflow: Json | None) -> Deps:
    """Return all that the creator sent, with the models and packs of the two graphs added."""
    for key in ("models", "customNodes", "nodePacks"):
        fields.sequence(sent.stored.get(key), f"deps.{key}", MAX_DEPENDENCIES)
    models = _complete_models(sent.models, prompt, workflow)

    custom_nodes = sent.custom_nodes
    node_packs = sent.node_packs
    is_from_the_panel = "customNodes" in sent.stored and not any(entry.is_object for entry in custom_nodes)
    if is_from_the_panel:
        node_packs = _with_packs(node_packs, _packs_in_use(prompt, workflow))
    else:
        custom_nodes = _with_packs(custom_nodes, _packs_in_use(prompt, workflow))

    # Bundles of release 0.1 list one model for each file name, so they can use more namesakes than fit.
    listed = models[:MAX_DEPENDENCIES]
    overflow = models[MAX_DEPENDENCIES:]
    has_too_many_models = bool(overflow) and not _file_names(overflow) <= _file_names(listed)
    if has_too_many_models or max(len(custom_nodes), len(node_packs)) > MAX_DEPENDENCIES:
        raise InvalidApp(f"the app needs more than {MAX_DEPENDENCIES:,} models or node packs")
    return sent.with_models(listed).with_packs(custom_nodes, node_packs)


def read_needs(deps: Deps, prompt: Json) -> Needs:
    """Return what an app needs, from its completed `deps`."""
    distinct: dict[Hashable, Model] = {}
    for entry in deps.models:
        model = entry.model
        if model.path:
            distinct.setdefault((model.path, model.folder), model)
    models = list(distinct.values())
    used = _used_models(_bounded_uses(prompt), _ModelNotes([], None))
    for index, model in zip(_match(models, used), used, strict=True):
        if index is not None:
            models[index] = replace(models[index], uses=model.uses)

    packs = {pack.name: NodePack.named(pack.name, pack.version, pack.classes) for pack in deps.packs if pack.name}
    classes = {identifier(node["class_type"]) for node in prompt.values()}
    classes.update(deps.class_names)
    classes.discard("")
    return Needs(models, list(packs.values()), sorted(classes), spends_credits(prompt))


def packs_of_classes(workflow: Json | None, prompt: Json | None = None) -> dict[str, str]:
    """Return, by node class, the pack that the graphs' nodes name."""
    packs: dict[str, str] = {}
    for class_type, marks in _pack_marks(workflow, prompt or {}):
        pack = _pack_of(marks)
        if pack:
            packs.setdefault(class_type, pack)
    return packs


def core_versions(workflow: Json | None, prompt: Json) -> dict[str, str]:
    """Return the prompt's classes that are marked as ComfyUI's own, each with the version on its node, if any."""
    classes = {node["class_type"] for node in prompt.values()}
    versions = {}
    for class_type, marks in _pack_marks(workflow, prompt):
        if class_type in classes and is_core_pack(_named_pack(marks)):
            versions[class_type] = identifier(marks.get("ver"))
    return versions


def is_core_pack(name: str) -> bool:
    """Say whether a pack's name stands for ComfyUI itself."""
    return name.lower() in _CORE_PACKS


class _ModelNotes:
    """A workflow notes the folder and link of each model. It names them by file, which two models can share."""

    def __init__(self, uses: list[ModelUse], workflow: Json | None) -> None:
        self._by_path: dict[str, Json] = {}
        self._by_class_and_value: dict[tuple[str, str], Json] = {}
        self._read(workflow or {}, workflow or {})
        for node in all_nodes(workflow):
            self._read(node, member(node, "properties"))
        self._by_file = {file_name(path): note for path, note in self._by_path.items()}
        used_paths = {with_slashes(use.value) for use in uses}
        self._namesakes = Counter(map(file_name, used_paths))

    def _read(self, node: Json, properties: Json) -> None:
        notes = {read_model(note).path: note for note in objects(properties.get("models"))}
        self._by_path.update(notes)
        saved_values = node.get("widgets_values")
        if not notes or not isinstance(saved_values, list):
            return
        by_file = {file_name(path): note for path, note in notes.items()}
        class_type = str(node.get("type"))
        for value in saved_values:
            if isinstance(value, str) and file_name(value) in by_file:
                self._by_class_and_value[class_type, value] = by_file[file_name(value)]

    def about(self, use: ModelUse) -> Json:
        note = self._by_class_and_value.get((use.class_type, use.value)) or self._by_path.get(use.value)
        if note:
            return note
        name = file_name(use.value)
        if self._namesakes[name] == 1:
            return self._by_file.get(name, {})
        return {}


def _complete_models(sent: list[ModelEntry], prompt: Json, workflow: Json | None) -> list[ModelEntry]:
    uses = _bounded_uses(prompt)
    notes = _ModelNotes(uses, workflow)
    used = _used_models(uses, notes)
    entries = list(sent)
    for index, model in zip(_match([entry.model for entry in sent], used), used, strict=True):
        if index is None:
            entries.append(_new_entry(model, notes))
        else:
            entries[index] = entries[index].completed_by(model)

    for named in models_in_text(prompt):
        if len(entries) >= MAX_DEPENDENCIES:
            break
        if not any(goes_by(entry.model.path, named.path) for entry in entries):
            entries.append(ModelEntry({"name": named.path, "directory": named.folder}))
    return entries


def _new_entry(model: Model, notes: _ModelNotes) -> ModelEntry:
    use = model.uses[0]
    facts = {
        "name": model.path,
        "nodeType": use.class_type,
        "widget": use.widget if len(use.widget) <= MAX_PROMPT_NAME else None,
        "directory": model.folder,
        "url": model.link,
        "hash": identifier(notes.about(use).get("hash")),
    }
    return ModelEntry({key: value for key, value in facts.items() if value})


def _file_names(entries: list[ModelEntry]) -> set[str]:
    return {file_name(entry.model.path) for entry in entries}


def _bounded_uses(prompt: Json) -> list[ModelUse]:
    """Return the prompt's uses of models. Past what `deps` can list, only enough to show that there are too many."""
    uses = []
    paths: set[str] = set()
    file_names: set[str] = set()
    for use in model_uses(prompt):
        if use.value not in paths:
            name = file_name(use.value)
            shows_nothing_new = name in file_names or len(file_names) > MAX_DEPENDENCIES
            if len(paths) > 2 * MAX_DEPENDENCIES and shows_nothing_new:
                continue
            paths.add(use.value)
            file_names.add(name)
        uses.append(use)
    return uses


def _used_models(uses: list[ModelUse], notes: _ModelNotes) -> list[Model]:
    """Return a model for each path in each folder. A use whose folder is unknown joins another of the same path."""
    known: dict[Hashable, Model] = {}  # many uses are alike, and reading a note is not cheap
    described = []
    first_folder: dict[str, str] = {}
    for use in uses:
        usual = usual_folder(use.class_type, use.widget)
        key = (use.class_type, use.value, usual)
        if key not in known:
            noted = read_model(notes.about(use))
            known[key] = replace(noted, folder=noted.folder or usual)
        facts = known[key]
        described.append((use, facts))
        if facts.folder:
            first_folder.setdefault(with_slashes(use.value), facts.folder)

    grouped_uses: dict[tuple[str, str | None], list[ModelUse]] = defaultdict(list)
    grouped_links: dict[tuple[str, str | None], list[str]] = defaultdict(list)
    for use, facts in described:
        path = with_slashes(use.value)
        place = (path, facts.folder or first_folder.get(path))
        grouped_uses[place].append(use)
        grouped_links[place].extend(facts.links)

    models = []
    for place, group in grouped_uses.items():
        links = tuple(dict.fromkeys(grouped_links[place]))
        models.append(Model(path=group[0].value, folder=place[1], links=links, uses=tuple(group)))
    return models


def _match(listed: list[Model], used: list[Model]) -> list[int | None]:
    """Return, for each used model, the index of the listed one that stands for it. No listed model stands for two."""
    matches: list[int | None] = [None] * len(used)
    for key_of in _MATCH_KEYS:
        unmatched = set(range(len(listed))).difference(matches)
        free: dict[Hashable, list[int]] = defaultdict(list)
        for index in sorted(unmatched, reverse=True):
            free[key_of(listed[index])].append(index)
        for position, model in enumerate(used):
            if matches[position] is not None:
                continue
            candidates = free.get(key_of(model))
            if candidates:
                matches[position] = candidates.pop()
    return matches


def _with_packs(listed: list[PackEntry], in_use: list[PackEntry]) -> list[PackEntry]:
    """Return the listed packs with those in use added. What the creator listed wins."""
    packs = list(listed)
    index_of = {entry.name.lower(): index for index, entry in enumerate(listed) if entry.is_object}
    for pack in in_use:
        index = index_of.get(pack.name.lower())
        if index is None:
            packs.append(pack)
        else:
            packs[index] = pack.overlaid_with(packs[index])
    return packs


def _packs_in_use(prompt: Json, workflow: Json | None) -> list[PackEntry]:
    """Return the packs of the prompt's nodes, each with the first version that a node gives."""
    classes = {node["class_type"] for node in prompt.values()}
    packs: dict[str, PackEntry] = {}
    for class_type, marks in _pack_marks(workflow, prompt):
        name = _pack_of(marks)
        if not name or class_type not in classes:
            continue
        pack = PackEntry.of(name, identifier(marks.get("ver")))
        packs[name.lower()] = pack.overlaid_with(packs.get(name.lower(), pack))
    return list(packs.values())


def _pack_marks(workflow: Json | None, prompt: Json) -> list[tuple[str, Json]]:
    """Return each node's class, with the object that may hold its `cnr_id`, `aux_id` and `ver`.

    The prompt's `_meta` counts for the classes whose pack the workflow does not name.
    """
    marks = [(str(node.get("type")), member(node, "properties")) for node in all_nodes(workflow)]
    named_classes = {class_type for class_type, properties in marks if _named_pack(properties)}
    for node in prompt.values():
        if node["class_type"] not in named_classes:
            marks.append((node["class_type"], member(node, "_meta")))
    return marks


def _named_pack(marks: Json) -> str:
    return identifier(marks.get("cnr_id")) or identifier(marks.get("aux_id"))


def _pack_of(marks: Json) -> str:
    pack = _named_pack(marks)
    return "" if pack == "comfy-core" else pack
